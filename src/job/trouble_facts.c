/* What the checks of threads found in one process, and what they had to leave out. */
#include "job/checking.h"

void add_sanitizing(const struct check_options *options, struct facts *facts) {
    struct fact *fact = facts_add(facts, FACT_SANITIZING);
    for (unsigned i = 0; i < THREAD_TOOL_COUNT; i++)
        if (options->thread_tools >> i & 1)
            fact_append_text(fact, F_TOOLS, tool_name(i));
}

static void add_gap(const struct process *process, uint32_t kernel, enum trouble gap,
                    struct facts *facts) {
    struct trouble_row row = know_trouble(gap);
    if (!(row.tools & process->checking->thread_tools))
        return;
    struct fact *fact = facts_with_text(facts, FACT_GAP, F_TROUBLE, row.name);
    fact = fact ? fact : process_fact(process, FACT_GAP, facts);
    fact_set_text(fact, F_TROUBLE, row.name);
    count_kernel(fact, process->ring, kernel);
}

void add_known_gaps(const struct process *process, struct facts *facts) {
    for (uint32_t i = 0; i <= process->ring->checks.kernel_count && i < RING_CHECKED_KERNELS; i++)
        for (uint32_t gaps = checked_kernel_at(process->ring, i)->gaps; gaps; gaps &= gaps - 1)
            add_gap(process, i, (enum trouble)__builtin_ctz(gaps), facts);
}

static void set_place(struct fact *fact, enum field field, uint64_t number,
                      const uint32_t size[2]) {
    if (number != NO_THREAD && size[0] && size[1])
        fact_set_triple(fact, field,
                        (uint32_t[]){(uint32_t)(number % size[0]),
                                     (uint32_t)(number / size[0] % size[1]),
                                     (uint32_t)(number / size[0] / size[1])});
}

static void add_other_side(const struct ring *ring, const struct violation *violation,
                           bool has_site, struct facts *found) {
    uint32_t kernel = KERNEL_IN_KEY(violation->key);
    uint32_t site = has_site ? nearest_site(ring, kernel, (uint32_t)violation->key,
                                            (uint32_t)(violation->key >> OTHER_SITE_SHIFT))
                             : 0;
    struct fact *other = add_site(ring, kernel, site, FACT_OTHER_SIDE, found);
    set_place(other, F_BLOCK, violation->bounds.start, violation->grid_size);
    set_place(other, F_THREAD, violation->bounds.size, violation->block_size);
}

static void describe_memory(const struct process *process, const struct violation *violation,
                            const struct ring_known_buffer *buffer, struct facts *found) {
    struct fact *fact = found->first;
    fact_set_text(fact, F_SPACE, violation->bytes & DETAIL_SHARED ? "shared" : "global");
    fact_set_integer(fact, F_BYTES, (int64_t)(violation->bytes % DETAIL_SHARED));
    fact_set_integer(fact, F_ADDRESS, (int64_t)violation->address);
    if (violation->bytes & DETAIL_SHARED || !buffer->address)
        return;
    fact_set_integer(fact, F_BUFFER_OFFSET, (int64_t)(violation->address - buffer->address));
    fact_set_integer(fact, F_BUFFER_BYTES, (int64_t)buffer->bytes);
    if (!fact_has(fact, F_VARIABLE))
        add_known_buffer(process, buffer, found);
}

void add_trouble(const struct process *process, const struct ring_violations *violations,
                 size_t index, double time, struct facts *facts) {
    const struct violation *violation = &violations->page.violations[index];
    enum trouble trouble = TROUBLE_IN_KEY(violation->key);
    struct trouble_row row = know_trouble(trouble);
    if (!row.check) {
        add_gap(process, KERNEL_IN_KEY(violation->key), trouble, facts);
        return;
    }
    AUTO_FACTS found = {0};
    struct fact *fact = add_violation_site(process, violations, index, time, &found);
    fact_set_text(fact, F_TROUBLE, row.name);
    if (row.tools != TOOL_SYNC)
        describe_memory(process, violation, &violations->notes[index].buffer, &found);
    if (row.cause == CAUSE_UNINITIALIZED_READ && violation->bytes & DETAIL_SHARED &&
        fact_flag(fact, F_IN_CUB))
        fact_set_text(fact, F_TROUBLE, know_trouble(TROUBLE_READ_AHEAD).name);
    if (row.cause == CAUSE_DIVERGENT_BARRIER)
        fact_set_integer(fact, F_BARRIERS, (int64_t)violation->address);
    if (row.cause == CAUSE_WARP_MASK)
        fact_set_integer(fact, F_WRONG_LANES, (int64_t)violation->bytes);
    if (row.cause == CAUSE_WARP_MASK && trouble != TROUBLE_READS_ABSENT_LANE)
        fact_set_integer(fact, F_MASK, (int64_t)violation->address);
    if (row.cause == CAUSE_RACE || row.cause == CAUSE_DIVERGENT_BARRIER ||
        trouble == TROUBLE_READS_ABSENT_LANE)
        add_other_side(process->ring, violation, trouble != TROUBLE_BARRIER_SKIPPED, &found);
    keep_unless_suppressed(process, &found, row.check, facts);
}
