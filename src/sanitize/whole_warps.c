/* Finds the warp calls that all 32 lanes are sure to make. Their checks could find nothing, and
 * take longer to compile than all else in a kernel of Triton's. */
#include "ptx/uniformity.h"
#include "sanitize/orders.h"
#include "sanitize/survey.h"

enum {
    WARP_LANES = 32
};

struct proof {
    struct flow *flow;
    struct uniformity uniformity;
    bool *apart; /* of each block: only some threads may run it */
};

/* Only these few kinds of value are sure to be the same for all threads if their inputs are. */
static bool is_doubted(const struct node *node) {
    switch (node->op) {
    case OP_CONSTANT:
    case OP_PARAMETER:
    case OP_PHI:
    case OP_PART:
    case OP_BRANCH:
    case OP_BRANCH_BY_INDEX:
        return false;
    case OP_SPECIAL:
        return node->special == SPECIAL_THREAD_INDEX;
    case OP_LOAD: {
        struct ordering ordering = ordering_of(node->statement);
        enum ptx_space space = node->statement->mnemonic->space;
        return ordering.is_atomic || ordering.is_volatile ||
               (space != SPACE_GLOBAL && space != SPACE_CONSTANT);
    }
    default:
        /* The rest of the pure ones include those that read the carry. */
        return !op_is_pure(node->op) || node->op == OP_PURE;
    }
}

static bool put_apart(void *apart, uint32_t block) {
    bool is_new = !((bool *)apart)[block];
    ((bool *)apart)[block] = true;
    return is_new;
}

static bool branch_varies(const struct proof *proof, const struct block *block) {
    return branch_of(block) != NONE && proof->uniformity.variance[branch_of(block)] & VARIES;
}

static bool is_whole(const struct proof *proof, const struct node *call) {
    const struct node *mask =
        call->input_count ? constant_at(proof->flow, call, call->input_count - 1) : NULL;
    return !proof->apart[call->block] && mask && (uint32_t)mask->number == UINT32_MAX;
}

/* Whether some lanes may end from here, or wait for the others. A failed assertion ends them all.
 */
static bool may_hold_lanes(const struct proof *proof, uint32_t index) {
    const struct flow *flow = proof->flow;
    const struct block *block = block_at(flow, index);
    bool is_apart = proof->apart[index];
    each_index (at, block->nodes) {
        const struct node *node = node_at(flow, at);
        if (op_is_warp_wide(node->op) ? !is_whole(proof, node) : is_apart && node->op == OP_BARRIER)
            return true;
        if (node->op == OP_CALL &&
            (!node->callee || (node->callee->has_body && !call_is_pure(flow, node))))
            return true;
    }
    each_index (at, block->out) {
        const struct edge *edge = edge_at(flow, at);
        if (edge->leaves && (is_apart || branch_varies(proof, block)) &&
            block_at(flow, edge->to)->traits_ahead & HAS_RETURN)
            return true;
    }
    return false;
}

/* The first place in the flow's order that can run with the block or after it. */
static uint32_t first_place_from(const struct flow *flow, const struct block *block) {
    uint32_t place = block->place;
    for (uint32_t loop = block->loop; loop != NONE; loop = block_at(flow, loop)->outer_loop)
        place = block_at(flow, loop)->place;
    return place;
}

void survey_whole_warps(struct flow *flow, struct function_plan *plans) {
    const uint32_t *size = flow->frames.items->function->required_block;
    if (!size[0] || size[0] * size[1] * size[2] % WARP_LANES || flow->is_irreducible)
        return;
    struct proof proof = {flow, find_uniformity(flow, is_doubted),
                          ARENA_ARRAY(&flow->arena, bool, flow->blocks.count)};
    struct control_visitor visitor = control_visitor(flow, put_apart, proof.apart);
    for (uint32_t place = 0; place < flow->order_count; place++) {
        const struct block *block = block_at(flow, flow->order[place]);
        /* Where the sides of a branch meet is not known if one waits and never returns. */
        if (block->traits & (HAS_BARRIER | HAS_WARP_CALL) && !(block->traits_ahead & HAS_RETURN))
            return;
        if (branch_varies(&proof, block))
            visit_controlled(flow, block, &visitor);
    }
    uint32_t end = 0;
    while (end < flow->order_count && !may_hold_lanes(&proof, flow->order[end]))
        end++;
    if (end < flow->order_count)
        end = first_place_from(flow, block_at(flow, flow->order[end]));
    /* A function's statements are shared by all its callers. */
    each_item (node, &flow->nodes) {
        const struct block *block = block_at(flow, node->block);
        if (op_is_warp_wide(node->op) && block->place < end && !block->frame)
            mark_node(flow, plans, node, MARK_WHOLE_WARP);
    }
}
