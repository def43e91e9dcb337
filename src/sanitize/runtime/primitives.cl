/* The instructions that OpenCL C has no words for. The rewriter makes .relaxed.cta .volatile for
 * GPUs before Volta. */



/* Near accesses stay in the multiprocessor's cache. Far ones reach memory that all share. */
INLINE ulong load_near(global const ulong *from) {
    ulong value;
    __asm__ volatile("ld.relaxed.cta.global.u64 %0, [%1];" : "=l"(value) : "l"(from));
    return value;
}

/* The shadow of shared memory may itself be shared or global, so these take generic addresses. */
INLINE ulong load_in_block(ulong from) {
    ulong value;
    __asm__ volatile("ld.relaxed.cta.u64 %0, [%1];" : "=l"(value) : "l"(from));
    return value;
}

INLINE void store_record(ulong to, ulong value) {
    __asm__ volatile("st.relaxed.cta.u64 [%0], %1;" ::"l"(to), "l"(value));
}

INLINE ulong generic_address(uint shared) {
    ulong address = shared;
    __asm__("cvta.shared.u64 %0, %0;" : "+l"(address));
    return address;
}

INLINE void set_bits(ulong word, uint bits) {
    __asm__ volatile("red.or.b32 [%0], %1;" ::"l"(word), "r"(bits) : "memory");
}

INLINE void raise_far(global ulong *to, ulong value) {
    __asm__ volatile("red.global.max.u64 [%0], %1;" ::"l"(to), "l"(value));
}

INLINE void raise_shared(volatile local uint *to, uint value) {
    __asm__ volatile("red.shared.max.u32 [%0], %1;" ::"l"(to), "r"(value) : "memory");
}

INLINE uint active_lanes(void) {
    uint lanes;
    __asm__ volatile("activemask.b32 %0;" : "=r"(lanes));
    return lanes;
}

INLINE uint ballot(uint lanes, bool holds) {
    uint votes;
    __asm__ volatile("{ .reg .pred p; setp.ne.u32 p, %2, 0; vote.sync.ballot.b32 %0, p, %1; }"
                     : "=r"(votes)
                     : "r"(lanes), "r"((uint)holds)
                     : "memory");
    return votes;
}

INLINE uint value_in_lane(uint lanes, uint value, uint lane) {
    __asm__ volatile("shfl.sync.idx.b32 %0, %0, %1, 31, %2;" : "+r"(value) : "r"(lane), "r"(lanes));
    return value;
}

INLINE void block_barrier(void) {
    __asm__ volatile("bar.sync 0;" ::: "memory");
}

INLINE void fence_gpu(void) {
    __asm__ volatile("membar.gl;" ::: "memory");
}
