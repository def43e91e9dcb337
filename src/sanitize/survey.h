/* What a kernel's flow graph says of its statements, for the checks of threads. */
#pragma once

#include "ptx/flow.h"
#include "sanitize/copy.h"

enum mark {
    MARK_CANNOT_RACE = 1,
    MARK_FLAG = 1 << 1, /* a volatile access that stands in for an atomic one */
    MARK_TAKES_LOCK = 1 << 2,
    MARK_REPEATS = 1 << 3, /* at one address, in every turn of a loop */
    /* What becomes of the value that it reads */
    MARK_SURVEYED = 1 << 4,
    MARK_USED = 1 << 5,
    MARK_MAY_BE_DROPPED = 1 << 6,
    MARK_ALL_COMPUTED_WITH = 1 << 7,
    /* Of a guard. Threads for which it holds are leaving. The next two bits are for the others. */
    MARK_LEAVES_BARRIERS = 1 << 8,
    MARK_LEAVES_WARP = 1 << 9,
    OTHER_SIDE_SHIFT = 2,
    MARK_WHOLE_WARP = 1 << 12 /* of a warp call that names all 32 lanes, which all come */
};

/* Marks the statements of the flow's kernel, and of what it calls. */
void survey_kernel(struct flow *flow, struct function_plan *plans);

/* For the files of the survey */

static inline struct function_plan *plan_at(const struct flow *flow, struct function_plan *plans,
                                            const struct node *node) {
    return &plans[flow->frames.items[block_at(flow, node->block)->frame].function->number];
}

void mark_node(const struct flow *flow, struct function_plan *plans, const struct node *node,
               unsigned marks);
/* Nothing for a node that is only an operand of its statement. */
struct accesses accesses_at(const struct node *node);
/* An input of the node, or null unless that is a constant. */
const struct node *constant_at(const struct flow *flow, const struct node *node, uint32_t which);

/* whole_warps.c */
void survey_whole_warps(struct flow *flow, struct function_plan *plans);

/* intervals.c: marks the reads of shared memory that no write shares a stretch between barriers
 * with. */
void survey_intervals(struct flow *flow, struct function_plan *plans);
