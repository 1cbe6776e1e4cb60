// Blending and the neighbourhood update, for all references at once. These repeat the float64 operations of
// gputraj/alignment/neighbourhoods.py in the same order.

struct Rule {
    int64 radius, closed, plain, profile;
};

// A node among its neighbours.
struct Window {
    int64 reference, base;
    int node, size, first, last;

    __device__ Window(int64 place, const int64* starts, int references) {
        int low = 0, high = references;
        while (high - low > 1) {
            int middle = low + (high - low) / 2;
            if (starts[middle] <= place) low = middle; else high = middle;
        }
        reference = low;
        base = starts[low];
        node = place - base;
        size = starts[low + 1] - base;
    }

    __device__ void reach(int radius, bool closed) {
        first = -min(radius, closed ? (size - 1) / 2 : node);
        last = min(radius, closed ? size / 2 : size - 1 - node);
    }

    __device__ int64 neighbour(int step) const {
        int other = node + step;
        return base + (other < 0 ? other + size : other >= size ? other - size : other);
    }
};

// A thread for each node.
extern "C" __global__ void blend(
    const double* __restrict__ nodes, int64 total, const int64* __restrict__ starts, int references,
    const Rule* __restrict__ rules, const double* __restrict__ profiles, double grid, REAL* records) {
    const int64 place = int64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (place >= total) return;
    Window window(place, starts, references);
    const Rule rule = rules[window.reference];
    window.reach(rule.plain ? 0 : rule.radius, rule.closed);
    double offset = 0, weights = 0;
    for (int channel = 0; channel < CHANNELS; ++channel) {
        const double own = nodes[place * CHANNELS + channel];
        double shift = 0, spread = 0;
        weights = 0;
        for (int step = window.first; step <= window.last; ++step) {
            const double weight = rule.plain ? 1.0 : profiles[rule.profile + abs(step)];
            const double difference = nodes[window.neighbour(step) * CHANNELS + channel] - own;
            weights += weight;
            shift += weight * difference;
            spread += weight * difference * difference;
        }
        const double mean = shift / weights;
        if (channel < STEERING) offset += spread / weights - mean * mean;
        records[place * RECORD + channel] = rint((own + mean) / grid) * grid;
    }
    records[place * RECORD + CHANNELS] = rint(fmax(offset, 0.0) / (grid * grid)) * (grid * grid);
    records[place * RECORD + CHANNELS + 1] = weights;
}

// A thread for each node and channel.
extern "C" __global__ void move_nodes(
    const double* __restrict__ nodes, int64 total, const int64* __restrict__ starts, int references,
    const Rule* __restrict__ rules, const double* __restrict__ profiles, const double* __restrict__ steps,
    const int64* __restrict__ sums, const int64* __restrict__ counts, const double* __restrict__ ratios,
    double* moved) {
    const int64 thread = int64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (thread >= total * CHANNELS) return;
    Window window(thread / CHANNELS, starts, references);
    if (counts[window.base] <= 0) {
        moved[thread] = nodes[thread];
        return;
    }
    const Rule rule = rules[window.reference];
    window.reach(rule.radius, rule.closed);
    double sum = 0, count = 0;
    for (int step = window.first; step <= window.last; ++step) {
        const double weight = profiles[rule.profile + abs(step)];
        const int64 other = window.neighbour(step);
        count += weight * double(counts[other]);
        sum += weight * double(sums[other * CHANNELS + thread % CHANNELS]);
    }
    const double target = sum / count * ratios[window.reference], step = steps[window.reference];
    moved[thread] = (1 - step) * nodes[thread] + step * target;
}
