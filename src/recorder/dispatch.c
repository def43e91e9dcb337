#include "recorder/attach.h"
#include "recorder/failures.h"
#include "recorder/hooks.h"
#include "recorder/session.h"

static int (*const hooks[CALL_COUNT])(struct call *) = {
#define CALL(symbol, since, variant, hook, argument) hook_##hook,
#include "recorder/calls.def"
#undef CALL
};

int hook_RESOLVE(struct call *call) {
    return attach_by_query(call);
}

HOT_PATH int hook_PLAIN(struct call *call) {
    return call_checked(call);
}

HOT_PATH OUT_OF_LINE int dispatch(const struct binding *binding, const word arguments[CALL_WORDS],
                                  const void *return_address) {
    struct thread *thread = thread_get();
    struct call call = {binding, arguments, return_address, thread, 0};
    /* A call can come by twice where another library wraps the driver too. */
    if (!thread || thread->in_hook)
        return call_real(&call);
    struct ring_thread *shared = thread->shared;
    /* A time that is a few milliseconds old is cheaper to read. */
    call.time =
        read_clock(session_modes & MODE_MARK_ALL ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE);
    thread->in_hook = true;
    atomic_store_explicit(&shared->calls, shared->calls + 1, memory_order_relaxed);
    atomic_store_explicit(&shared->call, binding->id + 1, memory_order_relaxed);
    int result = hooks[binding->id](&call);
    atomic_store_explicit(&shared->call, 0, memory_order_relaxed);
    thread->in_hook = false;
    return result;
}
