/* A thread's start and end, and the barriers between. */

// NOLINTBEGIN(performance-no-int-to-ptr)

enum {
    THREAD_NUMBER_BITS = 10,
    LEAST_TIME_BITS = 6
};

INLINE uint bits_for(ulong count) {
    return count > 1 ? 64 - (uint)__builtin_clzl(count - 1) : 0;
}

/* A graph runs a launch many times with the same parameters. The first warp to come draws a number,
 * and the last frees the cell. */
COLD uint gpuwhy_draw_number(global struct launch_tables *tables, uint cell) {
    volatile global uint *shared = &tables->cells[cell].number;
    uint number = *shared;
    if (!number) {
        uint drawn = __sync_fetch_and_add(&tables->launches, 1) % (NUMBERED_BY_HOST - 1) + 1;
        number = __sync_val_compare_and_swap(shared, 0, drawn);
        number = number ? number : drawn;
    }
    uint warps = (uint)blocks_in_grid() * ((threads_in_block() + 31) / 32);
    if (__sync_add_and_fetch(&tables->cells[cell].warps, number ? 1 : 0) >= warps) {
        tables->cells[cell].warps = 0;
        *shared = 0;
    }
    return number;
}

/* Gives `who`, `time_mask`, `launch` and `flags`. */
uint4 gpuwhy_identify(ulong tally, uint launch, uint flags) {
    uint thread = (SPECIAL(tid_z) * SPECIAL(ntid_y) + SPECIAL(tid_y)) * SPECIAL(ntid_x) + SPECIAL(tid_x);
    uint block = (SPECIAL(ctaid_z) * SPECIAL(nctaid_y) + SPECIAL(ctaid_y)) * SPECIAL(nctaid_x) +
                 SPECIAL(ctaid_x);
    uint bits = 32 - (uint)__builtin_clz((threads_in_block() - 1) | 31);
    uint time_bits = 32 - least(bits + bits_for(blocks_in_grid()), 32 - LEAST_TIME_BITS);
    if (flags & NUMBERS_ITSELF) {
        if (thread % 32 == 0)
            launch = gpuwhy_draw_number(
                (global struct launch_tables *)((global struct tally *)tally)->launch_tables, launch);
        launch = value_in_lane(lanes_in_warp(thread), launch, 0);
    }
    return (uint4){(block << bits | thread) << time_bits, (1U << time_bits) - 1, launch,
                   flags | bits << THREAD_BITS_SHIFT};
}

/* Units are only handed out within a multiprocessor, whose stores to one address keep their order.
 * Gives their address, or 0. */
INLINE ulong take_units(const struct thread *me, uint count) {
    ulong packed = me->tally->units;
    struct shadow_area area = AREA_IN(packed);
    if (!area.count || count >= 64)
        return 0;
    ulong own = area.address + (ulong)(SPECIAL(smid) % (uint)area.count) * MULTIPROCESSOR_BYTES;
    ulong taken = 0;
#pragma nounroll
    for (uint word = 0, first = 0; word < UNITS_OF_MULTIPROCESSOR / 64;) {
        ulong units = ((1UL << count) - 1) << first;
        if (first + count > 64) {
            word++;
            taken = first = 0;
        } else if (taken & units) {
            first += count;
        } else {
            ulong found = __sync_val_compare_and_swap((global ulong *)own + word, taken, taken | units);
            if (found == taken) {
                BLOCK(me)->units_address = own + word * sizeof(ulong);
                BLOCK(me)->units = units;
                return own + MULTIPROCESSOR_BYTES -
                       (UNITS_OF_MULTIPROCESSOR - word * 64 - first) * UNIT_BYTES;
            }
            taken = found;
        }
    }
    return 0;
}

COLD void gpuwhy_open_block(THREAD_PARAMETERS, uint first, uint end, uint room) {
    struct thread me[] = {THREAD};
    volatile local struct block_state *block = BLOCK(me);
    first &= ~63U;
    uint words = end > first && me->flags & (CHECKS_RACES | CHECKS_INIT) ? (end - first + 63) / 64 * 16 : 0;
    block->units = 0;
    uint own = BLOCK_STATE_BYTES(me->traits & USES_WARP_CALLS);
    ulong records = !words ? 0 : words <= room ? generic_address(me->block_address + own) : take_units(me, (words + UNIT_WORDS - 1) / UNIT_WORDS +
                                               (me->traits & USES_ASYNC_COPIES ? 1 : 0));
    block->records = records;
    block->first = first;
    block->words = records ? words : 0;
    block->note = NOTE_QUIET | (records ? NOTE_OF_MAP(records + words * RECORDS * 8, first) : 0);
    block->barriers = block->acquired = block->latest[0] = block->latest[1] = 0;
    block->last_exit = ~0U;
    block->live = threads_in_block();
    if (words && !records)
        report_gap(me, GAP_UNITS);
}

/* The block's shared memory lies from `first` to `end`. Its state ends with `room` for the shadow of so
 * many words. */
