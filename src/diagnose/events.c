/* The order among events. */
#include <math.h>

#include "diagnose/symptom_rules.h"
#include "knowledge/codes.h"

#define YEAR_SECONDS (366 * 86400.0)

enum tier {
    TIER_NAMED,
    TIER_NAMED_MILDLY,
    TIER_BROAD,
    TIER_VAGUE,
    TIER_ENDING,
    TIER_BROAD_MILDLY,
    TIER_AMONG_RANKS,
    TIER_ECHO,
    TIER_UNKNOWN
};

bool is_failure(const struct event *event) {
    return event->role >= ROLE_FAILURE && event->role <= ROLE_ECHO;
}

static double clock_of(const struct fact *fact, const struct fact *other, enum field field) {
    double years = (double)fact_integer(fact, F_YEAR) - (double)fact_integer(other, F_YEAR);
    double gap =
        fact_real(fact, fact_has(fact, field) ? field : F_CLOCK) - fact_real(other, F_CLOCK);
    bool has_years = fact_has(other, F_YEAR) && fact_has(fact, F_YEAR);
    return has_years ? gap + years * YEAR_SECONDS : remainder(gap, YEAR_SECONDS);
}

double seconds_apart(const struct fact *a, const struct fact *b) {
    if (!fact_has(a, F_CLOCK) || !fact_has(b, F_CLOCK))
        return 0;
    double first = clock_of(a, b, F_CLOCK);
    double last = clock_of(a, b, F_LAST_CLOCK);
    double end = clock_of(b, b, F_LAST_CLOCK);
    /* Of more than two, only the first and the last are dated. */
    if (fact_integer(a, F_COUNT) == 2 && first < 0 && last > end)
        return fmin(-first, last - end);
    return fmax(fmax(first - end, -last), 0);
}

/* Within one process, the lines' order is surer than their times. */
bool happened_before(const struct event *a, const struct event *b) {
    bool one_file = facts_agree(a->fact, b->fact, F_SOURCE);
    bool has_own_times =
        !fact_flag(a->fact, F_CLOCK_BORROWED) && !fact_flag(b->fact, F_CLOCK_BORROWED);
    double lead = fact_has(a->fact, F_CLOCK) && fact_has(b->fact, F_CLOCK)
                      ? clock_of(b->fact, a->fact, F_CLOCK)
                      : 0;
    if (lead != 0 && (!one_file || (has_own_times && !facts_agree(a->fact, b->fact, F_RANK))))
        return lead > 0;
    return one_file && !facts_agree(a->fact, b->fact, F_SOURCE_LINE)
               ? fact_integer(a->fact, F_SOURCE_LINE) < fact_integer(b->fact, F_SOURCE_LINE)
               : a->order < b->order;
}

static bool comes_before(const struct event *a, const struct event *b) {
    enum role roles[] = {is_failure(a) ? ROLE_FAILURE : a->role,
                         is_failure(b) ? ROLE_FAILURE : b->role};
    if (roles[0] != roles[1])
        return roles[0] < roles[1];
    if (a->tier != b->tier)
        return a->tier < b->tier;
    return happened_before(a, b);
}

static int tier_of(const struct event *event) {
    bool is_mild = fact_flag(event->fact, F_MILD);
    switch (event->role) {
    case ROLE_ROOT: /* a card that is failing also stops answering its driver */
        return event->cause == CAUSE_DRIVER_BUG || event->cause == CAUSE_WATCHDOG;
    case ROLE_PROOF:
        return 0;
    case ROLE_FAILURE:
        return (is_mild || was_only_printed(event)) && !(event->areas & AREA_WORK)
                   ? TIER_NAMED_MILDLY
                   : TIER_NAMED;
    case ROLE_BROAD:
        return is_mild ? TIER_BROAD_MILDLY : TIER_BROAD;
    case ROLE_VAGUE:
        return (event->areas & ~(unsigned)AREA_START) == AREA_RANKS ? TIER_AMONG_RANKS
               : is_mild                                            ? TIER_BROAD_MILDLY
                                                                    : TIER_VAGUE;
    case ROLE_ENDING:
        return TIER_ENDING;
    case ROLE_ECHO:
        return is_unknown_failure(event) ? TIER_UNKNOWN : TIER_ECHO;
    default:
        return (int)event->symptom;
    }
}

/* After a collective has timed out, launchers and schedulers end what is left. */
static void mark_late_endings(event_list *events) {
    each_item (ending, events)
        each_item (timeout, events)
            if (ending->role == ROLE_ENDING && ending->cause != CAUSE_NETWORK &&
                timeout->tier == TIER_AMONG_RANKS && timeout->role == ROLE_VAGUE &&
                (facts_agree(ending->fact, timeout->fact, F_SOURCE) ||
                 (fact_has(ending->fact, F_CLOCK) && fact_has(timeout->fact, F_CLOCK))) &&
                happened_before(timeout, ending))
                ending->tier = TIER_ECHO;
}

static bool is_failed_start(const struct event *event) {
    bool is_unknown = fact_integer(event->fact, F_ERROR) == CUDA_UNKNOWN &&
                      same_text(fact_text(event->fact, F_API), API_CUDA);
    return is_failure(event) && (is_unknown || event->symptom == SYMPTOM_START_FAILED);
}

/* A program finds no GPU where the driver could not start one, or where CUDA did not start. A card
 * that needs a reset seems missing or busy. */
static void mark_empty_searches(event_list *events) {
    each_item (search, events)
        each_item (start, events)
            if ((search->symptom == SYMPTOM_NO_GPU || search->symptom == SYMPTOM_GPU_TAKEN) &&
                is_failure(search) &&
                (start->symptom == SYMPTOM_ADAPTER_FAILED ||
                 start->symptom == SYMPTOM_NEEDS_RESET ||
                 (is_failed_start(start) && facts_agree(search->fact, start->fact, F_SOURCE) &&
                  happened_before(start, search))))
                search->tier = TIER_ECHO;
}

void events_init(event_list *events, const struct facts *facts) {
    *events = (event_list){0};
    for (const struct fact *fact = facts->first; fact; fact = fact_next(fact)) {
        enum fact_kind kind = fact_kind(fact);
        if (kind != FACT_XID && kind != FACT_ERROR_REPORTED && symptom_of(fact) == SYMPTOM_COUNT)
            continue;
        struct event event = event_of(facts, fact);
        soften(facts, &event);
        event.tier = tier_of(&event);
        event.order = events->count;
        *array_push(events) = event;
    }
    drop_explained_endings(events);
    mark_late_endings(events);
    mark_empty_searches(events);
    /* Times and lines can disagree, so this is no order that qsort could rely on. */
    for (size_t i = 1; i < events->count; i++) {
        struct event moving = events->items[i];
        size_t at = i;
        for (; at && comes_before(&moving, &events->items[at - 1]); at--)
            events->items[at] = events->items[at - 1];
        events->items[at] = moving;
    }
}

void events_deinit(event_list *events) {
    each_item (event, events)
        free(event->summary);
    free(events->items);
}
