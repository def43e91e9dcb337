/* The functions that checked kernels call. Every rewritten module gets a copy. The build puts
 * layout.h before this file. */


// NOLINTBEGIN(performance-no-int-to-ptr)

#ifndef SPECIAL
#define SPECIAL(name) ((uint)__nvvm_read_ptx_sreg_##name())
#endif

/* A caller keeps its own values in the registers that these functions leave it. So they read each
 * word of the question when they need it, and hold almost nothing. */
typedef const volatile struct question *asked;

#define TALLY ((global struct tally *)question->tally)
#define PAGE ((volatile global struct violation_page *)TALLY->page)

static void describe(asked question, uint row) {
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
    
    __nvvm_membar_sys();
    violation->key = question->key;
    __nvvm_membar_sys();
    PAGE->has_news = 1;
}

static void report(asked question) {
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
            describe(question, row);
        if (!found || found == question->key)
            break;
    }
    /* The host reads the exact count later. This one is for a process that dies first. */
    ulong count = __sync_fetch_and_add(&TALLY->counts[row], 1) + 1;
    if (!(count & (count - 1))) {
        PAGE->violations[row].count = count;
        __nvvm_membar_sys();
    }
}

/* By how much the buffer reaches past `bytes` from the address. Negative if it does not. */
static long room_after(asked question, ulong bytes) {
    ulong offset = question->address - question->bounds.start;
    ulong size = question->bounds.size;
    return (long)(offset | (PLAIN_SIZE(size) - offset - bytes));
}

/* For an access that failed a quick test. Sets whether to make it. A bad one is skipped, so that
 * the job goes on to its next bug, unless it starts within its bounds and so can do little harm. */
void gpuwhy_judge(volatile struct question *question) {
    if (question->bounds.size == SIZE_OF_FREED)
        question->key |= KEY_OF_FREED;
    question->is_made = !((uint)question->address & (question->alignment - 1)) && room_after(question, 1) >= 0;
    ulong size = question->bounds.size;
    if (!question->is_made || (long)(size & size << (63 - DENIED_SHIFT - question->kind)) < 0 ||
        room_after(question, question->bytes) < 0)
        report(question);
}

/* The bounds of the buffer that a pointer is of. */
ulong2 gpuwhy_find(global const ulong *table_address, ulong pointer) {
    global const struct buffer_table *table = (global const struct buffer_table *)*table_address;
    uint low = 0;
#pragma nounroll
    for (uint high = (uint)table->count; low < high;) {
        uint middle = (low + high) / 2;
        if (table->rows[middle].reach_start <= pointer)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || pointer > table->rows[low - 1].reach_end)
        return (ulong2){0, SIZE_OF_NO_POINTER};
    return (ulong2){table->rows[low - 1].bounds.start, table->rows[low - 1].bounds.size};
}

// NOLINTEND(performance-no-int-to-ptr)
