// Costs and paths. Needs HEIGHT (samples in a strip), TEAM (threads to an alignment), TRACED, BANDED,
// CHARGED, OPEN_ENDS and SKIPPING. That last needs a team of one, no band, closed ends and a single launch.
//
// With many alignments a team is one thread, and no barrier is needed. With few or long ones, a warp or a
// block takes consecutive strips, each thread a node behind the one before, whose bottom cost it is handed.

constexpr int BLOCK = TEAM == 1 ? 32 : TEAM;
constexpr int SHARERS = BLOCK / TEAM;  // the alignments in a block; their scratch is interleaved
constexpr int ROUND = TEAM * HEIGHT;  // the samples that a team takes past the nodes at once
constexpr int ROWS = OPEN_ENDS ? 2 : 1;  // of scratch for an alignment: costs, and then their paths' starts
constexpr int STEPS_UNROLLED = CHANNELS <= 24 ? 2 : 1;  // two steps swap registers where one would copy them

// The value of the team's previous thread. Consecutive calls must be given consecutive turns.
__device__ inline REAL hand_down(REAL value, int turn) {
    if (TEAM == 32) return __shfl_up_sync(0xffffffffu, value, 1);
    __shared__ REAL handed[2][TEAM];
    handed[turn & 1][threadIdx.x] = value;
    __syncthreads();
    return handed[turn & 1][max(int(threadIdx.x) - 1, 0)];
}

// Where the direction bits of a strip at node 0 are; each step of a team writes one coalesced row.
__device__ inline int64 bits_of(int strip, int size) {
    return (int64(strip / TEAM) * (size + TEAM - 1) + strip % TEAM) * BLOCK + strip % TEAM;
}

// Write the path as gputraj/support/compiled/paths.py describes. A tie goes to the diagonal, then the previous sample.
// Each pass loads one word, skips its run of steps to the previous sample, and leaves the node or the strip. There
// is no inner loop, in which a warp would wait at every node for its longest run.
__device__ inline void trace(const unsigned* bits, int length, int size, int* path) {
    constexpr unsigned TO_PREVIOUS_SAMPLE = 0xaaaaaaaa;  // the code 2 in every cell
    unsigned i = length - 1;
    for (int node = size - 1; node >= 0;) {
        const unsigned cells = i % HEIGHT + 1;  // from this sample up to the strip's first
        const unsigned word = bits[bits_of(i / HEIGHT, size) + int64(node) * BLOCK] >> 2 * (HEIGHT - cells);
        const unsigned run = min(unsigned(__ffs(word ^ TO_PREVIOUS_SAMPLE) - 1) / 2, cells);
        const bool leaves_node = run < cells;
        const unsigned diagonal = leaves_node && (word >> 2 * (run % HEIGHT) & 3) < 2;
        i -= run;
        if (leaves_node) path[node] = 2 * i + diagonal;
        i -= diagonal;
        node -= leaves_node;
    }
}

