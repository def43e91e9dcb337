/* Which failures a job got past. */
#include "base/pattern.h"
#include "diagnose/symptom_rules.h"
#include "knowledge/codes.h"

enum {
    LINES_OF_PROGRESS = 1,
    LINES_OF_LAST_WORDS = 1,
    LINES_OF_A_HANDLER = 60,
    LINES_OF_AN_ENDING = 300
};

static bool was_raised(const struct event *event) {
    static struct pattern exception = {.source = "(?-i)[a-z]Error: "};
    return fact_has(event->fact, F_QUOTE) &&
           pattern_matches(&exception, fact_text(event->fact, F_QUOTE));
}

bool was_only_printed(const struct event *event) {
    static struct pattern alarm = {.source = "err(?:or|\\b)|exception|fail|fatal|abort|exhaust"};
    return event->cause == CAUSE_OUT_OF_MEMORY && fact_has(event->fact, F_QUOTE) &&
           !pattern_matches(&alarm, fact_text(event->fact, F_QUOTE));
}

static double last_line_of(const struct fact *fact) {
    return (double)fact_integer(fact, fact_has(fact, F_LAST_LINE) ? F_LAST_LINE : F_SOURCE_LINE);
}

/* A job that went on, or finished, got past it. One that fell back to the CPU did not. */
static bool was_survived(const struct facts *facts, const struct event *event) {
    const char *api = fact_text(event->fact, F_API);
    bool of_host = event->symptom == SYMPTOM_EXCEPTION || event->symptom == SYMPTOM_UNKNOWN_FAILURE;
    double lines_left = (double)fact_integer(event->fact, F_LINES) - last_line_of(event->fact);
    bool is_stray = event->symptom == SYMPTOM_GPU_ERROR_LINE;
    /* A line that several logs have keeps no count of those after it. */
    if (is_stray && (lines_left > LINES_OF_LAST_WORDS || !fact_has(event->fact, F_LINES)))
        return true;
    bool was_optional =
        event->areas == AREA_START && (same_text(api, API_OPENCL) || same_text(api, API_NVML) ||
                                       find_symptom(facts, SYMPTOM_GPUS_HIDDEN));
    bool can_be_handled = of_host || is_stray || was_optional ||
                          event->cause == CAUSE_OUT_OF_MEMORY || event->cause == CAUSE_NETWORK ||
                          event->symptom == SYMPTOM_GPU_EXCEPTION ||
                          (event->role != ROLE_FAILURE &&
                           !(event->areas & ~(unsigned)(AREA_LIBRARY | AREA_LOAD)) && event->areas);
    if (!can_be_handled)
        return false;
    bool ended_badly =
        find_symptom(facts, SYMPTOM_PART_FAILED) || find_symptom(facts, SYMPTOM_CRASHED);
    if (of_host && !ended_badly && lines_left > LINES_OF_AN_ENDING)
        return true;
    each_fact (end, facts, FACT_SYMPTOM) {
        enum symptom symptom = symptom_of(end);
        double gap = last_line_of(end) - last_line_of(event->fact);
        bool went_on = symptom == SYMPTOM_FINISHED || (symptom == SYMPTOM_SERVING && of_host)
                           ? gap > 0
                       : symptom == SYMPTOM_SAID_DONE
                           ? gap > (was_raised(event) ? LINES_OF_PROGRESS : 0)
                           : symptom == SYMPTOM_EXCEPTION && was_only_printed(event) &&
                                 gap > LINES_OF_A_HANDLER;
        if (went_on && facts_agree(end, event->fact, F_SOURCE))
            return true;
    }
    return false;
}

/* One part of a program may miss the GPU that another goes on to use. */
static bool found_gpu_after(const struct facts *facts, const struct event *event) {
    each_fact (use, facts, FACT_SYMPTOM)
        if (symptom_of(use) == SYMPTOM_GPU_IN_USE && event->areas & AREA_START &&
            facts_agree(use, event->fact, F_SOURCE) &&
            last_line_of(use) > last_line_of(event->fact))
            return true;
    return false;
}

void soften(const struct facts *facts, struct event *event) {
    bool is_mild = fact_flag(event->fact, F_MILD);
    bool is_attempt = event->cause == CAUSE_OUT_OF_MEMORY ||
                      event->cause == CAUSE_LIBRARY_MISMATCH ||
                      event->cause == CAUSE_TOOLKIT_TOO_OLD || event->symptom == SYMPTOM_NO_LIBCUDA;
    if (is_mild && (event->symptom == SYMPTOM_NODES_NEEDED || event->symptom == SYMPTOM_UVM_NEEDED))
        event->role = ROLE_REASON;
    if (!is_failure(event))
        return;
    if (was_survived(facts, event) ||
        (is_mild &&
         (found_gpu_after(facts, event) || event->symptom == SYMPTOM_GPU_ERROR_LINE ||
          event->symptom == SYMPTOM_EXCEPTION || event->symptom == SYMPTOM_UNKNOWN_FAILURE ||
          (event->role == ROLE_VAGUE &&
           !(event->areas & (AREA_START | AREA_WORK | AREA_RANKS)))))) {
        event->role = event->symptom == SYMPTOM_UNKNOWN_FAILURE                  ? ROLE_SUCCESS
                      : event->cause == CAUSE_OUT_OF_MEMORY && was_raised(event) ? ROLE_WARNING
                                                                                 : ROLE_NOTE;
    } else if (is_mild && is_attempt && event->symptom != SYMPTOM_GPUS_SKIPPED) {
        event->role = ROLE_REASON;
        event->areas =
            AREA_LIBRARY | (event->cause == CAUSE_OUT_OF_MEMORY ? 0 : AREA_START | AREA_LOAD);
    }
}
