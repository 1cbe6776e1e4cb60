// Elastic alignment, with a thread for each trajectory. gputraj/backends/cpu/elastic/ explains each step, and does the
// same operations in the same order.

constexpr int WARP = 32;  // a warp's threads interleave their scratch, so that its loads are coalesced
constexpr int CODES_IN_WORD = 8;
constexpr int REFINING_STEPS = 4;
constexpr REAL TINY = REAL(1e-30);
constexpr REAL SLANT_CHARGE = REAL(0.01);
constexpr REAL STALL_CHARGE = REAL(0.05);
constexpr REAL SLANT_WEIGHT = REAL(0.7071067811865476);
constexpr REAL SPEED_FLOOR = REAL(0.03);
constexpr REAL UNREACHED = REAL(-1e30);
constexpr REAL ROUGHEST = REAL(1.5);
constexpr REAL SLOWEST = REAL(0.2);
constexpr REAL FASTEST = REAL(3);
constexpr double FARTHEST = 0.03;
constexpr REAL HALF = REAL(0.5);
enum Step { STRAIGHT, FASTER, SLOWER, PAUSE, SKIP };

__device__ inline REAL larger(REAL a, REAL b) { return a > b ? a : b; }
__device__ inline REAL smaller(REAL a, REAL b) { return b > a ? a : b; }
__device__ inline REAL clipped(REAL value, REAL low, REAL high) { return smaller(larger(value, low), high); }
__device__ inline float root(float value) { return sqrtf(value); }
__device__ inline double root(double value) { return sqrt(value); }

// One thread's numbers in the interleaved scratch.
struct Own {
    REAL* first;
    __device__ REAL& operator[](int place) const { return first[int64(place) * WARP]; }
    __device__ Own operator+(int places) const { return {&(*this)[places]}; }
};

struct Space {
    int grid, words;
    Own curve, velocities, rows, found, codes;

    __device__ Space(Own memory, int grid)
        : grid(grid), words((grid + CODES_IN_WORD - 1) / CODES_IN_WORD), curve(memory),
          velocities(curve + grid * STEERING), rows(velocities + grid * STEERING), found(rows + 8 * grid),
          codes(found + grid) {}
};

// One template's share of the arrays in gputraj/alignment/templates.py.
struct Template {
    const REAL *velocities, *gains, *pulls, *waves, *projection;
    const int64* corridor;
    int smoothing, wave_count;
    REAL trust;
};

__device__ inline REAL product_of(const REAL* row, int width, Own values) {
    REAL total = 0;
    for (int column = 0; column < width; ++column) total = fused(values[column], row[column], total);
    return total;
}

__device__ inline void multiply(const REAL* matrix, int rows, int columns, Own values, Own out) {
    for (int row = 0; row < rows; ++row) out[row] = product_of(matrix + row * columns, columns, values);
}

__device__ inline void smooth(Own values, int points, int channels) {
    for (int channel = 0; channel < channels; ++channel) {
        REAL before = values[channel];
        for (int place = channels + channel; place < (points - 1) * channels; place += channels) {
            const REAL here = values[place];
            values[place] = fused(before + values[place + channels], REAL(0.25), here * HALF);
            before = here;
        }
    }
}

__device__ inline void onto_grid(const Space& space, const REAL* samples, int64 length) {
    const double spacing = double(length - 1) / (space.grid - 1);
    for (int point = 0; point < space.grid; ++point) {
        const int readings = 0 < point && point < space.grid - 1 ? max(int(ceil(spacing)), 1) : 1;
        const double weight = 1.0 / readings;
        const Own out = space.curve + point * STEERING;
        for (int channel = 0; channel < STEERING; ++channel) out[channel] = 0;
        for (int reading = 0; reading < readings; ++reading) {
            const double position = (point + ((reading + 0.5) * weight - 0.5)) * spacing;
            const int64 before = min(int64(position), length - 1);
            const double share = position - before;
            const REAL* low = samples + before * CHANNELS;
            const REAL* high = samples + min(before + 1, length - 1) * CHANNELS;
            for (int channel = 0; channel < STEERING; ++channel) {
                double value = low[channel];
                value += share * (high[channel] - value);
                out[channel] += (value - samples[channel]) * weight;
            }
        }
    }
}

