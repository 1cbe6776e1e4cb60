// The integer sums of gputraj/alignment/tallies.py, from the same float64 operations. A thread has one column of the
// sums and a run of members, and adds to memory only when the label changes.

constexpr double FINE = 1 << 30;

// Values that lie `stride` apart, interpolated at a position from 0 to length - 1.
__device__ inline double read_at(const REAL* values, int stride, int64 length, double position) {
    const int64 before = min(int64(position), length - 1);
    const double low = values[before * stride];
    return low + (position - before) * (values[min(before + 1, length - 1) * stride] - low);
}

// Where a member is read. With a grid, `places` has each label's points on it. With none, the members are read evenly,
// and `places` has each point's share of the duration, as a numerator and a denominator.
struct Timing {
    const REAL* warps;
    int grid;
    const double* places;
    int points;

    __device__ double position(int64 k, const Member& member, int point) const {
        if (grid == 0) return places[2 * point] * (member.length - 1) / places[2 * point + 1];
        const double cell = read_at(warps + k * grid, 1, grid, places[member.label * points + point]);
        return cell * (member.length - 1) / (grid - 1);
    }
};

// A term's whole part, and 30 bits of the rest.
struct Words {
    int64 whole, fine;
};

// Add up term(k, column) by label. A label's sums are `rows` rows of `columns`; only a second row takes fine words.
template <class Term>
__device__ inline void add_run(const Member* members, int count, int run, int columns, int rows, int64* sums,
                               Term term) {
    const int64 thread = int64(blockIdx.x) * blockDim.x + threadIdx.x, first = thread / columns * run;
    const int column = thread % columns;
    const int64 stop = min(first + run, int64(count));
    Words total = {0, 0};
    for (int64 k = first; k < stop; ++k) {
        const Words words = term(k, column);
        total.whole += words.whole;
        total.fine += words.fine;
        if (k + 1 < stop && members[k + 1].label == members[k].label) continue;
        int64* target = sums + members[k].label * rows * columns + column;
        add_to(target, total.whole);
        if (rows == 2) add_to(target + columns, total.fine);
        total = {0, 0};
    }
}

extern "C" __global__ void add_warps(
    const Member* __restrict__ members, int count, int run, const double* __restrict__ weights,
    const double* __restrict__ units, const REAL* __restrict__ warps, int grid, int64* sums) {
    add_run(members, count, run, grid, 1, sums, [&](int64 k, int point) {
        return Words{nearest(warps[k * grid + point] * (weights[k] * units[members[k].label])), 0};
    });
}

extern "C" __global__ void add_readings(
    const Member* __restrict__ members, int count, int run, const double* __restrict__ weights,
    const double* __restrict__ units, const REAL* __restrict__ samples, const REAL* __restrict__ warps, int grid,
    const double* __restrict__ places, int size, int64* sums) {
    const Timing timing = {warps, grid, places, size};
    add_run(members, count, run, size * CHANNELS, 1, sums, [&](int64 k, int column) {
        const Member member = members[k];
        const REAL* values = samples + member.start * CHANNELS + column % CHANNELS;
        const double value = read_at(values, CHANNELS, member.length, timing.position(k, member, column / CHANNELS));
        return Words{nearest(value * (weights[k] * units[member.label])), 0};
    });
}

// The columns are each row's values, then their squares, then the products of its pairs of residuals.
extern "C" __global__ void add_moments(
    const Member* __restrict__ members, int count, int run, const double* __restrict__ weights,
    const double* __restrict__ units, const double* __restrict__ rows, int size, const int64* __restrict__ pairs,
    int pair_count, int64* sums) {
    enum Unit { OF_PHASES, OF_LENGTHS, OF_SQUARES };
    const int width = size * (2 * CHANNELS + 1), lengths = 2 * size * CHANNELS;
    add_run(members, count, run, 2 * width + pair_count * size, 2, sums, [&](int64 k, int column) {
        const double* row = rows + k * width;
        double value;
        Unit unit;
        if (column < width) {
            value = row[column];
            unit = column < lengths ? OF_LENGTHS : OF_PHASES;
        } else if (column < 2 * width) {
            value = row[column - width] * row[column - width];
            unit = column - width < lengths ? OF_SQUARES : OF_PHASES;
        } else {
            const int64* pair = pairs + 2 * ((column - 2 * width) / size);
            const double* residual = row + (size + (column - 2 * width) % size) * CHANNELS;
            value = residual[pair[0]] * residual[pair[1]];
            unit = OF_SQUARES;
        }
        value *= weights[k] * units[3 * members[k].label + unit];
        const double whole = floor(value);
        return Words{int64(whole), int64((value - whole) * FINE)};
    });
}
