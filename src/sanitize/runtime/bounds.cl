/* The memory checker's functions. */

// NOLINTBEGIN(performance-no-int-to-ptr)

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
        tell(question, false);
}

/* The bounds and the note of the buffer that a pointer is of. */
ulong4 gpuwhy_find(global const ulong *table_address, ulong pointer) {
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
        return (ulong4){0, SIZE_OF_NO_POINTER, 0, 0};
    return (ulong4){table->rows[low - 1].bounds.start, table->rows[low - 1].bounds.size,
                    table->rows[low - 1].note, 0};
}

// NOLINTEND(performance-no-int-to-ptr)
