/* Markers that close a stream's last launch, queued just before the job could learn its outcome.
 *
 * With core dumps armed, the driver reports a bad store late, and a wait can succeed first. A
 * marker is not written until the store has landed, so then these markers are always queued.
 * Otherwise they only narrow the search, and are queued when the overhead allows.
 *
 * A marker must never add an ordering between streams that the job's own call does not. */
#pragma once

#include "recorder/streams.h"

/* Another thread's default stream cannot be reached later, so each of its launches is marked. */
bool guard_needs_every_marker(const struct stream *stream);
/* Before a wait for the whole context. */
void guard_context(const struct call *call, const struct context *context);
/* Before any work in the legacy stream, after which the blocking streams can take no marker. */
void guard_legacy_work(const struct call *call);
/* Before a wait or a query. Both this and the next give the stream, or null if it has no slot. */
struct stream *guard_wait(const struct call *call, CUstream handle);
/* Before work whose result the host can see: a copy, an event or a callback. */
struct stream *guard_delivery(const struct call *call, CUstream handle);
