/* How a kernel tells the host of a finding. The build joins layout.h and the files of this folder
 * into the functions that every rewritten module gets. */

// NOLINTBEGIN(performance-no-int-to-ptr)

#ifndef SPECIAL
#define SPECIAL(name) ((uint)__nvvm_read_ptx_sreg_##name())
#endif

#define INLINE static inline __attribute__((always_inline))
#define COLD static __attribute__((noinline))

/* A caller keeps its own values in the registers that these functions leave it. So they read each
 * word of the question when they need it, and hold almost nothing. */
typedef const volatile struct question *asked;

#define TALLY ((global struct tally *)question->tally)
#define PAGE ((volatile global struct violation_page *)TALLY->page)

INLINE void describe(asked question, uint row, bool is_of_threads) {
    volatile global struct violation *violation = &PAGE->violations[row];
    violation->address = question->address;
    violation->bytes = question->bytes;
    violation->bounds.start = question->bounds.start;
    violation->bounds.size = question->bounds.size;
    violation->block[0] = SPECIAL(ctaid_x);
    violation->block[1] = SPECIAL(ctaid_y);
    violation->block[2] = SPECIAL(ctaid_z);
    violation->thread[0] = SPECIAL(tid_x);
    violation->thread[1] = SPECIAL(tid_y);
    violation->thread[2] = SPECIAL(tid_z);
    if (is_of_threads) {
        violation->grid_size[0] = SPECIAL(nctaid_x);
        violation->grid_size[1] = SPECIAL(nctaid_y);
        violation->block_size[0] = SPECIAL(ntid_x);
        violation->block_size[1] = SPECIAL(ntid_y);
    }
    __nvvm_membar_sys();
    violation->key = question->key;
    __nvvm_membar_sys();
    PAGE->has_news = 1;
}

/* Each register that the memory checker's copy takes is spilled in some kernel's loop. */
INLINE void tell(asked question, bool is_of_threads) {
    uint row = 0;
#pragma nounroll
    for (;; row++) {
        if (row == MOST_VIOLATIONS) {
            PAGE->overflowed = 1;
            return;
        }
        ulong found = ((volatile global ulong *)TALLY->keys)[row];
        if (!found)
            found = __sync_val_compare_and_swap(&TALLY->keys[row], 0, question->key);
        if (!found)
            describe(question, row, is_of_threads);
        if (!found || found == question->key)
            break;
    }
    if (is_of_threads && ((volatile global ulong *)TALLY->counts)[row] >= MOST_COUNTED)
        return;
    /* The host reads the exact count later. This one is for a process that dies first. */
    ulong count = __sync_fetch_and_add(&TALLY->counts[row], 1) + 1;
    if (!(count & (count - 1))) {
        PAGE->violations[row].count = count;
        __nvvm_membar_sys();
    }
}

// NOLINTEND(performance-no-int-to-ptr)
