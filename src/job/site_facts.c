/* The places in a kernel's code that its findings name by number. */
#include <string.h>

#include "base/os.h"
#include "dump/source_text.h"
#include "job/checking.h"

/* Gives the line of the module's list, or null if it is shorter. */
static const char *site_line(const struct ring *ring, uint32_t kernel, uint32_t site) {
    uint32_t offset = checked_kernel_at(ring, kernel)->sites;
    const char *line =
        offset && offset < RING_STORE_BYTES && site ? ring->checks.store + offset : NULL;
    const char *end = line ? line + strnlen(line, RING_STORE_BYTES - offset) : NULL;
    for (; line && site > 1; site--) {
        line = memchr(line, '\n', (size_t)(end - line));
        line += line != NULL;
    }
    return line == end ? NULL : line;
}

struct fact *add_site(const struct ring *ring, uint32_t kernel, uint32_t site, enum fact_kind kind,
                      struct facts *facts) {
    const char *line = site_line(ring, kernel, site);
    size_t room = line ? (size_t)(ring->checks.store + RING_STORE_BYTES - line) : 0;
    json_auto_t *object = line ? json_loadb(line, room, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
    AUTO_FACTS read = {0};
    error_destroy(object ? facts_add_json(&read, object) : NULL);
    struct fact *fact = facts_add(facts, kind);
    if (facts_first(&read, FACT_BAD_ACCESS))
        fact_update(fact, read.first);
    struct source_line source = {fact_text(fact, F_FILE),
                                 (uint64_t)fact_integer(fact, F_FILE_BYTES),
                                 (int)fact_integer(fact, F_LINE), NULL};
    AUTO_FREE char *code = source.file ? source_text(&source, NULL) : NULL;
    fact_set_text(fact, F_CODE, code);
    fact_unset(fact, F_FILE_BYTES);
    return fact;
}

uint32_t nearest_site(const struct ring *ring, uint32_t kernel, uint32_t site, uint32_t low_bits) {
    const uint32_t period = 1 << SITE_BITS;
    uint32_t above = site + (low_bits - site) % period;
    bool is_nearer = above <= period || above - site < period / 2;
    return is_nearer && site_line(ring, kernel, above) ? above : above - period;
}

struct fact *add_violation_site(const struct process *process,
                                const struct ring_violations *violations, size_t index, double time,
                                struct facts *facts) {
    const struct violation *violation = &violations->page.violations[index];
    const struct ring_violation_note *note = &violations->notes[index];
    uint32_t number = KERNEL_IN_KEY(violation->key);
    bool is_trouble = TROUBLE_IN_KEY(violation->key);
    struct fact *fact = add_site(process->ring, number, (uint32_t)violation->key & ~KEY_OF_FREED,
                                 is_trouble ? FACT_TROUBLE : FACT_BAD_ACCESS, facts);
    AUTO_FREE char *kernel = checked_kernel_name(process->ring, number);
    AUTO_FREE char *binary =
        stored_text(process->ring, checked_kernel_at(process->ring, number)->binary);
    fact_set_integer(fact, F_PID, process->pid);
    fact_set_real(fact, F_TIME, os_wall_time_of(time));
    set_device(fact, process->ring, violations->context);
    fact_set_text(fact, F_KERNEL, kernel);
    fact_set_text(fact, F_BINARY, binary);
    fact_set_triple(fact, F_BLOCK, violation->block);
    fact_set_triple(fact, F_THREAD, violation->thread);
    uint64_t count = note->count > violation->count ? note->count : violation->count;
    fact_set_integer(fact, F_COUNT, count ? (int64_t)count : 1);
    if (!violations->counted || !note->count || (is_trouble && count >= MOST_COUNTED))
        fact_set_flag(fact, F_LOWER_BOUND, true);
    return fact;
}
