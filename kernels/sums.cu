// Integer sums of the matched samples and of the costs, as in gputraj/support/compiled/exact.py. Integer addition does
// not depend on order, so atomics cannot change a result. A thread goes through a run of jobs and adds to
// memory only when the reference changes, since atomics on one address would queue.

constexpr int LIMBS = 66;

// Call visit(k, member's index, reference) for the active jobs of a run.
template <class Visit>
__device__ inline void for_run(const Member* members, int member_count, int copies, int64 first_job, int jobs,
                               const unsigned char* active, int64 first, int run, Visit visit) {
    int index = (first_job + first) % member_count, copy = (first_job + first) / member_count;
    for (int64 k = first; k < first + run && k < jobs; ++k) {
        const int64 reference = members[index].label * copies + copy;
        if (active[reference]) visit(k, index, reference);
        if (++index == member_count) {
            index = 0;
            ++copy;
        }
    }
}

// A thread for each run of jobs, node, and channel; the channel after the last is the count.
extern "C" __global__ void add_samples(
    const Member* __restrict__ members, int member_count, int copies, int64 first_job, int jobs,
    const int64* __restrict__ starts, const unsigned char* __restrict__ active, int most_nodes, int run,
    const double* __restrict__ weights, const double* __restrict__ units, const REAL* __restrict__ samples,
    const int* __restrict__ paths, int64* sums, int64* counts) {
    const int64 thread = int64(blockIdx.x) * blockDim.x + threadIdx.x;
    const int channel = thread % (CHANNELS + 1), node = thread / (CHANNELS + 1) % most_nodes;
    const int64 first = thread / (CHANNELS + 1) / most_nodes * run;
    int64 total = 0, current = -1, *target = nullptr;
    int size = 0;
    double unit = 0;
    for_run(members, member_count, copies, first_job, jobs, active, first, run,
            [&](int64 k, int index, int64 reference) {
        if (reference != current) {
            add_to(target, total);
            total = 0;
            current = reference;
            size = starts[reference + 1] - starts[reference];
            const int64 place = starts[reference] + node;
            target = channel == CHANNELS ? counts + place : sums + place * CHANNELS + channel;
            unit = units[2 * members[index].label + (channel == CHANNELS)];
        }
        if (node >= size) return;
        const int* path = paths + k * most_nodes;
        const int start = path[node] >> 1, stop = path_stop(path, node, size, members[index].length);
        if (channel == CHANNELS) {
            total += (stop - start) * nearest(weights[index] * unit);
            return;
        }
        const REAL gain = REAL(weights[index] * unit);
        const REAL* values = samples + members[index].start * CHANNELS + channel;
        for (int64 i = start; i < stop; ++i) total += nearest(values[i * CHANNELS] * gain);
    });
    add_to(target, total);
}

// A thread for each run of jobs.
extern "C" __global__ void add_costs(
    const Member* __restrict__ members, int member_count, int copies, int64 first_job, int jobs,
    const unsigned char* __restrict__ active, int run, const double* __restrict__ weights,
    const REAL* __restrict__ costs, int64* limbs) {
    int64 low = 0, middle = 0, high = 0, current = 0;
    auto flush = [&]() {
        add_to(limbs + current, low);
        add_to(limbs + current + 1, middle);
        add_to(limbs + current + 2, high);
        low = middle = high = 0;
    };
    const int64 first = (int64(blockIdx.x) * blockDim.x + threadIdx.x) * run;
    for_run(members, member_count, copies, first_job, jobs, active, first, run,
            [&](int64 k, int index, int64 reference) {
        const uint64 bits = __double_as_longlong(weights[index] * double(costs[k]));
        const int position = int(bits >> 52) - 1, shift = position & 31;
        if (position < 0) return;
        const uint64 mantissa = (bits & ((1ull << 52) - 1)) | 1ull << 52, upper = mantissa >> (32 - shift);
        const int64 limb = reference * LIMBS + (position >> 5);
        if (limb != current) {
            flush();
            current = limb;
        }
        low += mantissa << shift & 0xffffffffull;
        middle += upper & 0xffffffffull;
        high += upper >> 32;
    });
    flush();
}