__device__ inline void standardise(const Space& space) {
    const Own curve = space.curve;
    const int count = space.grid * STEERING;
    REAL squares = 0;
    for (int channel = 0; channel < STEERING; ++channel) {
        REAL total = 0;
        for (int place = channel; place < count; place += STEERING) total += curve[place];
        const REAL centre = total / space.grid;
        for (int place = channel; place < count; place += STEERING) {
            curve[place] -= centre;
            squares = fused(curve[place], curve[place], squares);
        }
    }
    const REAL gain = 1 / root(squares / space.grid + TINY);
    for (int place = 0; place < count; ++place) curve[place] *= gain;
}

__device__ inline void take_root_velocities(const Space& space, int smoothing) {
    const int grid = space.grid;
    const Own velocities = space.velocities, speeds = space.rows;
    for (int place = 0; place < grid * STEERING; ++place) velocities[place] = space.curve[place];
    for (int pass = 0; pass < smoothing; ++pass) smooth(velocities, grid, STEERING);
    for (int point = 0; point < grid; ++point) speeds[point] = TINY;
    for (int channel = 0; channel < STEERING; ++channel) {
        REAL before = velocities[channel];
        for (int point = 0; point < grid; ++point) {
            const REAL here = velocities[point * STEERING + channel];
            const REAL after = velocities[min(point + 1, grid - 1) * STEERING + channel];
            const REAL velocity = (after - before) * (0 < point && point < grid - 1 ? HALF : REAL(1));
            velocities[point * STEERING + channel] = velocity;
            speeds[point] = fused(velocity, velocity, speeds[point]);
            before = here;
        }
    }
    REAL total = 0;
    for (int point = 0; point < grid; ++point) {
        speeds[point] = root(speeds[point]);
        total += speeds[point];
    }
    const REAL usual = total / grid;
    for (int point = 0; point < grid; ++point) {
        const REAL gain = 1 / root(fused(usual, SPEED_FLOOR, speeds[point]) * usual);
        for (int channel = 0; channel < STEERING; ++channel) velocities[point * STEERING + channel] *= gain;
    }
}

__device__ inline void fill_row(const Space& space, const Template& target, int row) {
    const int grid = space.grid, first = target.corridor[2 * row], last = target.corridor[2 * row + 1];
    const Own totals = space.rows, straight = totals + grid, codes = space.codes + row * space.words;
    const Own slanted_above = totals + (2 + row % 2) * grid, slanted_two_above = totals + (3 - row % 2) * grid;
    REAL from_straight = UNREACHED, from_faster = UNREACHED, from_slower = UNREACHED, next_slower = UNREACHED;
    const REAL* velocity = target.velocities + row * STEERING;
    REAL left = UNREACHED;
    int word = 0;
    for (int cell = 0; cell < grid; ++cell) {
        const REAL product = product_of(velocity, STEERING, space.velocities + cell * STEERING);
        const REAL above = totals[cell];
        const REAL by_straight = fused(product, HALF, from_straight);
        const REAL by_slant = fused(product, SLANT_WEIGHT, larger(from_slower, from_faster));
        const REAL by_stall = larger(above, left) - STALL_CHARGE;
        const REAL moving = larger(by_slant, by_straight);
        REAL best = larger(by_stall, moving);
        const Step slant_code = from_slower > from_faster ? SLOWER : FASTER;
        const Step stall_code = above > left ? SKIP : PAUSE;
        const Step code = by_stall > moving ? stall_code : by_slant > by_straight ? slant_code : STRAIGHT;
        word |= code << 3 * (cell % CODES_IN_WORD);
        if ((cell + 1) % CODES_IN_WORD == 0 || cell == grid - 1) {
            codes[cell / CODES_IN_WORD] = word;
            word = 0;
        }
        if (cell < first || cell > last) best = UNREACHED;
        if (row == 0 && cell == 0) best = 0;
        from_straight = straight[cell];
        from_faster = slanted_two_above[cell];
        from_slower = next_slower;
        next_slower = slanted_above[cell];
        left = totals[cell] = best;
        straight[cell] = fused(product, HALF, best);
        slanted_two_above[cell] = fused(product, SLANT_WEIGHT, best) - SLANT_CHARGE;
    }
}

