/* The functions that checked kernels call. Every rewritten module gets a copy. The build puts
 * layout.h before this file. */


// NOLINTBEGIN(performance-no-int-to-ptr)

#ifndef SPECIAL
#define SPECIAL(name) ((uint)__nvvm_read_ptx_sreg_##name())
#endif

static void describe(volatile global struct violation *violation, ulong address, ulong bytes,
                     ulong start, ulong size) {
    violation->address = address;
    violation->bytes = bytes;
    violation->bounds.start = start;
    violation->bounds.size = size;
    violation->block[0] = SPECIAL(ctaid_x);
    violation->block[1] = SPECIAL(ctaid_y);
    violation->block[2] = SPECIAL(ctaid_z);
    violation->thread[0] = SPECIAL(tid_x);
    violation->thread[1] = SPECIAL(tid_y);
    violation->thread[2] = SPECIAL(tid_z);
}

static void report(global struct tally *tally, ulong key, ulong address, uint bytes, ulong start,
                   ulong size) {
    key |= size == SIZE_OF_FREED ? KEY_OF_FREED : 0;
    uint row = ((uint)key + (uint)(key >> 32) * 97) % MOST_VIOLATIONS;
    ulong found;
#pragma nounroll
    for (uint tried = 0;; row = row + 1 == MOST_VIOLATIONS ? 0 : row + 1) {
        found = ((volatile global ulong *)tally->keys)[row];
        if (!found)
            found = __sync_val_compare_and_swap(&tally->keys[row], 0, key);
        if (!found || found == key)
            break;
        if (++tried == MOST_VIOLATIONS) {
            ((volatile global struct violation_page *)tally->page)->overflowed = 1;
            return;
        }
    }
    volatile global struct violation_page *page = (global struct violation_page *)tally->page;
    if (!found) {
        describe(&page->violations[row], address, bytes, start, size);
        page->violations[row].order = __sync_fetch_and_add(&tally->violation_count, 1);
        __nvvm_membar_sys();
        page->violations[row].key = key;
        __nvvm_membar_sys();
        page->has_news = 1;
    }
    /* The host reads the exact count later. This one is for a process that dies first. */
    ulong count = __sync_fetch_and_add(&tally->counts[row], 1) + 1;
    if (!(count & (count - 1))) {
        page->violations[row].count = count;
        __nvvm_membar_sys();
    }
}

/* For an access that failed a quick test. `form` is its alignment times 4, plus its kind. Gives
 * whether to make it. A bad one is skipped, so that the job goes on to its next bug, unless it starts
 * within its bounds: a word-wide atomic on an array's last byte relies on that. */
uint gpuwhy_judge(global struct tally *tally, ulong key, ulong address, uint bytes, uint form,
                  ulong start, ulong size) {
    ulong offset = address - start;
    uint starts_well = offset < PLAIN_SIZE(size) && !((uint)address & (form / 4 - 1));
    uint is_denied = size & SIZE_IS_RESTRICTED && size >> (DENIED_SHIFT + form % 4) & 1;
    if (!starts_well || is_denied || offset + bytes > PLAIN_SIZE(size))
        report(tally, key, address, bytes, start, size);
    return starts_well;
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
