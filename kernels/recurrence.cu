// The DTW_N recurrence. A thread holds a strip of samples in registers and takes it across the nodes.
// gputraj/backends/cpu/tiles.py does the same operations in the same order on each cell.

// Shift `a < b` into a word. Floats of 0 or more order as their bits do.
__device__ inline unsigned append_less(unsigned word, float a, float b) {
    return __funnelshift_l(unsigned(__float_as_int(a) - __float_as_int(b)), word, 1);
}
__device__ inline unsigned append_less(unsigned word, double a, double b) { return word << 1 | (a < b); }

template <class Real, int Channels, int Height, bool Banded, bool Charged, bool Open> struct Strip {
    // Samples that would not fit the registers are indexed in a loop, which puts them in local memory.
    static constexpr int UNROLLED = Channels * Height * sizeof(Real) <= 800 ? Channels : 2;

    Real samples[Height][Channels];
    Real left[Height];  // the costs at the previous node
    Real corner;        // the cost above them
    Real starts[Height], corner_start;  // with open ends: the sample at which the path to each of those began
    Real charge;        // of a step off the diagonal
    int first[Height], width[Height];

    // Reads up to Height - 1 samples past a trajectory's end; those rows are never used.
    __device__ void load(const Real* source, Real start_corner) {
        constexpr int N = vector_length<Real>(Channels);
#pragma unroll
        for (int s = 0; s < Height; ++s) {
            left[s] = infinite<Real>();
#pragma unroll UNROLLED
            for (int c = 0; c < Channels; c += N) {
                Vector<Real, N> part = *reinterpret_cast<const Vector<Real, N>*>(source + s * Channels + c);
#pragma unroll
                for (int k = 0; k < N; ++k) samples[s][c + k] = part.at[k];
            }
        }
        corner = start_corner;
    }

    // With open ends, a path may enter node 0 diagonally at any sample, for nothing. `i` is the strip's first sample.
    __device__ void open(int i) {
#pragma unroll
        for (int s = 0; s < Height; ++s) {
            left[s] = 0;
            starts[s] = i + s + 1;
        }
        corner = 0;
        corner_start = i;
    }

    // Move on to a node, given the cost above the strip and its path's start. Gives two bits a cell, first sample
    // highest: whether the diagonal is dearer than the best step, and whether the previous sample is.
    __device__ unsigned advance(const Real* record, int node, Real above, Real above_start) {
        constexpr int N = vector_length<Real>(RECORD);
        const Vector<Real, N>* parts = reinterpret_cast<const Vector<Real, N>*>(record);
        const Vector<Real, N> with_offset = parts[Channels / N], with_weight = parts[(Channels + 1) / N];
        Real local[Height];
#pragma unroll
        for (int s = 0; s < Height; ++s) local[s] = with_offset.at[Channels % N];
#pragma unroll UNROLLED
        for (int c = 0; c < STEERING; c += N) {
            const Vector<Real, N> centre = parts[c / N];
#pragma unroll
            for (int k = 0; k < N; ++k) {
#pragma unroll
                for (int s = 0; s < Height; ++s) {
                    if (c + k >= STEERING) continue;
                    Real difference = samples[s][c + k] - centre.at[k];
                    local[s] = fused(difference, difference, local[s]);
                }
            }
        }
        unsigned word = 0;
        Real diagonal = corner;
        corner = above;
        Real diagonal_start = Open ? corner_start : 0;
        if (Open) corner_start = above_start;
#pragma unroll
        for (int s = 0; s < Height; ++s) {
            if (Banded && unsigned(node - first[s]) > unsigned(width[s])) local[s] = infinite<Real>();
            if (Charged) above += charge;
            Real best = least(least(diagonal, Charged ? left[s] + charge : left[s]), above);
            word = append_less(append_less(word, best, diagonal), best, above);
            if (Open) {
                const Real aside = best < above ? starts[s] : above_start;
                above_start = best < diagonal ? aside : diagonal_start;
                diagonal_start = starts[s];
                starts[s] = above_start;
            }
            diagonal = left[s];
            left[s] = above = fused(with_weight.at[(Channels + 1) % N], local[s], best);
        }
        return word;
    }

    __device__ Real least_cost() const {
        Real cost = left[0];
#pragma unroll
        for (int s = 1; s < Height; ++s) cost = least(cost, left[s]);
        return cost;
    }

    __device__ Real cost_at(int sample) const {
        Real cost = left[0];
#pragma unroll
        for (int s = 1; s < Height; ++s) cost = s == sample ? left[s] : cost;
        return cost;
    }
};
