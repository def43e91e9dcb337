/* A block's threads are all between the same two barriers. So a read of shared memory can only race
 * with a write that is joined to it by code with no barrier, and the reads of most tiled loops need
 * no records. */
#include "sanitize/survey.h"

/* A part of a block of the graph, up to a barrier. */
struct segment {
    uint32_t parent;
    uint64_t written; /* of a root: variables, by a bit each */
};

struct read {
    const struct node *node;
    uint32_t segment;
    uint64_t variables;
};

struct intervals {
    ARRAY(struct segment) segments;
    ARRAY(struct read) reads;
};

static struct segment *root_of(struct intervals *intervals, uint32_t index) {
    struct segment *segments = intervals->segments.items;
    while (segments[index].parent != index)
        index = segments[index].parent = segments[segments[index].parent].parent;
    return &segments[index];
}

static uint32_t add_segment(struct intervals *intervals) {
    uint32_t index = (uint32_t)intervals->segments.count;
    *array_push(&intervals->segments) = (struct segment){index, 0};
    return index;
}

/* All dynamic arrays are one. */
static uint64_t variables_reached(struct function_plan *plan, const struct access *access) {
    if (!plan->is_copied)
        return UINT64_MAX;
    enum ptx_space space = space_reached(&plan->origins, access);
    const struct ptx_variable *variable =
        origin_variable(&plan->origins, origin_of(&plan->origins, access->address));
    return space != SPACE_SHARED && space != SPACE_GENERIC ? 0
           : !variable                                     ? UINT64_MAX
           : variable->size                                ? 2ULL << variable->number % 63
                                                           : 1;
}

static void note_accesses(const struct flow *flow, struct function_plan *plans,
                          const struct node *node, uint32_t segment, struct intervals *intervals) {
    struct accesses accesses = accesses_at(node);
    if (node->op == OP_CALL && !call_is_pure(flow, node) &&
        (!node->callee || node->callee->has_body))
        root_of(intervals, segment)->written = UINT64_MAX;
    for (size_t i = 0; i < accesses.count; i++) {
        uint64_t variables = variables_reached(plan_at(flow, plans, node), &accesses.items[i]);
        if (accesses.items[i].kind != ACCESS_READ)
            root_of(intervals, segment)->written |= variables;
        else if (accesses.items[i].space == SPACE_SHARED && !block_at(flow, node->block)->frame)
            *array_push(&intervals->reads) = (struct read){node, segment, variables};
    }
}

void survey_intervals(struct flow *flow, struct function_plan *plans) {
    struct intervals intervals = {0};
    do
        add_segment(&intervals);
    while (intervals.segments.count < flow->blocks.count);
    for (uint32_t place = 0; place < flow->order_count; place++) {
        uint32_t segment = flow->order[place];
        const struct block *block = block_at(flow, segment);
        each_index (i, block->nodes) {
            const struct node *node = node_at(flow, i);
            if (node->op == OP_BARRIER && instruction_traits(node->statement) & HAS_BARRIER)
                segment = add_segment(&intervals);
            note_accesses(flow, plans, node, segment, &intervals);
        }
        each_index (i, block->out) {
            struct segment *joined = root_of(&intervals, edge_at(flow, i)->to);
            struct segment *own = root_of(&intervals, segment);
            own->written |= joined->written;
            joined->parent = own->parent;
        }
    }
    each_item (read, &intervals.reads)
        if (!(root_of(&intervals, read->segment)->written & read->variables))
            mark_node(flow, plans, read->node, MARK_CANNOT_RACE);
    free(intervals.segments.items);
    free(intervals.reads.items);
}
