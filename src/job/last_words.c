#include "job/last_words.h"

#include <string.h>

#include "base/os.h"
#include "base/pattern.h"
#include "knowledge/symptoms.h"
#include "logs/log_reader.h"

/* A job that lives longer than this after a process has got over that failure. */
#define RECENT_SECONDS 20.0

enum {
    MOST_KEPT = 64
};

void last_words_deinit(last_words_list *list) {
    each_item (words, list)
        free(words->traceback);
    free(list->items);
}

static bool is_recent(const struct last_words *words) {
    return os_steady_time() - words->time < RECENT_SECONDS;
}

static void drop_old(last_words_list *list) {
    size_t count = 0;
    each_item (words, list) {
        if (is_recent(words))
            list->items[count++] = *words;
        else
            free(words->traceback);
    }
    list->count = count;
}

static char *overheard_text(const struct ring *ring) {
    uint64_t end = ring->last_words_end;
    size_t length = end < RING_LAST_WORDS ? end : RING_LAST_WORDS;
    char *text = allocate(length + 1);
    for (size_t i = 0; i < length; i++)
        text[i] = ring->last_words[(end - length + i) % RING_LAST_WORDS] ?: '\n';
    return text;
}

/* With those that it is chained to. What came before them, the process got over. Null if none. */
static const char *last_traceback(const char *text) {
    static const char opening[] = "Traceback (most recent call last):";
    /* PyTorch puts a worker's into its own message, and destructors may add more at the exit. */
    static struct pattern joins = {.source = " above exception|Original \\z|\\nException ignored "};
    const char *start = NULL;
    for (const char *previous = text, *at = text; (at = strstr(at, opening)); previous = at++) {
        AUTO_FREE char *before = format_text("%.*s", (int)(at - previous), previous);
        if (!start || !pattern_matches(&joins, before))
            start = at;
    }
    return start;
}

void last_words_keep(last_words_list *list, const struct process *process) {
    const struct ring *ring = process->ring;
    drop_old(list);
    /* After a fault, its messages only repeat what the recorder saw. */
    if (ring->fault.count || !(ring->exited ? ring->exit_status : process->bad_status) ||
        list->count == MOST_KEPT)
        return;
    AUTO_FREE char *text = overheard_text(ring);
    const char *traceback = last_traceback(text);
    if (traceback)
        *array_push(list) = (struct last_words){os_steady_time(), format_text("%s\n", traceback)};
}

/* Any other line may hold the job's data or arguments, and says no more than the recorder saw. */
static bool is_about_gpu(const struct fact *fact) {
    enum symptom symptom = symptom_named(fact_text(fact, F_SYMPTOM));
    if (fact_kind(fact) != FACT_SYMPTOM || symptom == SYMPTOM_COUNT)
        return fact_kind(fact) == FACT_ERROR_REPORTED;
    const struct symptom_row *row = know_symptom(symptom);
    return row->role < ROLE_VAGUE && row->cause != CAUSE_HOST_ERROR;
}

void last_words_collect(const last_words_list *list, struct facts *facts) {
    if (!list->count)
        return;
    AUTO_FACTS found = {0};
    struct log_reader *reader = log_reader_create(LAST_WORDS_SOURCE, &found);
    each_item (words, list)
        if (is_recent(words))
            log_reader_feed(reader, string_bytes(words->traceback));
    log_reader_finish(reader);
    AUTO_FACTS kept = {0};
    for (const struct fact *fact = found.first; fact; fact = fact_next(fact))
        if (is_about_gpu(fact))
            facts_add_copy(&kept, fact);
    if (kept.first)
        facts_add_copy(&kept, facts_first(&found, FACT_LOG));
    log_merge(facts, &kept);
}
