/* What the memory checker found in one process. */
#include <string.h>

#include "base/os.h"
#include "binary/demangle.h"
#include "job/checking.h"

const struct ring_checked_kernel *checked_kernel_at(const struct ring *ring, uint64_t number) {
    return &ring->checks.kernels[number < RING_CHECKED_KERNELS ? number : 0];
}

char *stored_text(const struct ring *ring, uint32_t offset) {
    return offset && offset < RING_STORE_BYTES
               ? ring_string(ring->checks.store + offset, RING_STORE_BYTES - offset)
               : NULL;
}

char *checked_kernel_name(const struct ring *ring, uint64_t number) {
    AUTO_FREE char *symbol = stored_text(ring, checked_kernel_at(ring, number)->name);
    return demangle(symbol);
}

void add_known_buffer(const struct process *process, const struct ring_known_buffer *buffer,
                      struct facts *facts) {
    if (!buffer->address)
        return;
    struct fact *fact = process_fact(process, FACT_BUFFER, facts);
    fact_set_integer(fact, F_BYTES, (int64_t)buffer->bytes);
    set_own_caller(fact, process, buffer->allocated_by);
    if (buffer->freed)
        set_own_caller(process_fact(process, FACT_BUFFER_FREED, facts), process, buffer->freed_by);
}

void keep_unless_suppressed(const struct process *process, const struct facts *found,
                            const char *check, struct facts *facts) {
    AUTO_FACTS scratch = {0};
    struct fact *place = facts_add_copy(&scratch, found->first);
    fact_place_at_caller(place, place);
    if (!fact_has(place, F_KERNEL))
        fact_copy_as(place, F_KERNEL, place, F_CALLER);
    struct fact *other = facts_first(found, FACT_OTHER_SIDE);
    if (suppressions_match(&process->checking->suppressions, check, place) ||
        (other && suppressions_match(&process->checking->suppressions, check, other)))
        fact_add_to(facts_first(facts, FACT_GUARDING), F_SUPPRESSED, 1);
    else
        facts_add_all(facts, found);
}

/* For a process that died before it could note the buffer itself. */
static struct ring_known_buffer recorded_buffer(const struct ring *ring, struct bounds bounds) {
    for (size_t i = 0; bounds.start && i < RING_BUFFERS; i++) {
        const struct ring_buffer *buffer = &ring->buffers[i];
        if (buffer->address == bounds.start &&
            (bounds.size ? buffer->bytes == bounds.size : buffer->freed))
            return (struct ring_known_buffer){buffer->address, buffer->bytes, buffer->caller,
                                              .freed = !bounds.size};
    }
    return (struct ring_known_buffer){0};
}

static void add_violation(const struct process *process, const struct ring_violations *violations,
                          size_t index, double time, struct facts *facts) {
    const struct violation *violation = &violations->page.violations[index];
    const struct ring_violation_note *note = &violations->notes[index];
    AUTO_FACTS found = {0};
    struct fact *fact = add_violation_site(process, violations, index, time, &found);
    fact_set_integer(fact, F_ADDRESS, (int64_t)violation->address);
    fact_set_integer(fact, F_BYTES, (int64_t)violation->bytes);
    struct bounds bounds = {violation->bounds.start, PLAIN_SIZE(violation->bounds.size)};
    bool is_freed = violation->bounds.size == SIZE_OF_FREED;
    if (violation->bounds.size & SIZE_IS_RESTRICTED && !is_freed)
        fact_set_flag(fact, F_RESTRICTED, true);
    bool is_buffer = !fact_has(fact, F_SPACE) || same_text(fact_text(fact, F_SPACE), "global");
    struct ring_known_buffer buffer =
        note->buffer.address ? note->buffer : recorded_buffer(process->ring, bounds);
    if (is_buffer && buffer.address)
        bounds = (struct bounds){buffer.address, buffer.bytes};
    if (is_freed)
        fact_set_flag(fact, F_FREED, true);
    if (bounds.size < SIZE_OF_NO_POINTER) {
        fact_set_integer(fact, F_BUFFER_OFFSET, (int64_t)(violation->address - bounds.start));
        fact_set_integer(fact, F_BUFFER_BYTES, (int64_t)bounds.size);
    }
    if (is_buffer && !fact_has(fact, F_VARIABLE))
        add_known_buffer(process, &buffer, &found);
    keep_unless_suppressed(process, &found, SUPPRESS_ACCESS, facts);
}

/* The GPU gives their order, and the host the time at which it saw some of them. */
static void add_violations(const struct process *process, const struct ring_violations *violations,
                           struct facts *facts) {
    double time = process->began;
    for (size_t i = 0; i < MOST_VIOLATIONS; i++) {
        if (!violations->page.violations[i].key)
            continue;
        double seen = ring_seconds(violations->notes[i].time);
        time = (seen > time ? seen : time) + 1e-6;
        (TROUBLE_IN_KEY(violations->page.violations[i].key) ? add_trouble : add_violation)(
            process, violations, i, time, facts);
    }
}

