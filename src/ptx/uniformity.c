#include "ptx/uniformity.h"

#include "ptx/flow_steps.h"

struct spreading {
    struct flow *flow;
    struct uniformity result;
    ARRAY(uint32_t) changed;
    uint8_t *control; /* the variance of the branches that each block is under */
    uint32_t branch;  /* whose blocks are being visited */
};

bool branch_keeps_both_sides(const struct flow *flow, const struct block *block) {
    return range_size(block->out) > 1 && !edge_at(flow, block->out.first)->leaves &&
           !edge_at(flow, block->out.first + 1)->leaves;
}

struct control_visitor
control_visitor(struct flow *flow, bool (*visit)(void *context, uint32_t block), void *context) {
    return (struct control_visitor){visit, context,
                                    ARENA_ARRAY(&flow->arena, uint32_t, flow->blocks.count),
                                    ARENA_ARRAY(&flow->arena, uint32_t, flow->blocks.count)};
}

static bool stands_below(const struct flow *flow, uint32_t block, uint32_t end) {
    return block != NONE && block != end &&
           (end == NONE || post_dominates(block_at(flow, end), block_at(flow, block)));
}

void visit_controlled(const struct flow *flow, const struct block *branch,
                      const struct control_visitor *visitor) {
    for (uint32_t depth = 0; branch;
         branch = depth ? block_at(flow, visitor->stack[--depth]) : NULL) {
        uint32_t end = branch->post_dominator;
        each_index (edge, branch->out) {
            for (uint32_t at = edge_at(flow, edge)->to, next; at != NONE && at != end; at = next) {
                bool is_new = visitor->visit(visitor->context, at);
                next = is_new ? block_at(flow, at)->post_dominator : visitor->seen_until[at];
                if (is_new && range_size(block_at(flow, at)->out) > 1)
                    visitor->stack[depth++] = at;
                if (!is_new && (next == at || !stands_below(flow, next, end)))
                    break;
                visitor->seen_until[at] = end;
            }
        }
    }
}

bool accesses_local(const struct flow *flow, const struct uniformity *uniformity,
                    const struct node *node) {
    enum ptx_space space = node->statement->mnemonic->space;
    return space == SPACE_LOCAL ||
           (!space && (uniformity->variance[input_of(flow, node, 0)] & POINTS_TO_LOCAL));
}

static void raise_to(struct spreading *spreading, uint32_t node, unsigned variance,
                     uint32_t reason) {
    uint8_t *own = &spreading->result.variance[node];
    if (!(variance & ~*own))
        return;
    /* A reason that is known tells more than one that is not. */
    if (!(*own & (BY_THREAD | BY_DATA)) && (variance & VARIES & ~*own))
        spreading->result.reason[node] = reason;
    *own |= variance;
    *array_push(&spreading->changed) = node;
}

static unsigned special_variance(const struct flow *flow, const struct node *node) {
    const uint32_t *block = flow->frames.items->function->required_block;
    switch (node->special) {
    case SPECIAL_THREAD_INDEX:
        return block[node->number] == 1 ? 0 : BY_THREAD;
    case SPECIAL_LANE:
    case SPECIAL_WARP:
    case SPECIAL_LANES_EQUAL ... SPECIAL_LANES_FROM:
        return BY_THREAD;
    default:
        return node->special == SPECIAL_CLOCK ? BY_UNKNOWN : 0;
    }
}

static unsigned own_variance(const struct flow *flow, const struct node *node) {
    switch (node->op) {
    case OP_SPECIAL:
        return special_variance(flow, node);
    case OP_ADDRESS_OF:
        return node->variable->space == SPACE_LOCAL    ? POINTS_TO_LOCAL
               : node->variable->space == SPACE_SHARED ? POINTS_TO_SHARED
                                                       : 0;
    case OP_CONVERT_ADDRESS:
        return node->statement->mnemonic->space == SPACE_SHARED ? POINTS_TO_SHARED : 0;
    case OP_ELECT:
        return BY_THREAD;
    case OP_ATOMIC:
    case OP_MATRIX:
        return BY_DATA;
    case OP_CALL:
        return call_is_pure(flow, node) ? 0 : BY_UNKNOWN;
    case OP_UNDEFINED:
    case OP_UNKNOWN:
    case OP_HANDSHAKE:
    case OP_ACTIVE_MASK:
        /* A register that nothing wrote may as well hold the same for all. */
        return node == flow->nodes.items ? 0 : BY_UNKNOWN;
    default:
        return 0;
    }
}