__device__ inline void trace(const Space& space) {
    const Own warp = space.found;
    int row = space.grid - 1, cell = row, pause_end = row;
    while (row > 0) {
        const int word = int(space.codes[row * space.words + cell / CODES_IN_WORD]);
        const int code = word >> 3 * (cell % CODES_IN_WORD) & 7;
        if (code == PAUSE) {
            --cell;
            continue;
        }
        warp[row] = HALF * (cell + pause_end);
        if (code == FASTER) warp[--row] = cell - HALF;
        --row;
        cell -= code == SLOWER ? 2 : code == SKIP ? 0 : 1;
        pause_end = cell;
    }
    warp[0] = 0;
    warp[space.grid - 1] = space.grid - 1;
}

// Not inlined: the compiler would then spill registers.
__device__ __noinline__ void bridge_rests(const Space& space, const Template& target) {
    const Own warp = space.found;
    int before = 0;
    for (int point = 1; point < space.grid; ++point) {
        bool moves = point == space.grid - 1;
        const REAL* velocity = target.velocities + point * STEERING;
        for (int channel = 0; channel < STEERING; ++channel) moves |= velocity[channel] != 0;
        if (!moves) continue;
        const REAL pace = (warp[point] - warp[before]) / REAL(point - before);
        for (int inner = before + 1; inner < point; ++inner) {
            warp[inner] = fused(pace, REAL(inner - before), warp[before]);
        }
        before = point;
    }
}

__device__ inline REAL search(const Space& space, const Template& target) {
    for (int place = 0; place < 4 * space.grid; ++place) space.rows[place] = UNREACHED;
    for (int row = 0; row < space.grid; ++row) fill_row(space, target, row);
    trace(space);
    bridge_rests(space, target);
    smooth(space.found, space.grid, 1);
    return larger(1 - space.rows[space.grid - 1] / space.grid, 0);
}

__device__ inline void make_valid(Own warp, int grid, const int64* corridor, Own spare) {
    REAL highest = spare[0] = warp[0] = 0;
    REAL lowest = warp[grid - 1] = grid - 1;
    for (int point = 1; point < grid - 1; ++point) {
        warp[point] = clipped(warp[point], corridor[2 * point], corridor[2 * point + 1]);
        highest = spare[point] = larger(warp[point], highest);
    }
    for (int point = grid - 2; point > 0; --point) {
        lowest = smaller(warp[point], lowest);
        warp[point] = (spare[point] + lowest) * HALF;
    }
}

__device__ inline REAL read_aligned(const Space& space, Own warp) {
    const int grid = space.grid;
    const Own aligned = space.velocities;
    for (int point = 0; point < grid; ++point) {
        const int before = min(int(warp[point]), grid - 2);
        const REAL share = warp[point] - before;
        for (int channel = 0; channel < STEERING; ++channel) {
            const REAL low = space.curve[before * STEERING + channel];
            const REAL high = space.curve[(before + 1) * STEERING + channel];
            aligned[point * STEERING + channel] = fused(share, high - low, low);
        }
    }
    REAL variance = 0;
    for (int channel = 0; channel < STEERING; ++channel) {
        REAL total = 0, squares = 0;
        for (int place = channel; place < grid * STEERING; place += STEERING) {
            total += aligned[place];
            squares = fused(aligned[place], aligned[place], squares);
        }
        variance += squares - total * total / grid;
    }
    return root(larger(variance / grid, TINY));
}

