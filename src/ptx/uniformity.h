/* Which values can differ between the threads of a block, and why. */
#pragma once

#include "ptx/flow.h"

enum variance {
    BY_THREAD = 1,  /* it depends on the thread's index */
    BY_DATA = 2,    /* each thread read its own */
    BY_UNKNOWN = 4, /* it comes from something that cannot be followed */
    VARIES = BY_THREAD | BY_DATA | BY_UNKNOWN,
    POINTS_TO_LOCAL = 8,
    POINTS_TO_SHARED = 16
};

struct uniformity {
    uint8_t *variance; /* of each node */
    uint32_t *reason;  /* the input or branch that makes a node vary, or NONE at the source */
};

/* It takes a few rare values for uniform that are not. So a proof passes `is_doubted`, and the
 * nodes that this names vary BY_UNKNOWN; others pass null. The result lives in the flow's arena. */
struct uniformity find_uniformity(struct flow *flow, bool (*is_doubted)(const struct node *));

/* Whether some threads take each side of the block's branch and go on. */
bool branch_keeps_both_sides(const struct flow *flow, const struct block *block);

/* `visit` gives false for a block that it has already seen. */
struct control_visitor {
    bool (*visit)(void *context, uint32_t block);
    void *context;
    uint32_t *stack;
    uint32_t *seen_until; /* the post-dominator up to which the blocks after each have been seen */
};

struct control_visitor control_visitor(struct flow *flow,
                                       bool (*visit)(void *context, uint32_t block), void *context);
/* Visits each block that runs only if the branch goes its way, and then those that these decide on.
 */
void visit_controlled(const struct flow *flow, const struct block *branch,
                      const struct control_visitor *visitor);
/* Whether a load or store reaches the thread's own memory. */
bool accesses_local(const struct flow *flow, const struct uniformity *uniformity,
                    const struct node *node);
