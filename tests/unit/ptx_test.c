/* The PTX front end and the checks, on random graphs and on damaged copies of every file in the
 * data folder. */
#include "base/paths.h"
#include "lint/linting.h"
#include "ptx/flow_steps.h"
#include "unit.h"

enum {
    VERTICES = 12
};

/* The vertices that the first reaches without passing through `removed`. */
static uint32_t reached_without(const struct arc *arcs, uint32_t count, uint32_t removed) {
    uint32_t reached = removed != 0;
    for (int round = 0; round < VERTICES; round++)
        for (uint32_t i = 0; i < count; i++)
            reached |= (uint32_t)((reached >> arcs[i].from & 1) && arcs[i].to != removed)
                       << arcs[i].to % VERTICES;
    return reached;
}

TEST(dominators_are_those_of_the_definition) {
    for (int round = 0; round < 2000; round++) {
        struct arc arcs[3 * VERTICES];
        uint32_t count = (uint32_t)random_below(COUNT_OF(arcs));
        for (uint32_t i = 0; i < count; i++)
            arcs[i] =
                (struct arc){(uint32_t)random_below(VERTICES), (uint32_t)random_below(VERTICES)};
        SCOPED(arena_deinit) struct arena arena = {0};
        const struct dominance *tree = find_dominators(&arena, arcs, count, VERTICES, 0);
        uint32_t reached = reached_without(arcs, count, NONE);
        for (uint32_t a = 0; a < VERTICES; a++) {
            uint32_t dominated = reached & ~reached_without(arcs, count, a);
            for (uint32_t b = 0; b < VERTICES; b++)
                assert_int_equal(range_holds(tree[a].subtree, tree[b].subtree.first),
                                 dominated >> b & 1);
        }
    }
}

TEST(a_changed_module_prints_its_change) {
    const char *text = ".version 8.0 .entry k { .reg .b32 r; ld.global.u32 r, [r+4]; }";
    AUTO_MODULE module;
    assert_null(ptx_parse(string_bytes(text), &module));
    module.functions.items[0]->statements.items[2].operands[1].parts->number = -8;
    AUTO_TEXT printed = {0};
    ptx_print(&module, &printed);
    assert_non_null(strstr(text_view(&printed), "\nld.global.u32 r, [r+-8];\n"));
}

TEST(a_list_of_targets_that_many_branches_share_is_too_tangled) {
    AUTO_TEXT text = {0};
    text_add(&text, ".version 8.0 .entry k { .reg .b32 r; list: .branchtargets end");
    for (int i = 0; i < 2200; i++)
        text_add(&text, ", end");
    for (int i = 0; i < 2200; i++)
        text_add(&text, "; brx.idx r, list");
    text_add(&text, "; end: bar.sync 0; }");
    AUTO_MODULE module;
    assert_null(ptx_parse(text_bytes(&text), &module));
    SCOPED(flow_deinit) struct flow flow;
    flow_init(&flow, &module, NULL, module.functions.items[0], &(size_t){0});
    assert_true(flow.is_tangled);
}

/* Words and whole lines move, so that most copies still parse and reach the checks. */
static void spoil(struct text *text) {
    const char *marks = random_below(2) ? "\n" : " \t\n,;[]";
    const char *all = text_view(text);
    size_t at[2];
    size_t length[2];
    for (int i = 0; i < 2; i++) {
        at[i] = random_below(text->length);
        at[i] += strcspn(all + at[i], marks);
        at[i] += all[at[i]] != 0;
        length[i] = strcspn(all + at[i], marks);
    }
    struct text spoiled = {0};
    text_add(&spoiled, "%.*s%.*s%s", (int)at[0], all, (int)length[1], all + at[1],
             all + at[0] + length[0]);
    text_deinit(text);
    *text = spoiled;
}

static bool is_checked(struct bytes text) {
    AUTO_FACTS facts = {0};
    AUTO_ERROR *error = lint_module(text, (struct module_origin){"a", "a", .is_source = false},
                                    &(struct lint_options){0}, &facts);
    if (!error && !random_below(20)) {
        facts_add(&facts, FACT_LINT_ENDED);
        check_any_report(&facts);
    }
    return !error;
}

TEST(damaged_modules_are_survived) {
    SCOPED(folder_listing_deinit) folder_listing samples = {0};
    assert_null(path_list(data_folder, &samples));
    assert_true(samples.count > 2);
    const char *asked = getenv("ROUNDS");
    long rounds = asked ? strtol(asked, NULL, 10) : 600;
    each_item (sample, &samples) {
        AUTO_CONTENT content = {0};
        map_data(sample->name, &content);
        long checked = 0;
        for (long round = 0; round < rounds; round++) {
            AUTO_TEXT text = {0};
            text_append(&text, (const char *)content.bytes.data, content.bytes.size);
            for (uint64_t count = 1 + random_below(4); count > 0; count--)
                spoil(&text);
            struct bytes bytes = text_bytes(&text);
            bytes.size = random_below(10) ? bytes.size : random_below(bytes.size);
            AUTO_FREE uint8_t *exact = memcpy(allocate(bytes.size), bytes.data, bytes.size);
            checked += is_checked((struct bytes){exact, bytes.size});
        }
        assert_true(checked > rounds / 20 && checked < rounds);
    }
}

int run_ptx_tests(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dominators_are_those_of_the_definition),
        cmocka_unit_test(a_changed_module_prints_its_change),
        cmocka_unit_test(a_list_of_targets_that_many_branches_share_is_too_tangled),
        cmocka_unit_test(damaged_modules_are_survived)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
