/* The job's calls that make, free and ask about buffers. */
#include <string.h>

#include "recorder/caller.h"
#include "recorder/modules.h"
#include "recorder/shadows.h"
#include "recorder/streams.h"

enum {
    MOST_WAITING = 1024
};

static void watch(const struct call *call, enum buffer_kind kind, uint64_t address,
                  uint64_t bytes) {
    LOCKED;
    bool is_allocation = kind == BUFFER_FOREIGN || kind == BUFFER_CAPTURED;
    struct buffer buffer = {address,
                            address + bytes + is_allocation,
                            kind,
                            {address, bytes, .allocated_by = caller_of(call)},
                            .context = checked_context_get(context_current())};
    if (kind == BUFFER_VARIABLE)
        buffer.module = call_pointer(call, 2);
    else if (kind == BUFFER_FOREIGN)
        buffer.driver_id = buffer_driver_id(address);
    buffer.is_on_host = call->binding->id == CALL_cuMemAllocHost_v2 ||
                        call->binding->id == CALL_cuMemHostAlloc ||
                        call->binding->id == CALL_cuMemAllocManaged;
    the_ring->checks.unguarded += is_allocation;
    const struct buffer *old = kind == BUFFER_VARIABLE ? buffers_find(address) : NULL;
    bool is_new =
        address && bytes && !(old && old->known.address == address && old->known.bytes == bytes);
    struct buffer *added = is_new ? buffers_add(&buffer) : NULL;
    /* The host may write to the others, unseen. */
    if (added && kind == BUFFER_FOREIGN && call->binding->id == CALL_cuMemAllocAsync)
        written_begin(added);
    else if (added && kind != BUFFER_VARIABLE)
        added->written.gap = GAP_HOST_MEMORY;
}

/* Answers a call with a buffer of the checker's. False leaves it to the driver. */
static bool give_own_buffer(const struct call *call, CUresult *result) {
    CUdeviceptr *address = call_pointer(call, 0);
    *result = CUDA_SUCCESS;
    const struct buffer *buffer = address ? allocator_take(call, call->arguments[1], result) : NULL;
    if (buffer)
        *address = buffer->known.address;
    return buffer || *result;
}

int check_ALLOCATE(const struct call *call) {
    CUdeviceptr *address = call_pointer(call, 0);
    CUresult result;
    caches_turn_off();
    if (give_own_buffer(call, &result))
        return (int)result;
    /* The card may have room for the buffer, but not for its padding. */
    result = (CUresult)call_driver(call);
    if (result == CUDA_SUCCESS && address)
        watch(call, BUFFER_REGISTERED, *address, call->arguments[1]);
    return (int)result;
}

int check_ALLOCATE_PITCHED(const struct call *call) {
    CUdeviceptr *address = call_pointer(call, 0);
    size_t *pitch = call_pointer(call, 1);
    uint64_t row = round_up(call->arguments[2], BUFFER_ALIGNMENT);
    unsigned element = (unsigned)call->arguments[4];
    uint64_t bytes;
    CUresult result = CUDA_SUCCESS;
    bool is_valid = address && pitch && (element == 4 || element == 8 || element == 16) &&
                    !__builtin_mul_overflow(row, call->arguments[3], &bytes);
    const struct buffer *buffer = is_valid ? allocator_take(call, bytes, &result) : NULL;
    if (!buffer)
        return result ? (int)result : call_driver(call);
    *address = buffer->known.address;
    *pitch = row;
    return CUDA_SUCCESS;
}

/* What the checker has pooled may be what the call lacks. */
int check_NEED_ROOM(const struct call *call) {
    int result = call_driver(call);
    return result == CUDA_ERROR_OUT_OF_MEMORY && allocator_make_room(call) ? call_driver(call)
                                                                           : result;
}

/* XLA's only allocator that asks for each array's own size takes it from a pool, and needs nothing
 * else of that pool. */
static bool is_array_of_xla(const struct call *call) {
    struct module caller;
    return call->binding->id == CALL_cuMemAllocFromPoolAsync &&
           module_find((word)call->return_address, &caller) &&
           (strstr(caller.path, "/xla_cuda_plugin.so") || strstr(caller.path, "/xla_extension.so"));
}

int check_ALLOCATE_FOREIGN(const struct call *call) {
    enum call_id id = call->binding->id;
    uint64_t bytes = call->arguments[1];
    bool is_captured = (id == CALL_cuMemAllocAsync || id == CALL_cuMemAllocFromPoolAsync) &&
                       stream_is_capturing(stream_handle(
                           call, call_pointer(call, id == CALL_cuMemAllocAsync ? 2 : 3)));
    CUresult own;
    if (!is_captured && is_array_of_xla(call) && give_own_buffer(call, &own))
        return (int)own;
    int result = call_driver_with(
        call, 1, bytes && bytes < SIZE_OF_NO_POINTER ? bytes + LEAST_PADDING : bytes);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        return check_NEED_ROOM(call);
    if (result == CUDA_SUCCESS)
        watch(call, is_captured ? BUFFER_CAPTURED : BUFFER_FOREIGN,
              *(uint64_t *)call_pointer(call, 0), bytes);
    return result;
}

