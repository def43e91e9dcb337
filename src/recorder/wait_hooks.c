/* Everything else that a stream does: waits, events and copies. */
#include "recorder/failures.h"
#include "recorder/guard.h"
#include "recorder/hooks.h"

/* The launches that a wait starting now will cover. One that another thread has counted may not
 * have reached the driver yet. */
static uint64_t launches_covered(const struct stream *stream) {
    uint64_t queued = stream_record(stream)->queued;
    return stream->launching ? 0 : queued;
}

static int wait_for_gpu(struct call *call) {
    failure_check_runtime(call->thread);
    int result = call_checked_as(call, FAILED_WAIT);
    if (result == CUDA_ERROR_NOT_READY)
        atomic_store_explicit(&the_ring->last_not_ready, call->time, memory_order_relaxed);
    return result;
}

static int wait_for_context(struct call *call, CUcontext handle) {
    struct context *context = context_find(handle ? handle : context_current());
    if (context)
        guard_context(call, context);
    uint64_t covered[RING_STREAMS];
    size_t count = context ? the_ring->stream_count : 0;
    for (size_t i = 0; i < count; i++) {
        const struct stream *stream = &the_tables->streams[i];
        covered[i] = stream->context == context ? launches_covered(stream) : 0;
    }
    int result = wait_for_gpu(call);
    for (size_t i = 0; result == CUDA_SUCCESS && i < count; i++)
        stream_confirm(&the_tables->streams[i], covered[i]);
    return result;
}

int hook_WAIT_CONTEXT(struct call *call) {
    return wait_for_context(call, NULL);
}

int hook_WAIT_GIVEN_CONTEXT(struct call *call) {
    return wait_for_context(call, call_pointer(call, 0));
}

static int wait_for_stream(struct call *call, struct stream *stream) {
    uint64_t covered = stream ? launches_covered(stream) : 0;
    int result = wait_for_gpu(call);
    if (stream && result == CUDA_SUCCESS)
        stream_confirm(stream, covered);
    return result;
}

int hook_WAIT_STREAM(struct call *call) {
    return wait_for_stream(call, guard_wait(call, stream_argument(call)));
}

int hook_COPY_AND_WAIT(struct call *call) {
    return wait_for_stream(call, guard_delivery(call, stream_argument(call)));
}

static int enqueue(struct call *call, struct stream *stream) {
    if (stream)
        atomic_store_explicit(&stream->gated, true, memory_order_relaxed);
    return wait_for_gpu(call);
}

int hook_DELIVER(struct call *call) {
    return enqueue(call, guard_delivery(call, stream_argument(call)));
}

int hook_ENQUEUE(struct call *call) {
    CUstream handle = stream_argument(call);
    if (handle == CU_STREAM_LEGACY)
        guard_legacy_work(call);
    return enqueue(call, stream_find(call->thread, handle));
}

static struct event *event_slot(CUevent handle) {
    return &the_tables->events[hash_word((word)handle) % EVENT_SLOTS];
}

/* The stream that an event was last recorded in, and how many launches came before it. */
static struct stream *event_place(CUevent handle, uint64_t *launches) {
    const struct event *event = event_slot(handle);
    uint64_t place = event->place;
    *launches = place / RING_STREAMS;
    return handle && event->handle == handle && event->place == place
               ? &the_tables->streams[place % RING_STREAMS]
               : NULL;
}

int hook_RECORD_EVENT(struct call *call) {
    struct stream *stream = guard_delivery(call, stream_argument(call));
    uint64_t covered =
        stream && !stream_is_capturing(stream_argument(call)) ? launches_covered(stream) : 0;
    struct event *event = event_slot(call_pointer(call, 0));
    event->handle = NULL;
    int result = call_checked(call);
    if (covered && result == CUDA_SUCCESS) {
        event->place = covered * RING_STREAMS + stream_index(stream);
        event->handle = call_pointer(call, 0);
    }
    return result;
}

/* A new event may get an old one's handle, and waiting on it succeeds at once. */
int hook_CREATE_EVENT(struct call *call) {
    int result = call_checked(call);
    if (result == CUDA_SUCCESS)
        event_slot(*(CUevent *)call_pointer(call, 0))->handle = NULL;
    return result;
}

int hook_WAIT_EVENT(struct call *call) {
    uint64_t covered;
    struct stream *stream = event_place(call_pointer(call, 0), &covered);
    int result = wait_for_gpu(call);
    if (stream && result == CUDA_SUCCESS)
        stream_confirm(stream, covered);
    return result;
}

int hook_JOIN_EVENT(struct call *call) {
    uint64_t covered;
    struct stream *source = event_place(call_pointer(call, 1), &covered);
    struct stream *waiter = stream_find(call->thread, stream_argument(call));
    int result = enqueue(call, waiter);
    if (source && waiter && source != waiter && result == CUDA_SUCCESS && !the_tables->captures) {
        struct ring_stream *record = stream_record(source);
        record->joined_by = 0;
        record->joined_launch = covered;
        record->joined_at = stream_record(waiter)->queued;
        record->joined_by = (uint32_t)stream_index(waiter) + 1;
    }
    return result;
}

int hook_DESTROY_STREAM(struct call *call) {
    CUstream handle = call_pointer(call, 0);
    struct stream *stream = handle ? stream_find(call->thread, handle) : NULL;
    if (stream) {
        /* Its work runs on, and no later wait can name it. */
        stream_mark_end(stream, handle);
        stream_close(stream);
    }
    return call_checked(call);
}
