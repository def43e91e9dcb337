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
    return apart <= mask || (apart >> 5 <= mask && time < me->warp_time) ||
           ((shared || apart >> thread_bits(me) <= mask) && time < me->barrier_time);
}

INLINE bool may_conflict(const struct thread *me, ulong old, ulong mine, bool shared) {
    return is_current(old, mine, shared) && BYTES(old) & BYTES(mine) &&
           !is_over(me, old, mine, shared) &&
           !(KIND(old) == KIND_ATOMIC_GPU && KIND(mine) == KIND_ATOMIC_GPU);
}

INLINE ulong load_record(global const ulong *from, bool shared) {
    return shared ? load_near(from) : *(volatile global const ulong *)from;
}

/* A reader leaves alone one that may be at work beside it, so that one of the two records is always
 * another thread's. Each side stores before it loads, so one of two at the same time sees the other. */
INLINE ulong record_read(const struct thread *me, global ulong *writer, uint stride, ulong mine,
                         bool shared) {
    ulong first = load_record(writer + stride, shared);
    if (!is_current(first, mine, shared) || is_over(me, first, mine, shared)) {
        store_near(writer + stride, mine);
        first = load_record(writer + stride, shared);
    }
    ulong old = load_record(writer, shared);
    if (first != mine) {
        store_near(writer + 2 * stride, mine);
        old = load_record(writer, shared);
    }
    return old;
}

/* Gives the record that it displaced, or the one that displaced it in the same instruction. */
INLINE ulong record_write(const struct thread *me, global ulong *writer, ulong mine, bool shared) {
    if (shared) {
        ulong old = load_near(writer);
        store_near(writer, mine);
        ulong now = load_near(writer);
        return now != mine && !may_conflict(me, old, mine, true) ? now : old;
    }
    /* Many threads update one counter, and the first stands for them all. */
    ulong old = KIND(mine) == KIND_ATOMIC_GPU ? load_record(writer, false) : 0;
    return is_current(old, mine, false) && KIND(old) == KIND_ATOMIC_GPU &&
                   !is_over(me, old, mine, false)
               ? old
               : __sync_swap(writer, mine);
}

// NOLINTEND(performance-no-int-to-ptr)