static void add_misuse(const struct process *process, const struct ring_misuse *misuse,
                       struct facts *facts) {
    AUTO_FACTS found = {0};
    struct fact *fact = process_fact(process,
                                     misuse->kind == MISUSE_FREE      ? FACT_BAD_FREE
                                     : misuse->kind == MISUSE_PADDING ? FACT_OVERWRITTEN_PADDING
                                                                      : FACT_BAD_ACCESS,
                                     &found);
    AUTO_FREE char *call = RING_STRING(misuse->call);
    fact_set_real(fact, F_TIME, os_wall_time_of(ring_seconds(misuse->time)));
    set_device(fact, process->ring, misuse->context);
    fact_set_text(fact, F_CALL, call);
    set_own_caller(fact, process, misuse->caller);
    fact_set_integer(fact, F_COUNT, (int64_t)misuse->count);
    fact_set_integer(fact, F_ADDRESS, (int64_t)misuse->address);
    fact_set_integer(fact, F_BUFFER_OFFSET, (int64_t)(misuse->address - misuse->buffer.address));
    fact_set_integer(fact, F_BUFFER_BYTES, (int64_t)misuse->buffer.bytes);
    if (misuse->kind != MISUSE_FREE) {
        fact_set_text(fact, F_ACCESS,
                      misuse->kind == MISUSE_READ ? ACCESS_NAME_READ : ACCESS_NAME_WRITE);
        fact_set_integer(fact, F_BYTES, (int64_t)misuse->bytes);
    }
    if (misuse->buffer.freed && misuse->kind != MISUSE_PADDING)
        fact_set_flag(fact, F_FREED, true);
    for (size_t i = 0; misuse->kind == MISUSE_PADDING && i < RING_SUSPECTS; i++) {
        AUTO_FREE char *name = checked_kernel_name(process->ring, misuse->suspects[i]);
        if (name)
            fact_append_text(fact, F_KERNELS, name);
    }
    if (fact_has(fact, F_KERNELS) && !fact_text_at(fact, F_KERNELS, 1))
        fact_set_text(fact, F_KERNEL, fact_text_at(fact, F_KERNELS, 0));
    add_known_buffer(process, &misuse->buffer, &found);
    keep_unless_suppressed(process, &found,
                           misuse->kind == MISUSE_FREE ? SUPPRESS_FREE : SUPPRESS_ACCESS, facts);
}

static void add_leaks(const struct process *process, struct facts *facts) {
    AUTO_FACTS leaks = {0};
    AUTO_FREE struct fact **by_number = allocate((RING_BUFFERS + 1) * sizeof *by_number);
    SCOPED(number_map_deinit) struct number_map numbers = {0};
    for (size_t i = 0; i < RING_BUFFERS; i++) {
        const struct ring_buffer *buffer = &process->ring->buffers[i];
        if (!buffer->address || buffer->freed)
            continue;
        uint64_t *number =
            number_map_at(&numbers, hash_pair(buffer->caller.stack, buffer->caller.python));
        if (!*number) {
            *number = leaks.count + 1;
            by_number[*number] = process_fact(process, FACT_LEAK, &leaks);
            set_own_caller(by_number[*number], process, buffer->caller);
        }
        fact_add_to(by_number[*number], F_COUNT, 1);
        fact_add_to(by_number[*number], F_BYTES, (int64_t)buffer->bytes);
    }
    each_fact (leak, &leaks, FACT_LEAK) {
        AUTO_FACTS found = {0};
        facts_add_copy(&found, leak);
        keep_unless_suppressed(process, &found, SUPPRESS_LEAK, facts);
    }
}

static bool is_error(uint64_t key) {
    struct trouble_row row = know_trouble(TROUBLE_IN_KEY(key));
    return key && (!TROUBLE_IN_KEY(key) || (row.check && row.ceiling == AT_MOST_ERROR));
}

bool process_has_findings(const struct process *process) {
    const struct ring_checks *checks = &process->ring->checks;
    for (size_t page = 0; page < RING_VIOLATION_PAGES; page++)
        for (size_t i = 0; checks->violations[page].context && i < MOST_VIOLATIONS; i++)
            if (is_error(checks->violations[page].page.violations[i].key))
                return true;
    return checks->misuse_count;
}

void add_check_facts(const struct process *process, struct facts *facts) {
    const struct ring_checks *checks = &process->ring->checks;
    add_coverage(process, facts);
    add_known_gaps(process, facts);
    bool lost_findings = checks->lost_findings;
    for (size_t i = 0; i < RING_VIOLATION_PAGES; i++) {
        if (!checks->violations[i].context)
            continue;
        add_violations(process, &checks->violations[i], facts);
        lost_findings |= checks->violations[i].page.overflowed;
    }
    for (size_t i = 0; i < checks->misuse_count && i < RING_MISUSES; i++)
        add_misuse(process, &checks->misuses[i], facts);
    if (lost_findings)
        facts_add_look(facts, TOPIC_FINDINGS, "there were too many to keep them all");
    if (process->checking->finds_leaks && process->ring->exited && process->has_ended)
        add_leaks(process, facts);
    else if (process->checking->finds_leaks && process->has_ended)
        facts_add_look(facts, TOPIC_LEAKS, "a process did not end through exit()");
}

void add_freed_argument(const struct process *process, struct facts *facts) {
    const char *faulted = fact_text(facts_first(facts, FACT_EXCEPTION), F_KERNEL);
    for (uint32_t i = 1;
         faulted && i <= process->ring->checks.kernel_count && i < RING_CHECKED_KERNELS; i++) {
        const struct ring_known_buffer *buffer = &checked_kernel_at(process->ring, i)->given_freed;
        AUTO_FREE char *name = buffer->address ? checked_kernel_name(process->ring, i) : NULL;
        if (!same_text(name, faulted))
            continue;
        fact_set_text(process_fact(process, FACT_FREED_ARGUMENT, facts), F_KERNEL, name);
        add_known_buffer(process, buffer, facts);
        return;
    }
}
