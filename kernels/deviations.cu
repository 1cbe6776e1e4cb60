// How aligned trajectories differ from their curves. Each member gets a row: its offsets from the nodes, its residuals
// from the segments, and its phases. gputraj/alignment/timed.py and deviations.py explain the steps, and do the same
// float64 operations in the same order.

constexpr int FARTHEST_CROSSING = 8;

// One member's row, with its label's curve.
struct Deviations {
    const double *nodes, *directions;
    double *offsets, *residuals, *phases;

    __device__ Deviations(int64 k, int64 label, int size, const double* curves, const double* all_directions,
                          double* rows)
        : nodes(curves + label * size * CHANNELS), directions(all_directions + label * size * CHANNELS),
          offsets(rows + k * size * (2 * CHANNELS + 1)), residuals(offsets + size * CHANNELS),
          phases(residuals + size * CHANNELS) {}

    // Keep only the part of a segment's residual that lies at right angles to it.
    __device__ void take_across(int segment) const {
        double* residual = residuals + segment * CHANNELS;
        const double* direction = directions + segment * CHANNELS;
        double along = 0;
        for (int channel = 0; channel < CHANNELS; ++channel) along += residual[channel] * direction[channel];
        for (int channel = 0; channel < CHANNELS; ++channel) residual[channel] -= along * direction[channel];
    }
};

// A thread for each member and node.
extern "C" __global__ void measure_timed(
    const Member* __restrict__ members, int count, const REAL* __restrict__ samples, const REAL* __restrict__ warps,
    int grid, const double* __restrict__ places, int size, const double* __restrict__ curves,
    const double* __restrict__ directions, double* rows) {
    const int64 thread = int64(blockIdx.x) * blockDim.x + threadIdx.x, k = thread / size;
    if (k >= count) return;
    const int node = thread % size, after = min(node + 1, size - 1);
    const Member member = members[k];
    const Timing timing = {warps, grid, places, size};
    const Deviations own(k, member.label, size, curves, directions, rows);
    const REAL* first = samples + member.start * CHANNELS;
    const double here = timing.position(k, member, node), middle = (here + timing.position(k, member, after)) / 2;
    own.phases[node] = member.length > 1 ? here / (member.length - 1) : double(node) / max(size - 1, 1);
    for (int channel = 0; channel < CHANNELS; ++channel) {
        const int place = node * CHANNELS + channel;
        const double centre = (own.nodes[place] + own.nodes[after * CHANNELS + channel]) / 2;
        own.offsets[place] = read_at(first + channel, CHANNELS, member.length, here) - own.nodes[place];
        own.residuals[place] = read_at(first + channel, CHANNELS, member.length, middle) - centre;
    }
    own.take_across(node);
}

// A trajectory with its DTW path.
struct Matched {
    const REAL* samples;
    const int* path;
    const double* spans;
    int length, size;
    Deviations own;

    __device__ int start(int node) const { return path[node] >> 1; }
    __device__ int stop(int node) const { return path_stop(path, node, size, length); }
    __device__ double value(int sample, int channel) const { return samples[int64(sample) * CHANNELS + channel]; }

    __device__ double along(int sample, int segment) const {
        double total = -0.5 * spans[segment];
        for (int channel = 0; channel < CHANNELS; ++channel) {
            const int place = segment * CHANNELS + channel;
            total += (value(sample, channel) - own.nodes[place]) * own.directions[place];
        }
        return total;
    }

    __device__ void crossing(int segment, bool closed) const {
        int here = stop(segment) - 1, best = here, other = here;
        double past = along(here, segment), least = fabs(past), share = 0;
        const int step = past < 0 ? 1 : -1, neighbour = (segment + (step > 0)) % size;
        for (int left = stop(neighbour) - start(neighbour) + FARTHEST_CROSSING; left > 0; --left) {
            int there = here + step;
            if (there < 0 || there >= length) {
                if (!closed) break;
                there -= step * length;
            }
            const double ahead = along(there, segment);
            if ((ahead < 0) != (past < 0)) {
                best = here;
                other = there;
                share = past / (past - ahead);
                break;
            }
            if (fabs(ahead) < least) {
                best = there;
                least = fabs(ahead);
            }
            here = there;
            past = ahead;
        }
        for (int channel = 0; channel < CHANNELS; ++channel) {
            const double low = value(best, channel);
            own.residuals[segment * CHANNELS + channel] = low + share * (value(other, channel) - low);
        }
    }

    // Add a sample to the segment that it has chosen, if any. Until the end, the phases hold the segments' counts.
    __device__ void add_sample(int sample, int segment) const {
        if (segment < 0) return;
        own.phases[segment] += 1;
        for (int channel = 0; channel < CHANNELS; ++channel) {
            own.residuals[segment * CHANNELS + channel] += value(sample, channel);
        }
    }

    // The path meets the samples in order, so a sample's choice is final once the next has been met.
    __device__ void match_nodes() const {
        int current = 0, chosen = -1;
        double closest = infinite<double>();
        for (int node = 0; node < size; ++node) {
            const int previous = node ? node - 1 : size - 1;
            const double share = 1.0 / (stop(node) - start(node));
            for (int sample = start(node); sample < stop(node); ++sample) {
                if (sample != current) {
                    add_sample(current, chosen);
                    current = sample;
                    chosen = -1;
                    closest = infinite<double>();
                }
                double square = 0, ahead = 0, behind = 0;
                for (int channel = 0; channel < CHANNELS; ++channel) {
                    const double difference = value(sample, channel) - own.nodes[node * CHANNELS + channel];
                    own.offsets[node * CHANNELS + channel] += difference * share;
                    square += difference * difference;
                    ahead += difference * own.directions[node * CHANNELS + channel];
                    behind -= difference * own.directions[previous * CHANNELS + channel];
                }
                const double first = distance_across(square, behind, spans[previous]);
                const double second = distance_across(square, ahead, spans[node]);
                if (least(first, second) < closest) {
                    chosen = first <= second ? previous : node;
                    closest = least(first, second);
                }
            }
        }
        add_sample(current, chosen);
    }

    // Squared, or infinite if the sample does not lie beside the segment.
    __device__ static double distance_across(double square, double along, double span) {
        return along >= 0 && along <= span && span > 0 ? square - along * along : infinite<double>();
    }
};

// A thread for each member. Its row must hold zeros.
extern "C" __global__ void measure_matched(
    const Member* __restrict__ members, int count, const REAL* __restrict__ samples, const int* __restrict__ paths,
    int closed, int size, const double* __restrict__ curves, const double* __restrict__ directions,
    const double* __restrict__ spans, double* rows) {
    const int64 k = int64(blockIdx.x) * blockDim.x + threadIdx.x;
    if (k >= count) return;
    const Member member = members[k];
    const Deviations own(k, member.label, size, curves, directions, rows);
    const Matched pair = {
        samples + member.start * CHANNELS, paths + k * size, spans + member.label * size, int(member.length), size,
        own};
    pair.match_nodes();
    for (int node = 0; node < size; ++node) {
        if (own.phases[node] == 0) pair.crossing(node, closed);
        const double share = 1 / fmax(own.phases[node], 1.0);
        for (int place = node * CHANNELS; place < (node + 1) * CHANNELS; ++place) {
            own.residuals[place] = own.residuals[place] * share - own.nodes[place];
        }
        own.take_across(node);
        own.phases[node] = double(pair.start(node) + pair.stop(node) - 1) / (2 * max(member.length - 1, 1ll));
    }
}
