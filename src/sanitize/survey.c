#include "sanitize/survey.h"

#include "ptx/uniformity.h"

enum use {
    USE_ANY = 1,
    USE_FIRM = 2, /* other than as what a choice may drop */
    USE_COMPUTED = 4,
    USE_COMPARED = 8,
    USE_LACKS_PART = 16, /* nothing computes with one of its further results */
    /* Compilers move a read at a fixed address out of its branch, with what is computed from it,
     * and leave a choice to drop the result. These uses lie behind no such choice, and behind none
     * that differs between threads. */
    USE_ALWAYS = 32,
    USE_BY_ALL = 64
};

enum memory {
    IN_SHARED_MEMORY = 1,
    IN_GLOBAL_MEMORY = 2
};

struct survey {
    struct flow *flow;
    struct function_plan *plans;
    uint8_t *uses; /* of each node */
    struct uniformity uniformity;
    bool *loop_stores;         /* of each header */
    struct number_map swaps;   /* addresses of a compare-and-swap */
    struct number_map updates; /* the last atomic at each address that a test may spare */
    struct number_map polled;  /* origins in the kernel itself */
    unsigned polled_memories;  /* where anything is tested */
    unsigned awaited_memories; /* where a loop does nothing but test something volatile */
};

#define each_node(node, flow)                                                                      \
    each_item (node, &(flow)->nodes)                                                               \
        if (block_at(flow, (node)->block)->place != NONE)

void mark_node(const struct flow *flow, struct function_plan *plans, const struct node *node,
               unsigned marks) {
    struct function_plan *plan = plan_at(flow, plans, node);
    if (plan->marks)
        plan->marks[node->statement - plan->origins.function->statements.items] |= (uint16_t)marks;
}

struct accesses accesses_at(const struct node *node) {
    bool is_own = node->op != OP_PHI && node->statement &&
                  node->statement->kind == STATEMENT_INSTRUCTION &&
                  (node->op == OP_UNKNOWN || node->op == node->statement->mnemonic->op);
    return is_own ? accesses_of(node->statement) : (struct accesses){0};
}

static unsigned use_of_input(const struct node *user, unsigned uses, uint32_t which) {
    const unsigned computed = USE_ANY | USE_FIRM | USE_COMPUTED;
    uses &= computed | USE_COMPARED;
    if (user->op == OP_MOVE || user->op == OP_PHI)
        return uses;
    if (user->op == OP_PART)
        return uses & ~(unsigned)USE_COMPUTED;
    if (user->op == OP_SELECT && which < 2)
        return USE_ANY;
    if (user->op == OP_SHUFFLE && !which)
        return USE_ANY | USE_FIRM | (uses & USE_COMPARED);
    if (user->op == OP_COMPARE)
        return computed | USE_COMPARED;
    if (!op_is_pure(user->op))
        return USE_ANY | USE_FIRM;
    /* A move that packs or unpacks only hands the value on. */
    return user->statement->mnemonic->op == OP_MOVE     ? uses
           : user->statement->mnemonic->type.is_integer ? computed | (uses & USE_COMPARED)
                                                        : computed;
}

static unsigned certain_use_of_input(const struct survey *survey, uint32_t index, uint32_t which) {
    const struct node *user = node_at(survey->flow, index);
    unsigned uses = survey->uses[index] & (USE_ALWAYS | USE_BY_ALL);
    bool joins_tests = (user->op == OP_AND || user->op == OP_OR) && user->input_count == 2 &&
                       user->statement->mnemonic->type.bits == 1;
    if (!joins_tests && !(user->op == OP_SELECT && which < 2))
        return op_is_pure(user->op) || user->op == OP_PHI || user->op == OP_PART
                   ? uses
                   : USE_ALWAYS | USE_BY_ALL;
    uint32_t chooser = input_of(survey->flow, user, joins_tests ? !which : user->input_count - 1);
    return survey->uniformity.variance[chooser] & VARIES ? 0 : uses & USE_BY_ALL;
}

static void find_uses(struct survey *survey) {
    const struct flow *flow = survey->flow;
    ARRAY(uint32_t) waiting = {0};
    for (uint32_t i = 0; i < flow->nodes.count; i++)
        *array_push(&waiting) = i;
    while (waiting.count) {
        uint32_t index = waiting.items[--waiting.count];
        const struct node *node = node_at(flow, index);
        for (uint32_t i = 0; block_at(flow, node->block)->place != NONE && i < node->input_count;
             i++) {
            uint32_t input = input_of(flow, node, i);
            unsigned more = (use_of_input(node, survey->uses[index], i) |
                             certain_use_of_input(survey, index, i)) &
                            ~survey->uses[input];
            survey->uses[input] |= (uint8_t)more;
            if (more)
                *array_push(&waiting) = input;
        }
    }
    free(waiting.items);
    each_node(node, flow) if (node->op == OP_PART &&
                              !(survey->uses[node - flow->nodes.items] & USE_COMPUTED))
        survey->uses[input_of(flow, node, 0)] |= USE_LACKS_PART;
}

