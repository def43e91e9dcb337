/* Tells a twin what each of its buffers needs. One that it does not write cannot race. */
#include "recorder/shadows.h"
#include "recorder/twins.h"

enum {
    /* For memory that the checker does not know, such as a kernel's heap */
    UNKNOWN_BYTES = 64 << 20
};

static void add_live_bytes(struct buffer *buffer, void *sum) {
    *(uint64_t *)sum += buffer->known.freed ? 0 : round_up(buffer->known.bytes, 1 << PAGE_SHIFT);
}

static uint64_t live_bytes(void) {
    static uint64_t version;
    static uint64_t sum;
    if (version != buffers_version) {
        sum = 0;
        buffers_each(add_live_bytes, &sum);
        version = buffers_version;
    }
    return sum;
}

/* A pointer outside every buffer may be a biased one, which leads into any. */
static unsigned needs_of_all(const struct rewritten_kernel *kernel, struct buffer *const *buffers) {
    unsigned needs = kernel->needs;
    for (size_t i = 0; i < kernel->slot_count; i++)
        needs |= !buffers[i] && kernel->slots[i].is_address ? kernel->slots[i].needs : 0;
    return needs;
}

static uint64_t note_for(const struct rewritten_kernel *kernel, struct buffer *const *buffers,
                         unsigned needs, struct buffer *buffer, struct checked_context *context) {
    /* The kernel may also reach a variable by its name, and registered memory by its other parts.
     */
    if (buffer->kind == BUFFER_VARIABLE || buffer->kind == BUFFER_REGISTERED)
        needs |= READS_ANYWHERE | WRITES_ANYWHERE;
    for (size_t i = 0; i < kernel->slot_count; i++)
        needs |= buffers[i] == buffer ? kernel->slots[i].needs : 0;
    uint64_t map = written_note(buffer, context);
    return !(needs & WRITES_ANYWHERE) || !(thread_tools() & TOOL_RACES)
               ? map | NOTE_QUIET
               : map | NOTE_KNOWN | (needs & READS_ANYWHERE ? 0 : NOTE_UNREAD);
}

/* A launch in a graph keeps its cell for good, so those take turns apart from the others. */
static uint32_t next_number(bool numbers_itself, bool in_graph) {
    static uint32_t counts[2];
    uint32_t count = counts[in_graph]++;
    return numbers_itself ? count % (LAUNCH_CELLS / 2) * 2 + in_graph : count | NUMBERED_BY_HOST;
}

bool launch_notes_add(struct twin_launch *launch, const struct checked_kernel *checked,
                      struct buffer *const *buffers, struct checked_context *context) {
    const struct rewritten_kernel *kernel = checked->rewritten;
    unsigned needs = needs_of_all(kernel, buffers);
    uint64_t written =
        kernel->variable_bytes + (needs & WRITES_ANYWHERE ? live_bytes() + UNKNOWN_BYTES : 0);
    for (size_t i = 0; !(needs & WRITES_ANYWHERE) && i < kernel->slot_count; i++)
        if (buffers[i] && kernel->slots[i].needs & WRITES_ANYWHERE)
            add_live_bytes(buffers[i], &written);
    enum trouble gap = kernel->gap                                ? kernel->gap
                       : shadows_prepare(context, needs, written) ? TROUBLE_NONE
                                                                  : GAP_NO_ROOM;
    launch->record->gaps |= gap                           ? 1U << gap
                            : needs & HAS_UNSEEN_ACCESSES ? 1U << GAP_UNSEEN_ACCESSES
                                                          : 0;
    if (gap)
        return false;
    for (size_t i = 0; i < kernel->slot_count; i++) {
        if (!buffers[i])
            continue;
        /* What fails the quick test of its bounds is not marked. */
        if (launch->checks.slots[i].bounds.size & SIZE_IS_RESTRICTED)
            written_unseen(buffers[i]);
        written_count_use(buffers[i]);
        launch->checks.slots[i].note = note_for(kernel, buffers, needs, buffers[i], context);
        if (kernel->slots[i].is_read || needs & READS_UNTRACED)
            launch->record->gaps |= written_gaps(buffers[i]);
    }
    bool numbers_itself = launch->request.in_graph || needs & NEEDS_OWN_NUMBER;
    uint32_t flags = thread_tools() << TOOLS_SHIFT | (numbers_itself ? NUMBERS_ITSELF : 0) |
                     checked->number << KERNEL_SHIFT;
    launch->checks.launch =
        (uint64_t)flags << 32 | next_number(numbers_itself, launch->request.in_graph);
    return true;
}
