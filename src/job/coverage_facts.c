/* How much of one process the memory checker covered. */
#include "job/checking.h"
#include "sanitize/rewrite.h"

enum {
    MOST_NAMED = 20
};

/* The recorder does not know NVIDIA's libraries, which nobody can build again. */
static uint64_t launches_with(const struct ring_checked_kernel *kernel, enum coverage coverage,
                              const char *binary) {
    uint64_t without_ptx = kernel->launches[COVERAGE_NO_PTX] &&
                                   (coverage == COVERAGE_VENDOR || coverage == COVERAGE_NO_PTX) &&
                                   binary && is_left_as_it_is(binary)
                               ? kernel->launches[COVERAGE_NO_PTX]
                               : 0;
    return coverage == COVERAGE_VENDOR   ? kernel->launches[coverage] + without_ptx
           : coverage == COVERAGE_NO_PTX ? kernel->launches[coverage] - without_ptx
                                         : kernel->launches[coverage];
}

void count_kernel(struct fact *fact, const struct ring *ring, uint32_t number) {
    fact_add_to(fact, F_KERNEL_COUNT, 1);
    AUTO_FREE char *name =
        fact_text_at(fact, F_KERNELS, MOST_NAMED - 1) ? NULL : checked_kernel_name(ring, number);
    if (name && !fact_lists(fact, F_KERNELS, name))
        fact_append_text(fact, F_KERNELS, name);
}

static void add_level(const struct process *process, enum coverage coverage, struct facts *facts) {
    const struct ring *ring = process->ring;
    struct fact *fact = NULL;
    for (uint32_t i = 0; i <= ring->checks.kernel_count && i < RING_CHECKED_KERNELS; i++) {
        const struct ring_checked_kernel *kernel = checked_kernel_at(ring, i);
        if (!kernel->launches[coverage] && coverage != COVERAGE_VENDOR)
            continue;
        AUTO_FREE char *binary = stored_text(ring, kernel->binary);
        uint64_t launches = launches_with(kernel, coverage, binary);
        if (!launches)
            continue;
        fact = fact ? fact : process_fact(process, FACT_COVERAGE, facts);
        fact_set_text(fact, F_COVERAGE, know_coverage(coverage)->name);
        count_kernel(fact, ring, i);
        fact_add_to(fact, F_LAUNCHES, (int64_t)(launches & INT64_MAX >> 16));

        if (binary && *binary && !fact_lists(fact, F_LIBRARIES, binary) &&
            !fact_text_at(fact, F_LIBRARIES, MOST_NAMED - 1))
            fact_append_text(fact, F_LIBRARIES, binary);
    }
}

void add_coverage(const struct process *process, struct facts *facts) {
    const struct ring_checks *checks = &process->ring->checks;
    struct fact *fact = process_fact(process, FACT_GUARDING, facts);
    if (checks->has_graph_nodes)
        fact_set_flag(fact, F_WITH_GRAPHS, true);
    fact_set_integer(fact, F_GUARDED, (int64_t)checks->guarded);
    fact_set_integer(fact, F_PADDED, (int64_t)checks->padded);
    fact_set_integer(fact, F_UNGUARDED, (int64_t)checks->unguarded);
    fact_set_integer(fact, F_REUSED, (int64_t)checks->reused);
    for (enum coverage coverage = 0; coverage < COVERAGE_COUNT; coverage++)
        add_level(process, coverage, facts);
    if (checks->torch_cache == CACHE_KEPT)
        facts_add_look(
            facts, TOPIC_TENSORS,
            "PyTorch's cache could not be turned off; set PYTORCH_NO_CUDA_MEMORY_CACHING=1");
    if (checks->torch_cache == CACHE_ON_AGAIN)
        facts_add_look(facts, TOPIC_TENSORS,
                       "from its first graph or memory pool on, PyTorch needed its cache again");
    if (checks->shared_tensors)
        facts_add_look(facts, TOPIC_TENSORS,
                       "those that were shared between processes had to move into PyTorch's cache");
    if (checks->table_was_cut)
        facts_add_look(facts, TOPIC_LOADED_POINTERS, "the GPU's table did not hold every buffer");
}
