// Shared by all kernels. The files are concatenated and compiled with --fmad=false: a multiply-add is fused
// only where the source says so, as on the CPU. They need REAL, CHANNELS, and STEERING, the number of leading channels
// that take part in an alignment.

typedef long long int64;
typedef unsigned long long uint64;

// A trajectory in an assignment; gputraj/backends/members.py builds these.
struct Member {
    int64 start, length, label, place;
};

// A node's record is its centre, its offset and its weight.
constexpr int RECORD = (CHANNELS + 2 + 3) / 4 * 4;

__device__ inline float fused(float a, float b, float c) { return fmaf(a, b, c); }
__device__ inline double fused(double a, double b, double c) { return fma(a, b, c); }
__device__ inline float least(float a, float b) { return fminf(a, b); }
__device__ inline double least(double a, double b) { return fmin(a, b); }
__device__ inline int64 nearest(float value) { return __float2ll_rn(value); }
__device__ inline int64 nearest(double value) { return __double2ll_rn(value); }
template <class Real> __device__ inline Real infinite() { return Real(__int_as_float(0x7f800000)); }

__device__ inline void add_to(int64* total, int64 term) {
    if (term != 0) atomicAdd(reinterpret_cast<uint64*>(total), uint64(term));
}

// One past the last sample that a path matches to a node; see gputraj/support/compiled/paths.py.
__device__ inline int path_stop(const int* path, int node, int size, int length) {
    return node == size - 1 ? length : (path[node + 1] >> 1) + 1 - (path[node + 1] & 1);
}

// The most numbers, up to 16 bytes of them, that divide a row evenly: such rows can be loaded as vectors.
template <class Real> __device__ constexpr int vector_length(int count) {
    return count % 4 == 0 && sizeof(Real) == 4 ? 4 : count % 2 == 0 ? 2 : 1;
}

template <class Real, int Count> struct alignas(Count * sizeof(Real)) Vector {
    Real at[Count];
};
