/* A thread's state. Kernels keep it in registers, and pass it to each function here. */

// NOLINTBEGIN(performance-no-int-to-ptr)

/* Its time is a logical clock. It moves on at each fence, and past all the others' at a barrier. */
struct thread {
    global struct tally *tally;
    uint who; /* its block and its number there, above the bits of `time_mask` */
    uint time_mask;
    uint launch;
    uint block_address;
    uint time;
    uint barrier_time; /* what its block did before this is over */
    uint warp_time;    /* and so is what its warp did before this */
    uint flags;
    uint traits;
};

#define THREAD_PARAMETERS ulong tally, uint4 fixed, uint4 clock, uint traits
#define THREAD                                                                                     \
    ((struct thread){(global struct tally *)tally, fixed.x, fixed.y, fixed.z, fixed.w, clock.x,    \
                     clock.y, clock.z, clock.w, traits})
#define BLOCK(me) ((volatile local struct block_state *)(ulong)(me)->block_address)


INLINE uint4 clock_of(const struct thread *me) {
    return (uint4){me->time, me->barrier_time, me->warp_time, me->flags};
}

INLINE uint least(uint a, uint b) {
    return a < b ? a : b;
}

INLINE uint thread_bits(const struct thread *me) {
    return me->flags >> THREAD_BITS_SHIFT & 15;
}

INLINE uint reach_in(uint flags) {
    return (flags & REACH_BITS) >> REACH_SHIFT;
}

/* In the grid, with the block's number above thread_bits(). */
INLINE uint grid_number(const struct thread *me) {
    return me->who >> __builtin_popcount(me->time_mask);
}

INLINE uint thread_number(const struct thread *me) {
    return grid_number(me) & ((1U << thread_bits(me)) - 1);
}

INLINE uint threads_in_block(void) {
    return SPECIAL(ntid_x) * SPECIAL(ntid_y) * SPECIAL(ntid_z);
}

INLINE ulong blocks_in_grid(void) {
    return (ulong)SPECIAL(nctaid_x) * (SPECIAL(nctaid_y) * SPECIAL(nctaid_z));
}

INLINE bool leads(uint lanes) {
    return SPECIAL(laneid) == (uint)__builtin_ctz(lanes);
}

INLINE uint lanes_in_warp(uint thread) {
    uint count = threads_in_block() - (thread & ~31U);
    return count < 32 ? (1U << count) - 1 : ~0U;
}

COLD void gpuwhy_tell(asked question) {
    tell(question, true);
}

INLINE void report(ulong tally, ulong key, ulong address, uint detail, uint other_block,
                        uint other_thread) {
    volatile struct question question;
    question.tally = tally;
    question.key = key;
    question.address = address;
    question.bytes = detail;
    question.bounds.start = other_block;
    question.bounds.size = other_thread;
    gpuwhy_tell(&question);
}

INLINE ulong key_of(const struct thread *me, uint trouble, uint site, uint other_site) {
    return (ulong)other_site << OTHER_SITE_SHIFT | (ulong)trouble << TROUBLE_SHIFT |
           (ulong)(me->flags >> KERNEL_SHIFT) << 32 | site;
}

INLINE void report_trouble(const struct thread *me, uint trouble, uint site, ulong address, uint detail) {
    report((ulong)me->tally, key_of(me, trouble, site, 0), address, detail, NO_THREAD,
                  NO_THREAD);
}

INLINE void report_gap(const struct thread *me, uint gap) {
    report_trouble(me, gap, 0, 0, 0);
}

// NOLINTEND(performance-no-int-to-ptr)
