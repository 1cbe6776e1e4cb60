// Which cells a band allows. gputraj/support/compiled/bands.py explains it. That keeps its whole numbers in float64;
// here they are integers, since float64 is up to 64 times slower than float32 on a desktop's GPU.

constexpr int64 SLOPE_UNIT = 1000;

// A row of `Layout.limits`.
struct Limits {
    double band, slope, charge, open_ends;
};

struct Range {
    int first, last;
};

// The limits of one alignment, as whole numbers.
struct Band {
    int last_i, last_j, slope;
    int64 reach;  // of the Sakoe-Chiba band
};

__device__ inline int64 thinnest_reach(int last_i, int last_j) { return max(last_i, last_j) / 2; }

// The one product in float64, which must round as it does on the CPU.
__device__ inline Band band_of(int last_i, int last_j, const Limits& limits) {
    const int64 reach = int64(limits.band * double(int64(last_i) * last_j));
    return {last_i, last_j, int(limits.slope), max(reach, thinnest_reach(last_i, last_j))};
}

// Quotients of numbers that are not negative. Most fit 32 bits, for which a GPU divides several times as fast.
__device__ inline int64 rounded_down(int64 dividend, int64 divisor) { return uint64(dividend) / uint64(divisor); }
__device__ inline int64 rounded_up(int64 dividend, int64 divisor) {
    return rounded_down(dividend + divisor - 1, divisor);
}

__device__ inline Range sakoe_chiba(int64 done, const Band& band, int64 reach) {
    return {int(rounded_up(max(done - reach, 0ll), band.last_i)),
            int(min(rounded_down(done + reach, band.last_i), int64(band.last_j)))};
}

// The most nodes, and the fewest, that so many samples can pass at the greatest slope, and at the least.
__device__ inline int most_passed(int64 samples, const Band& band) {
    const int64 steep = SLOPE_UNIT * band.last_i;
    return rounded_down(min(band.slope * samples, steep) * band.last_j, steep);
}
__device__ inline int fewest_passed(int64 samples, const Band& band) {
    return rounded_up(SLOPE_UNIT * samples * band.last_j, int64(band.slope) * band.last_i);
}

// Not inlined: its divisions would crowd the strip out of the registers.
__device__ __noinline__ Range allowed(int i, Band band) {
    if (band.last_i == 0) return {0, band.last_j};
    const int64 done = int64(i) * band.last_j;
    Range range = sakoe_chiba(done, band, band.reach);
    if (band.slope > 0) {
        const int ahead = band.last_i - i;
        const int fewest = max(fewest_passed(i, band), band.last_j - most_passed(ahead, band));
        const int most = min(most_passed(i, band), band.last_j - fewest_passed(ahead, band));
        const Range corridor = sakoe_chiba(done, band, thinnest_reach(band.last_i, band.last_j));
        range.first = max(range.first, min(fewest, corridor.first));
        range.last = min(range.last, max(most, corridor.last));
    }
    return range;
}
