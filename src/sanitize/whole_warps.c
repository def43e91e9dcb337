/* Finds the warp calls that all 32 lanes are sure to make. Their checks could find nothing, and
 * take longer to compile than all else in a kernel of Triton's. */
#include "sanitize/survey.h"

enum {
    WARP_LANES = 32
};

static bool put_apart(void *apart, uint32_t block) {
    bool is_new = !((bool *)apart)[block];
    ((bool *)apart)[block] = true;
    return is_new;
}

/* A failed assertion ends all lanes, and so does not count. */
static bool has_early_return(const struct flow *flow, const struct block *block) {
    each_index (edge, block->out)
        if (edge_at(flow, edge)->leaves &&
            block_at(flow, edge_at(flow, edge)->to)->traits_ahead & HAS_RETURN)
            return true;
    return false;
}

static bool waits_for_others(const struct flow *flow, const struct block *block) {
    each_index (node, block->nodes)
        if (node_at(flow, node)->op == OP_BARRIER)
            return true;
    return block->traits & (HAS_BARRIER | HAS_WARP_CALL);
}

/* The first place in the flow's order that can run after the block. */
static uint32_t first_place_after(const struct flow *flow, const struct block *block) {
    uint32_t place = block->place + 1;
    for (uint32_t loop = block->loop; loop != NONE; loop = block_at(flow, loop)->outer_loop)
        place = block_at(flow, loop)->place;
    return place;
}

static bool branch_varies(const struct block *block, const struct uniformity *uniformity) {
    return branch_of(block) != NONE && uniformity->variance[branch_of(block)] & VARIES;
}

static bool names_every_lane(const struct flow *flow, const struct node *call) {
    const struct node *mask = constant_at(flow, call, call->input_count - 1);
    return mask && (uint32_t)mask->number == UINT32_MAX;
}

void survey_whole_warps(struct flow *flow, struct function_plan *plans,
                        const struct uniformity *uniformity) {
    const uint32_t *size = flow->frames.items->function->required_block;
    if (!size[0] || size[0] * size[1] * size[2] % WARP_LANES || flow->is_irreducible)
        return;
    bool *apart = ARENA_ARRAY(&flow->arena, bool, flow->blocks.count);
    struct control_visitor visitor = control_visitor(flow, put_apart, apart);
    for (uint32_t place = 0; place < flow->order_count; place++) {
        const struct block *block = block_at(flow, flow->order[place]);
        if (branch_varies(block, uniformity))
            visit_controlled(flow, block, &visitor);
    }
    /* From here on, some lanes may have ended, or be waiting for the others elsewhere. */
    uint32_t end = flow->order_count;
    for (uint32_t place = 0; place < flow->order_count; place++) {
        const struct block *block = block_at(flow, flow->order[place]);
        bool is_apart = apart[flow->order[place]];
        bool holds_lanes =
            (is_apart && waits_for_others(flow, block)) ||
            ((is_apart || branch_varies(block, uniformity)) && has_early_return(flow, block));
        if (holds_lanes && first_place_after(flow, block) < end)
            end = first_place_after(flow, block);
    }
    /* A function's statements are shared by all its callers. */
    each_item (node, &flow->nodes) {
        const struct block *block = block_at(flow, node->block);
        if (op_is_warp_wide(node->op) && block->place < end && !block->frame &&
            !apart[node->block] && node->input_count && names_every_lane(flow, node))
            mark_node(flow, plans, node, MARK_WHOLE_WARP);
    }
}
