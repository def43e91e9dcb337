/* Launches, and which of them get markers. This is the hot path. */
#include <stdlib.h>
#include <string.h>

#include "recorder/caller.h"
#include "recorder/driver.h"
#include "recorder/exit.h"
#include "recorder/failures.h"
#include "recorder/guard.h"
#include "recorder/hooks.h"
#include "recorder/kernels.h"
#include "recorder/streams.h"

/* A kernel's first launches, where most bugs show. */
enum {
    ALWAYS_MARKED_LAUNCHES = 2
};

struct launch {
    struct call *call;
    const void *handle;
    struct kernel *kernel;
    CUstream stream;
    struct ring_launch record;
};

static uint32_t kernel_attribute(const struct launch *launch, CUdevice device,
                                 CUfunction_attribute attribute) {
    int value = 0;
    if (launch->kernel->traits & KERNEL_IN_LIBRARY)
        DRIVER(cuKernelGetAttribute, &value, attribute, (CUkernel)launch->handle, device);
    else
        DRIVER(cuFuncGetAttribute, &value, attribute, (CUfunction)launch->handle);
    return (uint32_t)value;
}

static void read_limits(const struct launch *launch, struct ring_limits *limits) {
    CUdevice device;
    if (!launch->handle || (launch->record.flags & LAUNCH_GRAPH) ||
        DRIVER(cuCtxGetDevice, &device) != CUDA_SUCCESS)
        return;
    for (int axis = 0; axis < 3; axis++) {
        limits->grid[axis] =
            (uint32_t)driver_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X + axis, 0);
        limits->block[axis] =
            (uint32_t)driver_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X + axis, 0);
    }
    limits->threads =
        (uint32_t)driver_attribute(device, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 0);
    limits->kernel_threads =
        kernel_attribute(launch, device, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    limits->shared_bytes =
        kernel_attribute(launch, device, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
    limits->registers = kernel_attribute(launch, device, CU_FUNC_ATTRIBUTE_NUM_REGS);
}

SELDOM static void record_failure(const struct launch *launch, int result) {
    struct thread *thread = launch->call->thread;
    struct ring_failure draft = {.action = FAILED_LAUNCH};
    if (!is_sticky(result)) {
        size_t log_length = thread->log_length;
        memcpy(&draft.launch, &launch->record, sizeof draft.launch);
        read_limits(launch, &draft.limits);
        thread->log_length = log_length;
    }
    failure_record(launch->call, result, &draft);
    thread->failure.kernel = launch->handle;
}

/* A search for the largest launch that fits repeats the kernel with less. A loop that merely goes
 * on to its next item keeps the same block. */
static bool is_retry(const struct launch *launch, const struct ring_failure *failure) {
    return failure->error == CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE ||
           failure->error == CUDA_ERROR_INVALID_CLUSTER_SIZE ||
           launch->record.shared_bytes < failure->launch.shared_bytes ||
           failure->launch.shared_bytes > failure->limits.shared_bytes ||
           memcmp(launch->record.block, failure->launch.block, sizeof launch->record.block) != 0;
}

SELDOM static void settle_earlier_failure(const struct launch *launch) {
    struct thread *thread = launch->call->thread;
    const struct ring_failure *failure = failure_open(thread, FAILED_LAUNCH);
    if (failure && thread->failure.kernel == launch->handle && is_retry(launch, failure))
        failure_handled(thread, HANDLED_RETRIED);
    thread->failure.kernel = NULL;
}

static int launch_for_real(const struct launch *launch) {
    int result = call_logged(launch->call);
    if (result != CUDA_SUCCESS)
        record_failure(launch, result);
    else if (launch->call->thread->failure.kernel)
        settle_earlier_failure(launch);
    return result;
}

/* Under CUDA_LAUNCH_BLOCKING, a launch that returns a fault is the one that caused it. */
SELDOM static bool was_rejected(int result) {
    const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
    return !is_sticky(result) || !blocking || *blocking != '1';
}

/* Default streams wait for other streams, so a change of stream gates the next launch too. */
static bool take_gate(struct stream *stream) {
    _Atomic(struct stream *) *last_used = &stream->context->last_used;
    if (!stream->gated && *last_used == stream)
        return false;
    atomic_store_explicit(&stream->gated, false, memory_order_relaxed);
    atomic_store_explicit(last_used, stream, memory_order_relaxed);
    return true;
}

static int launch_between_markers(const struct launch *launch, struct stream *stream) {
    struct ring_stream *shared = stream_record(stream);
    /* Where two threads launch on one stream at once, their order is not known, and neither
     * launch can be said to have a marker beside it. */
    bool alone = stream->launching++ == 0;
    uint64_t place = ++shared->queued;
    struct ring_launch *record = &shared->launches[place % RING_LAUNCHES];
    memcpy(record, &launch->record, sizeof *record);
    record->sequence = (uint32_t)place;

    uint64_t now = launch->call->time;
    uint32_t earlier_launches = launch->kernel->launches;
    bool is_new = earlier_launches < ALWAYS_MARKED_LAUNCHES;
    if (is_new)
        launch->kernel->launches = earlier_launches + 1;
    bool suspect = launch->kernel->traits & (KERNEL_INDEXING | KERNEL_GRAPH);
    enum marker_need need = suspect ? MARKER_VALUABLE : MARKER_USEFUL;
    bool gated = take_gate(stream);
    bool follows_unmarked = shared->last_marker < 2 * (place - 1) && shared->confirmed < place - 1;

    if (alone && (gated || (follows_unmarked && (is_new || suspect))) &&
        (is_new || marker_affordable(need, now)) &&
        stream_mark(stream, launch->stream, 2 * place - 1) && shared->queued == place)
        record->flags |= LAUNCH_MARKED_BEFORE;

    int result = launch_for_real(launch);
    if (result != CUDA_SUCCESS) {
        if (was_rejected(result))
            record->flags |= LAUNCH_REJECTED;
    } else if (alone && shared->queued == place &&
               (is_new || stream_marker_is_due(stream, place, now) ||
                marker_affordable(need, now)) &&
               stream_mark(stream, launch->stream, 2 * place) && shared->queued == place) {
        record->flags |= LAUNCH_MARKED_AFTER;
    }
    stream->legacy_calls_seen = the_tables->legacy_calls;
    stream->launching--;
    the_ring->launches += result == CUDA_SUCCESS;
    return result;
}

/* For a launch that is captured into a graph, comes after a fault, or has no slot to go in. */
SELDOM static int launch_unrecorded(const struct launch *launch, bool runs) {
    int result = launch_for_real(launch);
    the_ring->untracked_launches += runs && result == CUDA_SUCCESS;
    return result;
}

HOT_PATH OUT_OF_LINE static int run_launch(struct launch *launch) {
    struct call *call = launch->call;
    failure_check_runtime(call->thread);
    launch->record.kernel = launch->kernel->name;
    launch->record.time = call->time;
    if (the_ring->fault.count || stream_is_capturing(launch->stream))
        return launch_unrecorded(launch, false);
    if (!the_tables->exit_hooked)
        exit_install_hook();
    struct stream *stream = stream_get(call->thread, launch->stream);
    if (!stream)
        return launch_unrecorded(launch, true);
    if (launch->stream == CU_STREAM_LEGACY && stream->context->last_used != stream)
        guard_legacy_work(call);
    launch->record.number = the_ring->launches + 1;
    launch->record.caller = caller_capture(call->thread, launch->handle, call->time, false);
    return launch_between_markers(launch, stream);
}

HOT_PATH int hook_LAUNCH(struct call *call) {
    const word *w = call->arguments;
    return run_launch(
        &(struct launch){.call = call,
                         .handle = call_pointer(call, 0),
                         .kernel = kernel_get(call_pointer(call, 0)),
                         .stream = stream_argument(call),
                         .record = {.grid = {(uint32_t)w[1], (uint32_t)w[2], (uint32_t)w[3]},
                                    .block = {(uint32_t)w[4], (uint32_t)w[5], (uint32_t)w[6]},
                                    .shared_bytes = (uint32_t)w[7]}});
}

HOT_PATH int hook_LAUNCH_EX(struct call *call) {
    const CUlaunchConfig *config = call_pointer(call, 0);
    if (!config)
        return call_checked(call);
    return run_launch(&(struct launch){
        .call = call,
        .handle = call_pointer(call, 1),
        .kernel = kernel_get(call_pointer(call, 1)),
        .stream = stream_handle(call, config->hStream),
        .record = {.grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                   .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                   .shared_bytes = config->sharedMemBytes}});
}

int hook_LAUNCH_GRAPH(struct call *call) {
    struct kernel *graph = kernel_find(call_pointer(call, 0));
    return run_launch(&(struct launch){.call = call,
                                       .handle = call_pointer(call, 0),
                                       .kernel = graph ? graph : kernel_get(NULL),
                                       .stream = stream_argument(call),
                                       .record = {.flags = LAUNCH_GRAPH}});
}
