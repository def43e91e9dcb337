#include "recorder/exit.h"

#include <stdlib.h>
#include <unistd.h>

#include "recorder/driver.h"
#include "recorder/failures.h"
#include "recorder/streams.h"

/* Only a job that exits with work in flight waits at all. */
enum {
    PATIENCE = 100 * 1000 * 1000,
    DUMP_PATIENCE = 1000 * 1000 * 1000,
    POLL_MICROSECONDS = 200
};

static CUresult await_stream(struct stream *stream, CUstream handle, uint64_t deadline) {
    WITH_CONTEXT(stream->context->handle);
    uint64_t queued = stream_record(stream)->queued;
    stream_mark_end(stream, handle);
    CUresult result;
    while ((result = DRIVER(cuStreamQuery, handle)) == CUDA_ERROR_NOT_READY &&
           session_time() < deadline)
        usleep(POLL_MICROSECONDS);
    if (result == CUDA_SUCCESS)
        stream_confirm(stream, queued);
    return result;
}

static void look_for_fault(struct thread *thread) {
    uint64_t start = session_time();
    uint64_t deadline = start + (session_modes & MODE_DUMP ? DUMP_PATIENCE : PATIENCE);
    for (size_t i = 0; i < the_ring->stream_count && !the_ring->fault.count; i++) {
        struct stream *stream = &the_tables->streams[i];
        if (ring_launches_done(the_ring, i) >= stream_record(stream)->queued || stream->launching)
            continue;
        bool pinned = stream_pin(stream);
        bool reachable = pinned && (!stream->owner || stream->owner == thread);
        CUresult result =
            await_stream(stream, reachable ? stream->handle : CU_STREAM_LEGACY, deadline);
        if (pinned)
            stream_unpin(stream);
        if (is_sticky(result))
            failure_store(thread, &(struct ring_failure){.call = "exit",
                                                         .error = result,
                                                         .context = stream_record(stream)->context,
                                                         .entered = start,
                                                         .last_time = session_time()});
    }
}

static void on_exit_of_job(void) {
    struct thread *thread = the_ring ? thread_get() : NULL;
    /* exit() from a signal handler may have interrupted the driver. */
    if (!thread || thread->in_hook || the_tables->captures)
        return;
    thread->in_hook = true;
    failure_check_runtime(thread);
    look_for_fault(thread);
    thread->in_hook = false;
}

SELDOM void exit_install_hook(void) {
    if (!__atomic_exchange_n(&the_tables->exit_hooked, true, __ATOMIC_RELAXED))
        atexit(on_exit_of_job);
}
