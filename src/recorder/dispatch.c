#include "recorder/attach.h"
#include "recorder/driver.h"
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

int hook_PASS(struct call *call) {
    return call_real(call);
}

int hook_PLAIN(struct call *call) {
    return call_checked(call);
}

OUT_OF_LINE static int run_hook(struct call call) {
    struct ring_thread *shared = call.thread->shared;
    /* A job that began with OpenCL or NCCL had no driver then. */
    if (!driver.cuDriverGetVersion)
        driver_load();
    /* A time that is a few milliseconds old is cheaper to read. */
    call.time =
        read_clock(session_modes & MODE_MARK_ALL ? CLOCK_MONOTONIC : CLOCK_MONOTONIC_COARSE);
    atomic_store_explicit(&shared->calls, shared->calls + 1, memory_order_relaxed);
    atomic_store_explicit(&shared->call, call.binding->id + 1, memory_order_relaxed);
    int result = hooks[call.binding->id](&call);
    atomic_store_explicit(&shared->call, 0, memory_order_relaxed);
    return result;
}

HOT_PATH OUT_OF_LINE int dispatch(const struct binding *binding, const word arguments[CALL_WORDS],
                                  const void *return_address) {
    struct thread *thread = thread_get();
    struct call call = {binding, arguments, return_address, thread, 0};
    /* A call can come by twice where another library wraps the driver too. PyTorch asks for the
     * text of every result, good or bad. */
    if (!thread || thread->in_hook || (binding->id == CALL_cuGetErrorString && !(int)arguments[0]))
        return call_driver(&call);
    thread->in_hook = true;
    if (session_modes & MODE_CHECK)
        checker_prepare(&call);
    int result;
    bool is_launch = binding->id == CALL_cuLaunchKernel || binding->id == CALL_cuLaunchKernelEx;
    if (!is_launch || !launch_routinely(&call, &result))
        result = run_hook(call);
    thread->in_hook = false;
    return result;
}