__device__ inline void refine(const Space& space, const Template& target) {
    const int grid = space.grid, count = target.wave_count;
    const Own found = space.found, base = space.rows, warp = base + grid, change = base + 2 * grid;
    const Own sizes = base + 3 * grid, errors = base + 4 * grid, pulled = base + 5 * grid;

    for (int point = 0; point < grid; ++point) base[point] = found[point] - point;
    multiply(target.projection, count, grid, base, sizes);
    multiply(target.waves, grid, count, sizes, warp);
    REAL roughness = 0;
    for (int point = 0; point < grid; ++point) {
        base[point] -= warp[point];
        roughness = larger(larger(base[point], 0 - base[point]), roughness);
    }
    const REAL detail = clipped(roughness / ROUGHEST - 1, 0, 1);
    for (int point = 0; point < grid; ++point) base[point] = fused(base[point], detail, REAL(point));

    for (int step = 0;; ++step) {
        multiply(target.waves, grid, count, sizes, warp);
        for (int point = 0; point < grid; ++point) warp[point] += base[point];
        make_valid(warp, grid, target.corridor, change);
        if (step == REFINING_STEPS) break;
        const REAL radius = read_aligned(space, warp);
        multiply(target.gains, count, grid * STEERING, space.velocities, errors);
        multiply(target.waves, grid, count, errors, change);
        for (int point = 1; point < grid - 1; ++point) {
            change[point] *= clipped((warp[point + 1] - warp[point - 1]) * HALF, SLOWEST, FASTEST);
        }
        multiply(target.projection, count, grid, change, errors);
        multiply(target.pulls, count, count, sizes, pulled);
        for (int wave = 0; wave < count; ++wave) sizes[wave] -= errors[wave] / radius + pulled[wave];
    }

    REAL squares = 0;
    for (int point = 0; point < grid; ++point) {
        const REAL moved = warp[point] - found[point];
        squares = fused(moved, moved, squares);
    }
    const REAL kept = clipped(2 - root(squares / grid) / REAL(FARTHEST * grid), 0, 1) * target.trust;
    for (int point = 0; point < grid; ++point) found[point] = fused(warp[point] - found[point], kept, found[point]);
    make_valid(found, grid, target.corridor, change);
}

// Member k's warp goes to row k of `positions`. Each thread has `own_scratch` numbers of the scratch.
extern "C" __global__ void __launch_bounds__(WARP) warp_members(
    const Member* __restrict__ members, int count, const REAL* __restrict__ samples, int grid, int wave_count,
    const REAL* __restrict__ velocities, const int64* __restrict__ smoothing, const REAL* __restrict__ trust,
    const REAL* __restrict__ gains, const REAL* __restrict__ pulls, const int64* __restrict__ of_label,
    const REAL* __restrict__ waves, const REAL* __restrict__ projection, const int64* __restrict__ corridor,
    REAL* scratch, int64 own_scratch, REAL* positions, REAL* misfits) {
    const int64 k = int64(blockIdx.x) * WARP + threadIdx.x;
    if (k >= count) return;
    const Member member = members[k];
    const int64 chosen = of_label[member.label];
    const Template target = {
        velocities + chosen * grid * STEERING, gains + chosen * wave_count * grid * STEERING,
        pulls + chosen * wave_count * wave_count, waves, projection, corridor, int(smoothing[chosen]), wave_count,
        trust[chosen]};
    const Space space({scratch + blockIdx.x * own_scratch * WARP + threadIdx.x}, grid);
    onto_grid(space, samples + member.start * CHANNELS, member.length);
    standardise(space);
    take_root_velocities(space, target.smoothing);
    misfits[k] = search(space, target);
    if (target.trust > 0) refine(space, target);
    for (int point = 0; point < grid; ++point) positions[k * grid + point] = space.found[point];
}
