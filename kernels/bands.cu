// Which cells a band allows. This repeats gputraj/support/compiled/bands.py, which explains it, one for one.

constexpr double SLOPE_UNIT = 1000.0;

// A row of `Layout.limits`.
struct Limits {
    double band, slope, charge, open_ends;
};

struct Range {
    int first, last;
};

__device__ inline Range sakoe_chiba(double i, double last_i, double last_j, double band) {
    if (last_i == 0) return {0, int(last_j)};
    double reach = floor(fmax(band * (last_i * last_j), 0.5 * fmax(last_i, last_j)));
    return {int(fmax(ceil((i * last_j - reach) / last_i), 0.0)),
            int(fmin(floor((i * last_j + reach) / last_i), last_j))};
}

// Not inlined: its divisions would crowd the strip out of the registers.
__device__ __noinline__ Range allowed(double i, double last_i, double last_j, Limits limits) {
    Range range = sakoe_chiba(i, last_i, last_j, limits.band);
    const double slope = limits.slope;
    if (slope > 0 && last_i > 0) {
        double done = i * last_j, ahead = (last_i - i) * last_j;
        double steep = SLOPE_UNIT * last_i, flat = slope * last_i;
        double fewest = fmax(ceil(SLOPE_UNIT * done / flat), last_j - floor(slope * ahead / steep));
        double most = fmin(floor(slope * done / steep), last_j - ceil(SLOPE_UNIT * ahead / flat));
        Range corridor = sakoe_chiba(i, last_i, last_j, 0.0);
        range.first = max(range.first, min(int(fewest), corridor.first));
        range.last = min(range.last, max(int(most), corridor.last));
    }
    return range;
}