// Job `first_job + k` is member `job % member_count` against its reference `job / member_count`. Its cost goes to the
// member's place if `placed`, else to costs[k]; its path goes to row k of `paths`. With open ends there is one copy,
// and each sample gets the cost and the start of the best path that ends at it, in `costs` and `paths` from the place
// on. A launch takes the samples from `first_sample` up to `stop_sample`, in whole rounds; the scratch still holds
// what earlier launches found. With skipping, each run of so many `rivals` among a member's copies shares one of the
// `bounds`. A cost above it is given as infinite, and one below lowers it; if threads race, either value is a bound.
extern "C" __global__ void __launch_bounds__(BLOCK) align(
    const Member* __restrict__ members, int member_count, int copies, int64 first_job, int jobs,
    int first_sample, int stop_sample,
    const int64* __restrict__ starts, const unsigned char* __restrict__ active, int most_nodes,
    const REAL* __restrict__ samples, const REAL* __restrict__ records, const Limits* __restrict__ limits,
    REAL* rows, unsigned* all_bits, int64 block_bits, int rivals, REAL* bounds, int placed, REAL* costs, int* paths) {
    // The compiler cannot tell that a block has only one sharer, and would spend registers on it.
    const int sharer = TEAM == 1 ? threadIdx.x : 0, rank = TEAM == 1 ? 0 : threadIdx.x;
    const int k = blockIdx.x * SHARERS + sharer;
    if (k >= jobs) return;
    const Member member = members[(first_job + k) % member_count];
    const int copy = (first_job + k) / member_count;
    const int64 reference = member.label * copies + copy;
    if (!active[reference] || first_sample >= member.length) return;
    const int length = member.length, size = starts[reference + 1] - starts[reference];
    const REAL* nodes = records + starts[reference] * RECORD;
    REAL* row = rows + int64(blockIdx.x) * ROWS * (most_nodes + 1) * SHARERS + sharer;
    const int to_starts = (most_nodes + 1) * SHARERS;
    unsigned* bits = all_bits + blockIdx.x * block_bits + sharer;
    const Band band = BANDED ? band_of(length - 1, size - 1, limits[reference]) : Band{};
    auto band_at = [&](int i) { return allowed(min(i, length - 1), band); };
    auto nodes_of_round = [&](int top) {
        return BANDED ? Range{band_at(top).first, band_at(top + ROUND - 1).last} : Range{0, size - 1};
    };

    const REAL charge = CHARGED ? limits[reference].charge : 0;
    REAL* const cost = costs + (placed ? member.place * copies + copy : k);
    REAL* const shared_bound = SKIPPING && rivals ? bounds + (member.place * copies + copy) / rivals : nullptr;
    REAL bound = SKIPPING ? straight_cost(samples + member.start * CHANNELS, length, nodes, size, charge) : 0;
    if (shared_bound) bound = least(bound, *shared_bound);
    int skipped = 0;  // the nodes before this round's first

    Strip<REAL, CHANNELS, HEIGHT, BANDED, CHARGED, OPEN_ENDS> strip;
    strip.charge = charge;
    Range known = {0, -1};  // the nodes for which `row` holds the costs above this round's samples
    if (first_sample > 0) known = nodes_of_round(first_sample - ROUND);
    for (int top = first_sample; top < min(length, stop_sample); top += ROUND) {
        const int i = top + rank * HEIGHT;
        const bool working = TEAM == 1 || i < length;
        if (SKIPPING) skipped = max(skipped, least_in_warp(known.first));
        const Range range = SKIPPING ? Range{skipped, size - 1} : nodes_of_round(top);
        Range within = {size, -1};  // the nodes at which the strip's last cost is within the bound
        if (BANDED) {
#pragma unroll
            for (int s = 0; s < HEIGHT; ++s) {
                Range own = band_at(i + s);
                strip.first[s] = own.first;
                strip.width[s] = own.last - own.first;
            }
        }
        const int last_above = rank == 0 ? known.last : -1;
        REAL corner = i == 0 ? REAL(0) : infinite<REAL>();
        if (range.first > known.first && range.first - 1 <= last_above) corner = row[(range.first - 1) * SHARERS];
        strip.load(samples + (member.start + (working ? i : 0)) * CHANNELS, corner);
        if (OPEN_ENDS) strip.open(i);

        const int first_node = range.first - rank;
        const REAL* record = nodes + int64(first_node) * RECORD;
        REAL* above = row + int64(first_node) * SHARERS;
        unsigned* word = bits + bits_of(i / HEIGHT, size) + int64(first_node) * BLOCK;
        REAL next = first_node <= last_above && rank == 0 ? *above : infinite<REAL>();
#pragma unroll STEPS_UNROLLED
        for (int step = range.first; step < range.last + TEAM; ++step) {
            const int node = step - rank;
            REAL incoming = next;
            REAL incoming_start = OPEN_ENDS && step <= last_above ? above[to_starts] : 0;
            // Asked for a step early, so that the arithmetic hides the wait.
            next = step < last_above ? above[SHARERS] : infinite<REAL>();
            if (TEAM > 1) {
                REAL handed = hand_down(strip.left[HEIGHT - 1], ROWS * step);
                if (rank > 0) incoming = handed;
                if (OPEN_ENDS) {
                    handed = hand_down(strip.starts[HEIGHT - 1], ROWS * step + 1);
                    if (rank > 0) incoming_start = handed;
                }
            }
            if (TEAM == 1 || (working && node >= range.first && node <= range.last)) {
                unsigned directions = strip.advance(record, node, incoming, incoming_start);
                if (TRACED) *word = directions;
                if (rank == TEAM - 1) *above = strip.left[HEIGHT - 1];
                if (OPEN_ENDS && rank == TEAM - 1) above[to_starts] = strip.starts[HEIGHT - 1];
            }
            if (SKIPPING) {
                if (strip.left[HEIGHT - 1] <= bound) within = {min(within.first, node), node};
                if (node > last_above && strip.least_cost() > bound) break;
            }
            record += RECORD;
            above += SHARERS;
            word += BLOCK;
        }
        if (OPEN_ENDS) {
#pragma unroll
            for (int s = 0; s < HEIGHT; ++s) {
                if (i + s >= length) continue;
                costs[member.place + i + s] = strip.left[s];
                paths[member.place + i + s] = int(strip.starts[s]);
            }
        } else if (working && i + HEIGHT >= length) {
            const REAL found = strip.cost_at(length - 1 - i);
            *cost = SKIPPING && found > bound ? infinite<REAL>() : found;
            if (shared_bound && found <= least(bound, *shared_bound)) *shared_bound = found;
        } else if (SKIPPING && within.last < 0) {
            *cost = infinite<REAL>();
            return;
        }
        known = SKIPPING ? within : range;
        if (TEAM > 1) __syncthreads();
    }
    if (TRACED && rank == 0 && length <= stop_sample) trace(bits, length, size, paths + int64(k) * most_nodes);
}