const struct node *constant_at(const struct flow *flow, const struct node *node, uint32_t which) {
    const struct node *input = node_at(flow, input_of(flow, node, which));
    while (input->op == OP_MOVE && !input->number)
        input = node_at(flow, input_of(flow, input, 0));
    return input->op == OP_CONSTANT ? input : NULL;
}

static uint64_t address_key(const struct flow *flow, const struct node *node) {
    uint64_t offset = (uint64_t)node->number;
    const struct node *source = node_at(flow, input_of(flow, node, 0));
    for (;; source = node_at(flow, input_of(flow, source, 0))) {
        const struct node *step = source->op == OP_ADD ? constant_at(flow, source, 1) : NULL;
        if (!step && source->op != OP_CONVERT_ADDRESS && (source->op != OP_MOVE || source->number))
            break;
        offset += step ? (uint64_t)step->number : 0;
    }
    return source->op == OP_ADDRESS_OF
               ? hash_pair((uintptr_t)source->variable, offset + (uint64_t)source->number)
               : hash_pair((uintptr_t)source, offset);
}

static bool is_single_access(const struct node *node) {
    return (node->op == OP_LOAD || node->op == OP_STORE || node->op == OP_ATOMIC) &&
           accesses_at(node).count;
}

static void list_writes(struct survey *survey) {
    const struct flow *flow = survey->flow;
    each_node(node, flow) {
        const struct ptx_mnemonic *atomic =
            node->op == OP_ATOMIC ? node->statement->mnemonic : NULL;
        if (atomic && !strstr(atomic->text, ".add") && !strstr(atomic->text, ".inc"))
            *number_map_at(ptx_has(atomic, MOD_CAS) ? &survey->swaps : &survey->updates,
                           address_key(flow, node)) = (uint32_t)(node - flow->nodes.items);
        if (node->op != OP_STORE || !(instruction_traits(node->statement) & HAS_WORK))
            continue;
        for (uint32_t loop = block_at(flow, node->block)->loop;
             loop != NONE && !survey->loop_stores[loop]; loop = block_at(flow, loop)->outer_loop)
            survey->loop_stores[loop] = true;
    }
}

static bool repeats(const struct flow *flow, const struct node *node) {
    uint32_t loop = block_at(flow, node->block)->loop;
    const struct node *address = node_at(flow, input_of(flow, node, 0));
    return loop != NONE && (address->op == OP_ADDRESS_OF ||
                            !loop_holds(flow, loop, block_at(flow, address->block)));
}

/* 0 unless it is a variable or a parameter of the kernel itself. */
static uint32_t fixed_origin(const struct survey *survey, const struct node *node) {
    uint32_t origin = block_at(survey->flow, node->block)->frame
                          ? 0
                          : origin_of(&plan_at(survey->flow, survey->plans, node)->origins,
                                      accesses_at(node).items->address);
    return origin < FIRST_FIXED_ORIGIN ? 0 : origin;
}

static unsigned memories_of(const struct survey *survey, const struct node *node) {
    struct function_plan *plan = plan_at(survey->flow, survey->plans, node);
    enum ptx_space space = plan->is_copied ? space_reached(&plan->origins, accesses_at(node).items)
                                           : node->statement->mnemonic->space;
    return space == SPACE_SHARED    ? IN_SHARED_MEMORY
           : space == SPACE_GLOBAL  ? IN_GLOBAL_MEMORY
           : space == SPACE_GENERIC ? IN_SHARED_MEMORY | IN_GLOBAL_MEMORY
                                    : 0;
}

/* Drawing a number, or trying a compare-and-swap again with the new value, waits for nobody. */
static bool makes_progress(const struct flow *flow, const struct node *node) {
    if (node->op != OP_ATOMIC || node->input_count < 2)
        return false;
    const struct ptx_mnemonic *atomic = node->statement->mnemonic;
    const struct node *constant = constant_at(flow, node, 1);
    if (strstr(atomic->text, ".add"))
        return constant && constant->number;
    const struct node *expected = node_at(flow, input_of(flow, node, 1));
    while (expected->op == OP_MOVE)
        expected = node_at(flow, input_of(flow, expected, 0));
    return ptx_has(atomic, MOD_CAS) && (expected->op == OP_PHI || expected == node);
}

/* A volatile word that is tested is taken for a flag. In shared memory it must be tested again and
 * again, as the steps of a warp's search for the largest are volatile and tested too. */
static void note_poll(struct survey *survey, const struct node *node) {
    struct ordering ordering = ordering_of(node->statement);
    uint32_t loop = block_at(survey->flow, node->block)->loop;
    unsigned memories = memories_of(survey, node);
    bool awaits = loop != NONE && !survey->loop_stores[loop];
    if (!ordering.is_atomic && (!ordering.is_volatile || (memories == IN_SHARED_MEMORY && !awaits &&
                                                          !repeats(survey->flow, node))))
        return;
    *number_map_at(&survey->polled, fixed_origin(survey, node)) |= memories;
    survey->polled_memories |= memories;
    if (awaits && !ordering.is_atomic)
        survey->awaited_memories |= memories;
    if ((awaits || repeats(survey->flow, node)) && memories & IN_GLOBAL_MEMORY &&
        !makes_progress(survey->flow, node))
        survey->plans[survey->flow->frames.items->function->number].waits_for_blocks = true;
}