int check_REGISTER(const struct call *call) {
    int result = call_driver(call);
    if (result == CUDA_SUCCESS)
        watch(call, BUFFER_REGISTERED, call->arguments[0], call->arguments[1]);
    return result;
}

int check_UNREGISTER(const struct call *call) {
    {
        LOCKED;
        struct buffer *buffer = buffers_find(call->arguments[0]);
        if (buffer && buffer->kind == BUFFER_REGISTERED)
            buffers_remove(buffer);
    }
    return call_driver(call);
}

int check_FIND_VARIABLE(const struct call *call) {
    size_t own_size;
    size_t *size = call->arguments[1] ? call_pointer(call, 1) : &own_size;
    int result = call_driver_with(call, 1, (word)size);
    if (result == CUDA_SUCCESS && call->arguments[0])
        watch(call, BUFFER_VARIABLE, *(CUdeviceptr *)call_pointer(call, 0), *size);
    return result;
}

static void forget_captured(struct buffer *buffer, void *unused) {
    (void)unused;
    if (buffer->kind == BUFFER_CAPTURED)
        buffers_remove(buffer);
}

int check_END_CAPTURE(const struct call *call) {
    int result = call_driver(call);
    LOCKED;
    buffers_each(forget_captured, NULL);
    return result;
}

/* Its own free did not wait for the GPU, where that of any other caller does. */
static bool comes_from_cache(struct ring_caller caller) {
    const char *stack = caches_are_off() ? ring_text(the_ring, caller.stack) : NULL;
    return stack && (strstr(stack, "/libc10_cuda.so") || strstr(stack, "/cupy_backends/"));
}

enum freeing {
    BY_DRIVER,
    BY_DRIVER_IF_IT_CAN,
    REFUSED,
    LATER,
    NOW
};

static enum freeing note_free(const struct call *call, struct checked_context **owner) {
    LOCKED;
    uint64_t address = call->arguments[0];
    enum call_id id = call->binding->id;
    struct buffer *buffer = buffers_find(address);
    if (!buffer || buffer->kind > BUFFER_REGISTERED ||
        (buffer_is_own(buffer) && id == CALL_cuMemFreeHost))
        return BY_DRIVER;
    if (buffer->known.freed || buffer->known.address != address) {
        findings_add_misuse(call, MISUSE_FREE, address, 0, buffer);
        return buffer_is_own(buffer) ? REFUSED : BY_DRIVER;
    }
    /* A graph frees it anew at each launch, and never in the order of the host's calls. */
    if (!buffer_is_own(buffer) && (buffer->kind != BUFFER_FOREIGN || the_tables->captures)) {
        buffers_remove(buffer);
        return BY_DRIVER;
    }
    struct ring_caller caller = caller_of(call);
    bool is_from_cache = comes_from_cache(caller);
    /* A framework's cache would have kept it for the graph that is being captured. */
    if (the_tables->captures && is_from_cache)
        return LATER;
    regions_forget(buffer->reach_start, buffer->reach_end);
    buffer->known.freed = true;
    buffer->known.freed_by = caller;
    buffers_version++;
    if (!buffer_is_own(buffer)) {
        buffers_keep_freed(buffer);
        return BY_DRIVER_IF_IT_CAN;
    }
    *owner = buffer->context;
    buffer_list_add(&buffer->context->waiting, buffer);
    bool may_wait = (is_from_cache && the_ring->checks.torch_cache != CACHE_ON_AGAIN) ||
                    id == CALL_cuMemFreeAsync;
    return may_wait && buffer->context->waiting.count < MOST_WAITING ? LATER : NOW;
}

int check_FREE(const struct call *call) {
    struct checked_context *owner = NULL;
    enum freeing freeing = note_free(call, &owner);
    if (freeing >= REFUSED)
        return freeing == REFUSED ? CUDA_ERROR_INVALID_VALUE
               : freeing == NOW   ? (int)allocator_drain(call, owner)
                                  : CUDA_SUCCESS;
    int result = call_driver(call);
    LOCKED;
    struct buffer *kept =
        result && freeing == BY_DRIVER_IF_IT_CAN ? buffers_find(call->arguments[0]) : NULL;
    if (kept && kept->kind == BUFFER_FOREIGN)
        buffers_remove(kept);
    return result;
}

/* What is pooled is as good as free. */
int check_FREE_MEMORY(const struct call *call) {
    int result = call_driver(call);
    LOCKED;
    const struct checked_context *context = result ? NULL : checked_context_get(context_current());
    if (context && call->arguments[0])
        *(size_t *)call_pointer(call, 0) +=
            context->pooled_bytes + context->waiting.bytes + context->closing.bytes +
            context->shadows.bytes + (the_ring->checks.has_graph_nodes ? 0 : context->maps.bytes);
    return result;
}
