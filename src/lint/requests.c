/* What `lint` says of one kernel that hangs, for `run` and `replay`. */
#include "base/os.h"
#include "base/pattern.h"
#include "binary/core_dump.h"
#include "lint/linting.h"
#include "worker/worker.h"

char *lint_request(const struct fact *launch, json_t *code) {
    json_auto_t *request = must(code);
    json_object_set(request, "kernel", json_object_get(fact_json(launch), field_name(F_KERNEL)));
    json_object_set(request, "block", json_object_get(fact_json(launch), field_name(F_BLOCK_SIZE)));
    return must(json_dumps(request, JSON_ENSURE_ASCII));
}

json_t *lint_texts(const char *source, const char *options, const char *ptx) {
    return json_pack("{so* so* so*}", "source", source ? json_of_text(source) : NULL, "options",
                     options ? json_of_text(options) : NULL, "ptx", ptx ? json_of_text(ptx) : NULL);
}

/* Only macros and folders: a capsule's options are not to be trusted with a compiler's others. */
static void take_options(const char *written, text_list *flags) {
    static struct pattern wanted = {.source = "(?:^|\\s)(-[DI])\\s*(\"[^\"]*\"|\\S+)((?s:.*))"};
    for (AUTO_FREE char *rest = copy_text(written); rest;) {
        SCOPED(text_list_deinit) text_list groups = {0};
        pattern_groups(&wanted, rest, &groups);
        if (groups.count < 3)
            return;
        bool is_quoted = *groups.items[1] == '"' && strlen(groups.items[1]) > 1;
        *array_push(flags) =
            format_text("%s%.*s", groups.items[0], (int)strlen(groups.items[1]) - 2 * is_quoted,
                        groups.items[1] + is_quoted);
        free(rest);
        rest = copy_text(groups.items[2]);
    }
}

static bool has_kernel(const struct facts *facts) {
    return fact_integer(facts_first(facts, FACT_LINTED), F_KERNEL_COUNT);
}

static void lint_texts_of(const json_t *request, struct lint_options *options,
                          struct facts *found) {
    const char *source = json_string_value(json_object_get(request, "source"));
    const char *ptx = json_string_value(json_object_get(request, "ptx"));
    AUTO_FACTS all = {0};
    take_options(json_string_value(json_object_get(request, "options")), &options->compiler_flags);
    if (source)
        lint_source_text(source, options, &all);
    text_list_deinit(&options->compiler_flags);
    if (ptx && !has_kernel(&all)) {
        facts_deinit(&all);
        error_destroy(lint_module(string_bytes(ptx),
                                  (struct module_origin){"PTX", "PTX", .is_source = false}, options,
                                  &all));
    }
    struct hazard_tally tally = {.suppressions = &options->suppressions};
    tally_add(&tally, &all, found);
    tally_finish(&tally, found);
}

static void lint_file_of(const char *name, const struct lint_options *options,
                         struct facts *found) {
    AUTO_FREE char *path = copy_text(name);
    AUTO_CONTENT content = {0};
    AUTO_ERROR *error = os_view_file(path, &content);
    if (!error && is_core_dump(content.bytes))
        lint_dump(content.bytes, options, found);
    else if (!error && !is_kernel_source(path))
        lint_paths(&path, 1, options, found);
}

static void answer_request(const char *line, struct facts *facts) {
    json_auto_t *request = json_loads(line, 0, NULL);
    struct lint_options options = {.only_kernel =
                                       json_string_value(json_object_get(request, "kernel"))};
    const char *path = json_string_value(json_object_get(request, "path"));
    for (size_t i = 0; i < COUNT_OF(options.block); i++)
        options.block[i] =
            (uint32_t)json_integer_value(json_array_get(json_object_get(request, "block"), i));
    AUTO_FACTS found = {0};
    if (options.only_kernel && path)
        lint_file_of(path, &options, &found);
    else if (options.only_kernel)
        lint_texts_of(request, &options, &found);
    if (!has_kernel(&found))
        return;
    struct fact *linted = facts_add(facts, FACT_LINTED);
    fact_set_text(linted, F_KERNEL, options.only_kernel);
    fact_copy_field(linted, facts_first(&found, FACT_LINTED), F_CUT_SHORT);
    for (const struct fact *fact = found.first; fact; fact = fact_next(fact))
        if (fact_kind(fact) == FACT_HAZARD || fact_kind(fact) == FACT_HAZARD_STEP)
            facts_add_copy(facts, fact);
}

void serve_lint(void) {
    worker_serve(answer_request);
}