/* One thread may read a word of global memory again and again for the others to test. */
static bool may_poll(const struct survey *survey, const struct node *node) {
    unsigned uses = survey->uses[node - survey->flow->nodes.items];
    return is_single_access(node) &&
           (uses & USE_COMPARED || (uses & USE_ANY && repeats(survey->flow, node) &&
                                    memories_of(survey, node) & IN_GLOBAL_MEMORY));
}

static bool is_flag(const struct survey *survey, const struct node *node) {
    uint32_t origin = fixed_origin(survey, node);
    return ordering_of(node->statement).is_volatile &&
           memories_of(survey, node) &
               (survey->awaited_memories | (origin ? number_map_get(&survey->polled, origin) |
                                                         number_map_get(&survey->polled, 0)
                                                   : survey->polled_memories));
}

static bool takes_lock(const struct flow *flow, const struct node *node) {
    return ptx_has(node->statement->mnemonic, MOD_CAS) && node->input_count == 3 &&
           constant_at(flow, node, 1) && !constant_at(flow, node, 1)->number &&
           constant_at(flow, node, 2);
}

/* A guess for a compare-and-swap to confirm, or a test that spares an atomic maximum or the like.
 */
static bool is_guess(const struct survey *survey, const struct node *node) {
    uint32_t index = (uint32_t)(node - survey->flow->nodes.items);
    uint64_t key = address_key(survey->flow, node);
    return number_map_get(&survey->swaps, key) ||
           (survey->uses[index] & USE_COMPARED && number_map_get(&survey->updates, key) > index);
}

static unsigned marks_of_access(const struct survey *survey, const struct node *node) {
    const struct flow *flow = survey->flow;
    unsigned uses = survey->uses[node - flow->nodes.items];
    const struct ptx_operand *address = accesses_at(node).items->address;
    bool may_be_moved =
        node->op == OP_LOAD && uses & USE_ANY && address && address->kind == OPERAND_VARIABLE;
    bool may_be_dropped =
        (uses & (USE_ANY | USE_FIRM)) == USE_ANY || (may_be_moved && !(uses & USE_ALWAYS));
    bool cannot_race =
        (node->op == OP_LOAD && is_guess(survey, node)) || (may_be_moved && !(uses & USE_BY_ALL));
    return MARK_SURVEYED | (uses & USE_ANY ? MARK_USED : 0) |
           (may_be_dropped ? MARK_MAY_BE_DROPPED : 0) |
           ((uses & (USE_COMPUTED | USE_LACKS_PART)) == USE_COMPUTED ? MARK_ALL_COMPUTED_WITH : 0) |
           (cannot_race ? MARK_CANNOT_RACE : 0) | (is_flag(survey, node) ? MARK_FLAG : 0) |
           (takes_lock(flow, node) ? MARK_TAKES_LOCK : 0) |
           (repeats(flow, node) ? MARK_REPEATS : 0);
}

/* As for `lint`, leaving by a loop's own test is no excuse from the barriers in it. */
static void mark_exits(const struct flow *flow, struct function_plan *plans,
                       const struct block *block) {
    for (uint32_t side = 0; range_size(block->out) == 2 && side < 2; side++) {
        uint32_t edge = block->out.first + side;
        unsigned ahead = block_at(flow, edge_at(flow, block->out.first + !side)->to)->traits_ahead;
        const struct node *branch = node_at(flow, branch_of(block));
        bool is_own_test = edge_ends_loop(flow, edge) && block_ends_turn(flow, block);
        unsigned marks = (ahead & HAS_BARRIER && !is_own_test ? MARK_LEAVES_BARRIERS : 0) |
                         (ahead & HAS_WARP_CALL ? MARK_LEAVES_WARP : 0);
        if (edge_at(flow, edge)->leaves && branch->op == OP_BRANCH)
            mark_node(flow, plans, branch, marks << side * OTHER_SIDE_SHIFT);
    }
}

void survey_kernel(struct flow *flow, struct function_plan *plans) {
    struct survey survey = {flow, plans, ARENA_ARRAY(&flow->arena, uint8_t, flow->nodes.count),
                            find_uniformity(flow, NULL),
                            .loop_stores = ARENA_ARRAY(&flow->arena, bool, flow->blocks.count)};
    find_uses(&survey);
    list_writes(&survey);
    each_node(node, flow) if (may_poll(&survey, node)) note_poll(&survey, node);
    each_node(node, flow) if (is_single_access(node))
        mark_node(flow, plans, node, marks_of_access(&survey, node));
    for (uint32_t place = 0; place < flow->order_count; place++)
        mark_exits(flow, plans, block_at(flow, flow->order[place]));
    survey_intervals(flow, plans);
    survey_whole_warps(flow, plans);
    number_map_deinit(&survey.swaps);
    number_map_deinit(&survey.updates);
    number_map_deinit(&survey.polled);
}
