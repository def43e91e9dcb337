/* The records of each word of memory, and what one access makes of them. */

// NOLINTBEGIN(performance-no-int-to-ptr)

/* A record's lower half is a thread's number above its time. These are places in its upper half.
 * One of an asynchronous copy has its group in the last two. */
enum {
    RECORD_BYTES = 3,
    RECORD_SITE = 7,
    RECORD_VALUE = RECORD_SITE + SITE_BITS,
    RECORD_GENERATION = RECORD_VALUE + 6,
    SHARED_TIME_BITS = 22
};

enum conflict {
    WITH_READ = 0,
    WITH_WRITE = 1,
    BY_WRITE = 2,
    IN_SHARED = 4
};

#define UPPER(record) ((uint)((record) >> 32))
#define KIND(record) (UPPER(record) % 8)
#define BYTES(record) (UPPER(record) >> RECORD_BYTES & 15)
#define SITE(record) (UPPER(record) >> RECORD_SITE & ((1 << SITE_BITS) - 1))
#define VALUE(record) (UPPER(record) >> RECORD_VALUE & ANY_VALUE)

INLINE bool is_atomic(ulong record) {
    return KIND(record) == KIND_ATOMIC_BLOCK || KIND(record) == KIND_ATOMIC_GPU;
}

INLINE bool holds_lock(ulong record) {
    return KIND(record) >= KIND_UNFENCED && KIND(record) <= KIND_FENCED_GPU;
}

INLINE uint time_mask_in(const struct thread *me, bool shared) {
    return shared ? (1U << SHARED_TIME_BITS) - 1 : me->time_mask;
}

INLINE bool is_current(ulong old, ulong mine, bool shared) {
    return shared ? BYTES(old) : BYTES(old) && (old ^ mine) >> (32 + RECORD_GENERATION) == 0;
}

/* By the thread's own order, a barrier or __syncwarp. A time past what a record holds counts as the
 * last that it does, and so as long ago. */
INLINE bool is_over(const struct thread *me, ulong old, ulong mine, bool shared) {
    uint mask = time_mask_in(me, shared);
    uint apart = (uint)(old ^ mine);
    uint time = (uint)old & mask;
    return apart <= mask || (apart >> reach_in(me->flags) <= mask && time < me->warp_time) ||
           ((shared || apart >> thread_bits(me) <= mask) && time < me->barrier_time);
}

INLINE bool may_conflict(const struct thread *me, ulong old, ulong mine, bool shared) {
    return is_current(old, mine, shared) && BYTES(old & mine) &&
           !is_over(me, old, mine, shared) &&
           !(KIND(old) == KIND_ATOMIC_GPU && KIND(mine) == KIND_ATOMIC_GPU);
}

/* Only the block itself uses the records of its shared memory. */
INLINE ulong load_record(ulong from, bool shared) {
    return shared ? load_in_block(from) : *(volatile global const ulong *)from;
}

/* The records that an access found. Nothing here waits for one load before it starts the next, but
 * each side stores before it loads, so one of two at the same time sees the other. */
struct found {
    ulong writer;
    ulong readers[2];
};

/* A reader keeps the one that it displaced, or that displaced it in the same instruction, if that
 * may be at work beside it. So one of the two records is always another thread's. */
INLINE struct found record_read(const struct thread *me, ulong writer, uint stride, ulong mine, bool shared) {
    ulong before = load_record(writer + stride, shared);
    store_record(writer + stride, mine);
    ulong after = load_record(writer + stride, shared);
    struct found found = {load_record(writer, shared)};
    if (after != mine)
        store_record(writer + 2 * stride, mine);
    else if (is_current(before, mine, shared) && !is_over(me, before, mine, shared))
        store_record(writer + 2 * stride, before);
    return found;
}

INLINE struct found record_shared_write(const struct thread *me, ulong writer, uint stride, ulong mine) {
    ulong before = load_in_block(writer);
    store_record(writer, mine);
    ulong after = load_in_block(writer);
    struct found found = {before, {load_in_block(writer + stride), load_in_block(writer + 2 * stride)}};
    if (after != mine && !may_conflict(me, before, mine, true))
        found.writer = after;
    return found;
}

INLINE struct found record_global_write(const struct thread *me, ulong writer, uint stride, ulong mine, bool is_read) {
    /* Many threads update one counter, and the first stands for them all. */
    struct found found = {KIND(mine) == KIND_ATOMIC_GPU ? load_record(writer, false) : 0};
    if (!is_current(found.writer, mine, false) || KIND(found.writer) != KIND_ATOMIC_GPU ||
        is_over(me, found.writer, mine, false))
        found.writer = __sync_swap((global ulong *)writer, mine);
    /* The two may lie in different slices of the cache, so here the load does wait. */
    if (is_read)
        found.readers[0] = load_record(writer + stride + (found.writer == ~0UL), false);
    if (is_current(found.readers[0], mine, false))
        found.readers[1] = load_record(writer + 2 * stride, false);
    return found;
}

// NOLINTEND(performance-no-int-to-ptr)
