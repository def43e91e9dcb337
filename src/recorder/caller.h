/* Who made a call: its host stack and its Python line. */
#pragma once

#include "recorder/calls.h"
#include "recorder/thread.h"

/* The site of the current call, or null if it is new. `subject` is its kernel or null, and `bottom`
 * is where its arguments stand. */
struct site *site_find(struct thread *thread, const void *subject, const word *bottom);
/* A new site costs microseconds, so this too gives null when too many have been new of late. */
struct site *site_get(const struct call *call, const void *subject);

/* `site` may be null. */
struct ring_caller caller_at(struct thread *thread, const struct site *site);
struct ring_caller caller_of_failure(struct thread *thread);

static inline struct ring_caller caller_of(const struct call *call) {
    return caller_at(call->thread, site_get(call, NULL));
}

static inline bool same_caller(struct ring_caller a, struct ring_caller b) {
    return a.stack == b.stack && a.python == b.python;
}
