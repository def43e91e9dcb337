#include "recorder/guard.h"

static bool dumps_armed(void) {
    return session_modes & MODE_DUMP;
}

bool guard_needs_every_marker(const struct stream *stream) {
    return dumps_armed() && stream->owner && the_tables->thread_count > 1;
}

static void guard_streams(const struct call *call, const struct context *context,
                          bool only_blocking) {
    for (size_t i = 0; i < the_ring->stream_count; i++) {
        struct stream *stream = &the_tables->streams[i];
        if (stream->context == context && (stream->blocking || !only_blocking) &&
            stream_end_is_unmarked(stream) && stream_pin(stream, call->thread)) {
            WITH_CONTEXT(context->handle);
            stream_mark_end(stream, stream->handle);
            stream_unpin(stream);
        }
    }
}

void guard_context(const struct call *call, const struct context *context) {
    if (dumps_armed())
        guard_streams(call, context, false);
}

void guard_legacy_work(const struct call *call) {
    const struct context *context = dumps_armed() ? context_find(context_current()) : NULL;
    if (context)
        guard_streams(call, context, true);
}

static struct stream *find_behind_guard(const struct call *call, CUstream handle) {
    if (handle == CU_STREAM_LEGACY)
        guard_legacy_work(call);
    return stream_find(call->thread, handle);
}

static void guard(const struct call *call, struct stream *stream, CUstream handle) {
    if (stream_end_is_unmarked(stream) &&
        (dumps_armed() || marker_affordable(MARKER_USEFUL, call->time)))
        stream_mark_end(stream, handle);
}

/* A marker behind work in a stream that this one waits for would wait for that work too. */
static bool marker_would_wait(const struct stream *stream, CUstream handle) {
    if (handle == CU_STREAM_LEGACY) {
        const struct stream *last = stream->context->last_used;
        return last && last->blocking;
    }
    return stream->blocking && stream->legacy_calls_seen != the_tables->legacy_calls;
}

struct stream *guard_wait(const struct call *call, CUstream handle) {
    struct stream *stream = find_behind_guard(call, handle);
    if (stream && !marker_would_wait(stream, handle))
        guard(call, stream, handle);
    return stream;
}

struct stream *guard_delivery(const struct call *call, CUstream handle) {
    struct stream *stream = find_behind_guard(call, handle);
    if (stream)
        guard(call, stream, handle);
    return stream;
}
