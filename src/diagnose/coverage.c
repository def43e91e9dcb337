/* What `sanitize` covered, and what would cover more. */
#include "knowledge/coverage.h"

#include <string.h>

#include "diagnose/rules.h"
#include "diagnose/words.h"
#include "knowledge/targets.h"

enum {
    MOST_EXAMPLES = 3
};

static uint64_t sum_of(const struct facts *facts, enum fact_kind kind, enum field field,
                       const char *coverage) {
    uint64_t sum = 0;
    each_fact (fact, facts, kind)
        if (!coverage || same_text(fact_text(fact, F_COVERAGE), coverage))
            sum += (uint64_t)fact_integer(fact, field);
    return sum;
}

/* Where the build decides it, the files are what a person can act on. */
static void add_examples(struct text *line, const struct fact *fact, bool by_file) {
    enum field field = by_file && fact_has(fact, F_LIBRARIES) ? F_LIBRARIES : F_KERNELS;
    for (size_t i = 0; i < MOST_EXAMPLES && fact_text_at(fact, field, i); i++) {
        const char *example = fact_text_at(fact, field, i);
        example = field == F_LIBRARIES ? base_name(example) : example;
        text_add(line, "%s%.*s", i ? ", " : " (",
                 (int)strcspn(example, field == F_KERNELS && *example != '(' ? "<(" : "<"),
                 example);
    }
    if (fact_text_at(fact, field, 0))
        text_add(line, "%s)", fact_text_at(fact, field, MOST_EXAMPLES) ? ", ..." : "");
}

static void add_flag(struct text *line, const struct facts *facts, const char *flag) {
    int gpu = parse_tenths(fact_text(facts_first(facts, FACT_DEVICE), F_COMPUTE_CAPABILITY));
    text_add(line, "; for exact checks, build with ");
    for (; *flag; flag++) {
        if (*flag == '@')
            text_add(line, "%d", gpu);
        else
            text_append(line, flag, 1);
    }
}

static void describe_kernels(const struct facts *facts, enum coverage coverage, text_list *lines) {
    static const char *const levels[] = {"exactly", "exactly in part", "by guard pages only"};
    const struct coverage_row *row = know_coverage(coverage);
    const struct fact *first = facts_with_text(facts, FACT_COVERAGE, F_COVERAGE, row->name);
    if (!first)
        return;
    bool has_guards = sum_of(facts, FACT_GUARDING, F_GUARDED, NULL) +
                      sum_of(facts, FACT_GUARDING, F_PADDED, NULL);
    struct text line = {0};
    text_add(&line,
             "%s: ", row->level == LEVEL_GUARDS && !has_guards ? "not at all" : levels[row->level]);
    add_counted(&line, sum_of(facts, FACT_COVERAGE, F_KERNEL_COUNT, row->name), "kernel",
                "kernels");
    if (!facts_last_with(facts, FACT_GUARDING, F_WITH_GRAPHS)) {
        text_add(&line, " in ");
        add_counted(&line, sum_of(facts, FACT_COVERAGE, F_LAUNCHES, row->name), "launch",
                    "launches");
    }
    if (row->level != LEVEL_EXACT) {
        text_add(&line, ", %s", row->why);
        add_examples(&line, first,
                     row->flag || coverage == COVERAGE_VENDOR || coverage == COVERAGE_REFUSED);
    }
    if (row->flag)
        add_flag(&line, facts, row->flag);
    *array_push(lines) = text_take(&line);
}

static void describe_buffers(const struct facts *facts, text_list *lines) {
    static const struct {
        enum field field;
        const char *words;
    } kinds[] = {{F_GUARDED, "with guard pages"},
                 {F_PADDED, "with a canary only"},
                 {F_UNGUARDED, "managed, pinned or stream-ordered, with neither"},
                 {F_REUSED, "not unmapped when freed, to save time"}};
    struct text line = {0};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        uint64_t count = sum_of(facts, FACT_GUARDING, kinds[i].field, NULL);
        if (count)
            text_add(&line, "%s%s %s", line.length ? "; " : "buffers: ", label_count(count).text,
                     kinds[i].words);
    }
    if (line.length)
        *array_push(lines) = text_take(&line);
}

static uint64_t launches_at(const struct facts *facts, enum coverage_level level) {
    uint64_t launches = 0;
    for (enum coverage coverage = 0; coverage < COVERAGE_COUNT; coverage++)
        if (know_coverage(coverage)->level == level)
            launches += sum_of(facts, FACT_COVERAGE, F_LAUNCHES, know_coverage(coverage)->name);
    return launches;
}

void rule_coverage(const struct facts *facts, struct diagnosis *diagnosis) {
    if (!facts_first(facts, FACT_SANITIZING))
        return;
    size_t first = diagnosis->coverage.count;
    for (enum coverage coverage = 0; coverage < COVERAGE_COUNT; coverage++)
        describe_kernels(facts, coverage, &diagnosis->coverage);
    describe_buffers(facts, &diagnosis->coverage);
    uint64_t suppressed = sum_of(facts, FACT_GUARDING, F_SUPPRESSED, NULL);
    if (suppressed)
        *array_push(&diagnosis->coverage) =
            format_text("suppressed: %s finding%s", label_count(suppressed).text,
                        plural((long long)suppressed));
    bool failed = false;
    each_item (finding, &diagnosis->findings)
        failed |= (*finding)->severity == SEVERITY_ERROR &&
                  ((*finding)->cause == CAUSE_ILLEGAL_ADDRESS ||
                   (*finding)->cause == CAUSE_MISALIGNED_ADDRESS ||
                   (*finding)->cause == CAUSE_USE_AFTER_FREE || (*finding)->cause == CAUSE_LEAK);
    bool none_chosen =
        sum_of(facts, FACT_COVERAGE, F_LAUNCHES, NULL) ==
        sum_of(facts, FACT_COVERAGE, F_LAUNCHES, know_coverage(COVERAGE_EXCLUDED)->name);
    bool is_whole = total_launches(facts) && launches_at(facts, LEVEL_EXACT) &&
                    !launches_at(facts, LEVEL_PARTLY) && !launches_at(facts, LEVEL_GUARDS);
    /* Anything less than every launch is no pass, and the coverage says how far it went. */
    if (failed || is_whole)
        check_add(diagnosis, TOPIC_MEMCHECK, failed ? CHECK_FAILED : CHECK_PASSED,
                  failed ? "errors were found" : diagnosis->coverage.items[first], NULL);
    else
        check_add(diagnosis, TOPIC_MEMCHECK, CHECK_SKIPPED,
                  !total_launches(facts) ? "no kernel ran"
                  : none_chosen          ? "the options match no launch"
                                         : "some kernels were not checked exactly",
                  NULL);
    if (fact_flag(facts_first(facts, FACT_SANITIZING), F_ALL_TOOLS))
        check_add(diagnosis, TOPIC_OTHER_TOOLS, CHECK_SKIPPED,
                  "this version checks only memory bounds", NULL);
}
