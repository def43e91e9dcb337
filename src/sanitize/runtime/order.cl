/* Order through fences, flags, locks and mbarriers.
 *
 * An access comes before another thread's if it was released, by a fence that is wide enough, and a
 * flag was written after it, and that thread has acquired something since the launch began. Which flag it read is not followed. So
 * this can miss a race, but never takes an order that exists for one. */

// NOLINTBEGIN(performance-no-int-to-ptr)

enum releaser {
    BY_THREAD,
    BY_WARP,
    BY_BLOCK,
    BY_RELAY /* a thread of the block passed on what it had acquired */
};

enum deed {
    FENCED_BLOCK,
    FENCED_GPU,
    SIGNALLED,
    DEEDS
};

/* Cells only ever rise, so two that fall together can only hide a race. */
INLINE global ulong *release_cell(const struct thread *me, uint by, uint deed, uint number) {
    number >>= by == BY_THREAD ? 0 : by == BY_WARP ? 5 : thread_bits(me);
    return &((global struct launch_tables *)me->tally->launch_tables)
                ->releases[(number + (DEEDS * by + deed) * 0x1e3779U) % RELEASE_CELLS];
}

INLINE void publish(const struct thread *me, uint by, uint deed, uint time) {
    if (time)
        raise_far(release_cell(me, by, deed, grid_number(me)), (ulong)me->launch << 32 | time);
}

INLINE bool has_acquired(const struct thread *me) {
    uint warps = me->traits & USES_BLOCK_STATE ? BLOCK(me)->acquired : 0;
    return me->barrier_time ? warps : warps >> thread_number(me) / 32 & 1;
}

uint4 gpuwhy_release(THREAD_PARAMETERS, uint to_gpu) {
    struct thread me[] = {THREAD};
    if (!(me->flags & CHECKS_RACES))
        return clock;
    me->time++;
    me->flags |= HAS_NEWS;
#pragma nounroll
    for (uint wide = 0; wide <= to_gpu; wide++) {
        publish(me, BY_THREAD, wide, me->time);
        publish(me, BY_WARP, wide, me->warp_time);
        publish(me, BY_BLOCK, wide, me->barrier_time);
    }
    publish(me, BY_RELAY, FENCED_GPU, to_gpu && has_acquired(me));
    if (me->flags & LOCK_BITS)
        me->flags = to_gpu ? me->flags | KIND_FENCED_GPU
                   : (me->flags & LOCK_BITS) == KIND_UNFENCED ? me->flags + 1
                                                             : me->flags;
    return clock_of(me);
}

/* Before it writes a flag. Lanes that met in a shuffle or vote are taken to have come as far. */
uint4 gpuwhy_signal(THREAD_PARAMETERS) {
    struct thread me[] = {THREAD};
    me->flags &= ~HAS_NEWS;
    if (!(me->flags & CHECKS_RACES) || me->launch & NUMBERED_BY_HOST)
        return clock_of(me);
    publish(me, BY_THREAD, SIGNALLED, me->time);
    publish(me, BY_WARP, SIGNALLED, me->flags & HAS_MET_LANES ? me->time : me->warp_time);
    publish(me, BY_BLOCK, SIGNALLED, me->barrier_time);
    fence_gpu();
    return clock_of(me);
}

void gpuwhy_acquire(THREAD_PARAMETERS) {
    struct thread me[] = {THREAD};
    uint warp = 1U << thread_number(me) / 32;
    if (me->flags & CHECKS_RACES && !(BLOCK(me)->acquired & warp))
        __sync_fetch_and_or(&BLOCK(me)->acquired, warp);
}

INLINE bool is_published(const struct thread *me, uint by, uint deed, uint number, uint time) {
    return *(volatile global ulong *)release_cell(me, by, deed, number) >
           ((ulong)me->launch << 32 | time);
}

/* Whether what the thread of that grid_number() did at `time` was released to this one. */
INLINE bool was_released(const struct thread *me, uint number, uint time, bool same_block) {
    if (me->launch & NUMBERED_BY_HOST)
        return false;
    bool needs_gpu = !same_block && !is_published(me, BY_RELAY, FENCED_GPU, number, 0);
    uint deeds = 0;
#pragma nounroll
    for (uint by = BY_THREAD; by <= BY_BLOCK && deeds != 3; by++)
        deeds |= is_published(me, by, needs_gpu ? FENCED_GPU : FENCED_BLOCK, number, time) |
                 is_published(me, by, SIGNALLED, number, time) << 1;
    return deeds == 3;
}

/* Each thread's groups of asynchronous copies, counted in 16 bits. */
struct copies {
    ushort committed;
    ushort done;
    ushort done_before; /* the barrier after which it last waited */
    ushort waited_at;
};

union packed_copies {
    struct copies counts;
    ulong bits;
};

INLINE ulong copies_of(const struct thread *me, uint thread) {
    return BLOCK(me)->records + BLOCK(me)->words * SHADOW_OF_WORD + thread * sizeof(ulong);
}

INLINE struct copies read_copies(const struct thread *me, uint thread) {
    return (union packed_copies){.bits = load_in_block(copies_of(me, thread))}.counts;
}

/* With `closes`, the open group is committed. Unless `left` is ALL_GROUPS, all but so many end. */
void gpuwhy_copies(THREAD_PARAMETERS, uint closes, uint left) {
    struct thread me[] = {THREAD};
    if (!(me->flags & CHECKS_RACES) || !BLOCK(me)->words)
        return;
    struct copies own = read_copies(me, thread_number(me));
    own.committed += closes;
    if (left < (ushort)(own.committed - own.done)) {
        if (own.waited_at != (ushort)me->barrier_time)
            own.done_before = own.done;
        own.waited_at = (ushort)me->barrier_time;
        own.done = (ushort)(own.committed - left);
    }
    store_record(copies_of(me, thread_number(me)), (union packed_copies){own}.bits);
}

enum {
    GROUP_BITS = 14,
    MOST_OPEN_GROUPS = 256
};

/* As far as this thread can know. */
INLINE bool copy_is_done(const struct thread *me, uint thread, uint group) {
    struct copies theirs = read_copies(me, thread);
    bool sees_wait = thread / 32 == thread_number(me) / 32 ||
                     theirs.waited_at != (ushort)me->barrier_time || has_acquired(me);
    return (group - (sees_wait ? theirs.done : theirs.done_before)) % (1U << GROUP_BITS) >=
           MOST_OPEN_GROUPS;
}

// NOLINTEND(performance-no-int-to-ptr)
