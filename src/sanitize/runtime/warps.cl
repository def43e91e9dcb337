/* Calls that a warp's lanes make together. */

enum {
    LONGEST_WAIT = 1 << 22 /* turns of a loop; then the hardware does the waiting */
};

/* Gives the lanes that never will come, as they wait at a barrier for this one. */
INLINE uint wait_for_lanes(const struct thread *me, volatile local struct warp_state *warp, uint wanted) {
    __sync_fetch_and_or(&warp->arrived, 1U << SPECIAL(laneid));
#pragma nounroll
    for (uint turn = 0; turn < LONGEST_WAIT; turn++) {
        uint missing = wanted & ~(warp->arrived | warp->gone);
        if (!(missing & ~warp->parked[BLOCK(me)->barriers % 2]))
            return missing;
    }
    return 0;
}

/* Gives the mask to make the call with, and the lanes that take part. */
uint2 gpuwhy_meet(THREAD_PARAMETERS, uint mask, uint site) {
    struct thread me[] = {THREAD};
    uint lane = 1U << SPECIAL(laneid);
    if (!(me->traits & USES_WARP_CALLS))
        return (uint2){mask, 0};
    uint here = active_lanes();
    uint outsiders = ballot(here, !(mask & lane));
    if (outsiders) {
        /* The call would fault for them. So they are let in, or else each makes it alone. */
        uint theirs = value_in_lane(here, mask, (uint)__builtin_ctz(outsiders));
        uint alike = ballot(here, mask == theirs);
        if (!(mask & lane) && me->flags & CHECKS_SYNC)
            report_trouble(me, TROUBLE_CALLER_OUTSIDE_MASK, site, mask, outsiders);
        if (mask == theirs && !(mask & ~alike))
            return (uint2){alike, alike};
        if (!(mask & lane))
            return (uint2){lane, 0};
    }
    volatile local struct warp_state *warp = &BLOCK(me)->warps[thread_number(me) / 32];
    uint wanted = mask & lanes_in_warp(thread_number(me));
    bool waits = wanted & ~active_lanes() & ~warp->gone && !(me->traits & RUNS_IN_LOCKSTEP);
    uint stuck = waits ? wait_for_lanes(me, warp, wanted) : 0;
    uint present = ballot(mask & ~stuck, true) & mask;
    if (waits)
        __sync_fetch_and_and(&warp->arrived, ~lane);
    uint strays = wanted & ~present & warp->strays;
    if (stuck | strays && me->flags & CHECKS_SYNC)
        report_trouble(me, stuck ? TROUBLE_LANES_AT_BARRIER : TROUBLE_LANES_ENDED, site, mask,
                       stuck ? stuck : strays);
    return (uint2){mask & ~stuck, present};
}

INLINE uint most_among(uint lanes, uint value) {
    uint most = 0;
#pragma nounroll
    for (uint greater; (greater = ballot(lanes, value > most));)
        most = value_in_lane(lanes, value, (uint)__builtin_ctz(greater));
    return most;
}

/* Gives the time after __syncwarp, which is past that of all the lanes, and the flags. */
uint2 gpuwhy_sync_warp(uint mask, uint lanes, uint time, uint flags) {
    uint reach = 5;
    if (lanes && ~mask) {
        uint own = bits_for((__builtin_ctz(mask) ^ (31 - __builtin_clz(mask))) + 1);
        reach = most_among(lanes, own > reach_in(flags) ? own : reach_in(flags));
    }
    return (uint2){(lanes ? most_among(lanes, time) : time) + 1,
                   (flags & ~(HAS_MET_LANES | REACH_BITS)) | reach << REACH_SHIFT | HAS_NEWS};
}

/* Source: shfl.sync in NVIDIA's PTX ISA 9.0. */
INLINE uint source_lane(uint mode, uint operand, uint limits) {
    int lane = (int)SPECIAL(laneid);
    int step = (int)(operand % 32);
    int segment = (int)(limits >> 8) % 32;
    int bound = (lane & segment) | ((int)(limits % 32) & ~segment);
    int source = mode == SHUFFLE_UP          ? lane - step
                 : mode == SHUFFLE_DOWN      ? lane + step
                 : mode == SHUFFLE_BUTTERFLY ? lane ^ step
                                             : (lane & segment) | (step & ~segment);
    return (uint)((mode == SHUFFLE_UP ? source >= bound : source <= bound) ? source : lane);
}

/* A value's taint is 0, or the site of the shuffle that made it up, above the lane that it read.
 * Gives the taint of a shuffle's result. */
uint gpuwhy_shuffled(uint lanes, uint mode, uint operand, uint limits, uint taint, uint site) {
    if (!lanes)
        return 0;
    uint source = source_lane(mode, operand, limits);
    taint = value_in_lane(lanes, taint, source);
    return lanes >> source & 1 ? taint : site * 32 + source;
}

void gpuwhy_stores_taint(THREAD_PARAMETERS, uint taint, uint site) {
    struct thread me[] = {THREAD};
    if (me->flags & CHECKS_SYNC)
        report(tally,
                      key_of(me, TROUBLE_READS_ABSENT_LANE, taint / 32, site % (1 << SITE_BITS)),
                      0, 1U << taint % 32, NO_THREAD, NO_THREAD);
}
