// For skipping the cells that cannot lie on a best path, which changes no result. Costs only grow along a path, so a
// cell whose total passes a bound on the whole cost cannot matter. scripts/count_skipping.py counts what that saves.

// The cost of the path that keeps an even pace. It comes from the recurrence itself, so the best path cannot cost
// more, even by rounding. A bound guessed from the last pass is tighter, but one wrong guess makes a warp start again.
__device__ inline REAL straight_cost(const REAL* samples, int length, const REAL* records, int size, REAL charge) {
    const int fewer = min(length, size) - 1, more = max(length, size) - 1;
    Strip<REAL, CHANNELS, 1, false, false, false> cell;
    REAL before = 0;
    for (int step = 0, owed = more / 2;; ++step) {
        cell.load(samples, before);
        cell.advance(records, 0, infinite<REAL>(), 0);
        if (step == more) return cell.left[0];
        owed += fewer;
        const bool diagonal = owed >= more;
        if (diagonal) owed -= more;
        if (diagonal || length > size) samples += CHANNELS;
        if (diagonal || length < size) records += RECORD;
        before = diagonal ? cell.left[0] : cell.left[0] + charge;
    }
}

// So that a warp's threads stay at one node, and share its loads. Any value up to a thread's own gives its result.
__device__ inline int least_in_warp(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_min_sync(__activemask(), value);
#else
    return value;
#endif
}