void gpuwhy_begin(THREAD_PARAMETERS, uint first, uint end, uint room) {
    struct thread me[] = {THREAD};
    uint thread = thread_number(me);
    if (!thread)
        gpuwhy_open_block(tally, fixed, clock, traits, first, end, room);
    if (me->traits & USES_WARP_CALLS && thread % 32 == 0)
        BLOCK(me)->warps[thread / 32] = (struct warp_state){0};
    block_barrier();
    uint words = BLOCK(me)->words;
    if (!words)
        return;
    ulong2 *records = (ulong2 *)BLOCK(me)->records;
    uint map = words * RECORDS / 2;
#pragma nounroll
    for (uint i = thread; i < map + words / 16; i += threads_in_block()) {
        ulong fill = i >= map && me->traits & FILLS_SHARED_UNSEEN ? ~0UL : 0;
        records[i] = (ulong2){fill, fill};
    }
    if (me->traits & USES_ASYNC_COPIES)
        store_record(copies_of(me, thread), 0);
    block_barrier();
}

/* As `last_exit` holds it. It is never the one that stands for none. */
INLINE uint counted(uint barriers) {
    return barriers % (1U << (31 - THREAD_NUMBER_BITS));
}

INLINE void share_time(const struct thread *me, uint barriers) {
    if (me->time > me->barrier_time && me->time > BLOCK(me)->latest[barriers % 2])
        raise_shared(&BLOCK(me)->latest[barriers % 2], me->time);
}

/* `code` tells this barrier from the others. Gives how many came before it. */
uint gpuwhy_arrive(THREAD_PARAMETERS, uint code) {
    struct thread me[] = {THREAD};
    if (!(me->traits & USES_BLOCK_STATE))
        return 0;
    uint barriers = BLOCK(me)->barriers;
    uint thread = thread_number(me);
    BLOCK(me)->arrival[barriers % 2] = code << THREAD_NUMBER_BITS | thread;
    share_time(me, barriers);
    uint lanes = me->traits & USES_WARP_CALLS ? active_lanes() : ~0U;
    if (~lanes && leads(lanes))
        __sync_fetch_and_or(&BLOCK(me)->warps[thread / 32].parked[barriers % 2], lanes);
    return barriers;
}

COLD void gpuwhy_diverged(THREAD_PARAMETERS, uint code, uint site, uint barriers) {
    struct thread me[] = {THREAD};
    uint arrival = BLOCK(me)->arrival[barriers % 2];
    uint theirs = arrival >> THREAD_NUMBER_BITS;
    uint last_exit = BLOCK(me)->last_exit;
    bool differs = theirs != code;
    /* From Volta on, threads may meet at different barrier.sync instructions. */
    if (differs && !((code | theirs) & ALIGNED_BARRIER))
        report_gap(me, GAP_MEETING);
    else if (me->flags & CHECKS_SYNC)
        report(tally,
                      key_of(me, differs ? TROUBLE_BARRIERS_DIFFER : TROUBLE_BARRIER_SKIPPED, site,
                             differs ? theirs % (1 << SITE_BITS) : 0),
                      barriers, last_exit >> THREAD_NUMBER_BITS, NO_THREAD,
                      (differs ? arrival : last_exit) % (1 << THREAD_NUMBER_BITS));
}

uint4 gpuwhy_depart(THREAD_PARAMETERS, uint code, uint site, uint barriers) {
    struct thread me[] = {THREAD};
    if (!(me->traits & USES_BLOCK_STATE))
        return clock;
    volatile local struct block_state *block = BLOCK(me);
    block->barriers = barriers + 1;
    if (me->traits & USES_WARP_CALLS)
        block->warps[thread_number(me) / 32].parked[barriers % 2] = 0;
    if (block->arrival[barriers % 2] >> THREAD_NUMBER_BITS != code ||
        block->last_exit >> THREAD_NUMBER_BITS == counted(barriers))
        gpuwhy_diverged(tally, fixed, clock, traits, code, site, barriers);
    uint latest = block->latest[barriers % 2];
    me->time = me->barrier_time = (latest > me->barrier_time ? latest : me->barrier_time) + 1;
    /* A compare-and-swap that claimed something for good was no lock. */
    me->flags = (me->flags & ~(HAS_MET_LANES | REACH_BITS | LOCK_BITS)) | HAS_NEWS;
    return clock_of(me);
}

void gpuwhy_end(THREAD_PARAMETERS) {
    struct thread me[] = {THREAD};
    if (!(me->traits & USES_BLOCK_STATE))
        return;
    volatile local struct block_state *block = BLOCK(me);
    uint thread = thread_number(me);
    uint barriers = block->barriers;
    share_time(me, barriers);
    if (!(me->flags & EXCUSED_FROM_BARRIERS) && block->last_exit >> THREAD_NUMBER_BITS != counted(barriers))
        block->last_exit = counted(barriers) << THREAD_NUMBER_BITS | thread;
    uint lanes = active_lanes();
    uint strays = ballot(lanes, !(me->flags & EXCUSED_FROM_WARP));
    if (!leads(lanes))
        return;
    if (me->traits & USES_WARP_CALLS) {
        __sync_fetch_and_or(&block->warps[thread / 32].strays, strays);
        __sync_fetch_and_or(&block->warps[thread / 32].gone, lanes);
    }
    uint count = (uint)__builtin_popcount(lanes);
    if (block->units && __sync_sub_and_fetch(&block->live, count) == 0)
        __sync_fetch_and_and((global ulong *)block->units_address, ~block->units);
}

// NOLINTEND(performance-no-int-to-ptr)