/* What `user` gets from an input of that variance. */
static unsigned passed_on(const struct flow *flow, const struct node *user, uint32_t input,
                          unsigned variance) {
    if (user->op == OP_BARRIER || (user->op == OP_SHUFFLE && input_of(flow, user, 0) != input))
        return 0;
    if (user->op == OP_LOAD || user->op == OP_FETCH)
        return (variance & VARIES) | (variance & BY_THREAD ? BY_DATA : 0);
    return op_is_pure(user->op) || user->op == OP_PHI ? variance : variance & VARIES;
}

/* What only some threads compute differs from what the others hold in its place. */
static bool put_under_branch(void *context, uint32_t index) {
    struct spreading *spreading = context;
    unsigned variance = spreading->result.variance[spreading->branch] & VARIES;
    if (!(variance & ~spreading->control[index]))
        return false;
    spreading->control[index] |= variance;
    const struct block *block = block_at(spreading->flow, index);
    each_index (node, block->phis)
        raise_to(spreading, node, variance, spreading->branch);
    /* The block's own branch is left to its condition, and its blocks are visited anyway. */
    each_index (node, block->nodes)
        if (node != branch_of(block))
            raise_to(spreading, node, variance, spreading->branch);
    return true;
}

static bool writes_local(const struct flow *flow, const struct uniformity *uniformity,
                         const struct node *node) {
    bool found = node->op == OP_STORE && accesses_local(flow, uniformity, node);
    for (uint32_t i = 0; node->op == OP_CALL && i < node->input_count; i++)
        found |= uniformity->variance[input_of(flow, node, i)] & POINTS_TO_LOCAL;
    return found;
}

/* Local memory is taken as one value. */
static void spread_through_local(struct spreading *spreading) {
    const struct flow *flow = spreading->flow;
    bool varies = false;
    each_item (node, &flow->nodes)
        varies |= (spreading->result.variance[node - flow->nodes.items] & VARIES) &&
                  writes_local(flow, &spreading->result, node);
    for (uint32_t i = 0; varies && i < flow->nodes.count; i++)
        if (node_at(flow, i)->op == OP_LOAD &&
            accesses_local(flow, &spreading->result, node_at(flow, i)))
            raise_to(spreading, i, BY_UNKNOWN, NONE);
}

static void spread(struct spreading *spreading, const struct arc *uses, struct adjacency users,
                   const struct control_visitor *visitor) {
    const struct flow *flow = spreading->flow;
    for (size_t next = 0; next < spreading->changed.count; next++) {
        uint32_t index = spreading->changed.items[next];
        for (uint32_t i = users.starts[index]; i < users.starts[index + 1]; i++) {
            uint32_t user = uses[users.arcs[i]].to;
            raise_to(spreading, user,
                     passed_on(flow, node_at(flow, user), index, spreading->result.variance[index]),
                     index);
        }
        const struct block *block = block_at(flow, node_at(flow, index)->block);
        spreading->branch = index;
        if (branch_of(block) == index && branch_keeps_both_sides(flow, block))
            visit_controlled(flow, block, visitor);
    }
    spreading->changed.count = 0;
}

struct uniformity find_uniformity(struct flow *flow, bool (*is_doubted)(const struct node *)) {
    struct arena *arena = &flow->arena;
    uint32_t count = (uint32_t)flow->nodes.count;
    struct spreading spreading = {
        .flow = flow,
        .result = {ARENA_ARRAY(arena, uint8_t, count), ARENA_ARRAY(arena, uint32_t, count)},
        .control = ARENA_ARRAY(arena, uint8_t, flow->blocks.count)};
    struct arc *uses = arena_take(arena, flow->inputs.count * sizeof *uses);
    uint32_t use_count = 0;
    for (uint32_t i = 0; i < count; i++) {
        const struct node *node = node_at(flow, i);
        if (block_at(flow, node->block)->place == NONE)
            continue;
        raise_to(&spreading, i,
                 own_variance(flow, node) | (is_doubted && is_doubted(node) ? BY_UNKNOWN : 0),
                 NONE);
        for (uint32_t k = 0; k < node->input_count; k++)
            uses[use_count++] = (struct arc){input_of(flow, node, k), i};
    }
    struct adjacency users = adjacency_of(arena, uses, use_count, count, false);
    struct control_visitor visitor = control_visitor(flow, put_under_branch, &spreading);
    spread(&spreading, uses, users, &visitor);
    spread_through_local(&spreading);
    spread(&spreading, uses, users, &visitor);
    free(spreading.changed.items);
    return spreading.result;
}
