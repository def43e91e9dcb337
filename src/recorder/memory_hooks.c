/* Allocations: which buffers exist, and what was free when one failed. */
#include "recorder/caller.h"
#include "recorder/driver.h"
#include "recorder/failures.h"
#include "recorder/hooks.h"
#include "recorder/session.h"
#include "recorder/tables.h"

enum {
    WAYS = 16
};

static struct ring_buffer *slot_at(uint64_t address, size_t way) {
    return &the_ring->buffers[(hash_word(address) + way) % RING_BUFFERS];
}

static struct ring_buffer *find_buffer(uint64_t address) {
    for (size_t way = 0; way < WAYS && slot_at(address, way)->address; way++)
        if (slot_at(address, way)->address == address)
            return slot_at(address, way);
    return NULL;
}

/* An empty slot, else the oldest freed buffer, else the oldest live one. */
static struct ring_buffer *spare_slot(uint64_t address) {
    struct ring_buffer *best = slot_at(address, 0);
    for (size_t way = 1; way < WAYS && best->address; way++) {
        struct ring_buffer *slot = slot_at(address, way);
        if (!slot->address || (slot->freed != best->freed ? slot->freed : slot->time < best->time))
            best = slot;
    }
    return best;
}

static void release(struct ring_buffer *buffer) {
    if (buffer->address && !buffer->freed)
        the_ring->held_bytes -= buffer->bytes;
    buffer->freed = true;
}

static void add_buffer(const struct call *call, uint64_t address, uint64_t bytes) {
    struct ring_caller caller = caller_of(call);
    session_lock();
    if (address && !the_ring->fault.count) {
        struct ring_buffer *slot = find_buffer(address);
        slot = slot ? slot : spare_slot(address);
        release(slot);
        *slot = (struct ring_buffer){address, bytes, caller, session_time(), false};
        the_ring->held_bytes += bytes;
    }
    session_unlock();
}

/* Frees the buffer at `address` and, within `bytes` of it, those that follow it directly. */
static int free_buffers(struct call *call, uint64_t address, uint64_t bytes) {
    uint64_t start = session_time(); /* another thread may get the address before we note this */
    int result = call_checked(call);
    session_lock();
    for (uint64_t at = address; result == CUDA_SUCCESS && !the_ring->fault.count;) {
        struct ring_buffer *buffer = find_buffer(at);
        if (!buffer || buffer->time > start)
            break;
        release(buffer);
        at += buffer->bytes;
        if (!buffer->bytes || at - address >= bytes)
            break;
    }
    session_unlock();
    return result;
}

static void record_failure(const struct call *call, int result, uint64_t bytes, bool host_memory) {
    struct ring_failure draft = {.action = FAILED_ALLOCATE,
                                 .bytes = bytes,
                                 .held_bytes = the_ring->held_bytes,
                                 .host_memory = host_memory};
    size_t free_bytes = 0;
    size_t total_bytes;
    draft.has_free_bytes = result == CUDA_ERROR_OUT_OF_MEMORY && !host_memory &&
                           DRIVER(cuMemGetInfo, &free_bytes, &total_bytes) == CUDA_SUCCESS;
    draft.free_bytes = free_bytes;
    failure_record(call, result, &draft);
    the_tables->allocation_failed = true;
}

/* An allocator frees its cache and asks again, not always from the same thread. */
static void note_retry(uint64_t bytes, bool host_memory) {
    bool still_failed = false;
    session_lock();
    for (size_t i = 0; i < RING_FAILURES; i++) {
        struct ring_failure *failure = &the_ring->failures[i];
        if (failure->action != FAILED_ALLOCATE || !failure->unhandled)
            continue;
        if (failure->bytes <= bytes && failure->host_memory == host_memory) {
            failure->unhandled = 0;
            failure->handling = HANDLED_RETRIED;
        } else {
            still_failed = true;
        }
    }
    the_tables->allocation_failed = still_failed;
    session_unlock();
}

static int allocate(struct call *call, uint64_t bytes, bool host_memory) {
    failure_check_runtime(call->thread);
    int result = call_logged(call);
    if (result != CUDA_SUCCESS)
        record_failure(call, result, bytes, host_memory);
    else if (the_tables->allocation_failed)
        note_retry(bytes, host_memory);
    the_ring->successes[FAILED_ALLOCATE] += result == CUDA_SUCCESS;
    return result;
}

int hook_ALLOCATE(struct call *call) {
    int result = allocate(call, call->arguments[1], false);
    if (result == CUDA_SUCCESS)
        add_buffer(call, *(CUdeviceptr *)call_pointer(call, 0), call->arguments[1]);
    return result;
}

int hook_ALLOCATE_PITCHED(struct call *call) {
    uint64_t rows = call->arguments[3];
    int result = allocate(call, call->arguments[2] * rows, false);
    if (result == CUDA_SUCCESS)
        add_buffer(call, *(CUdeviceptr *)call_pointer(call, 0),
                   *(size_t *)call_pointer(call, 1) * rows);
    return result;
}

int hook_ALLOCATE_PHYSICAL(struct call *call) {
    return allocate(call, call->arguments[1], false);
}

int hook_ALLOCATE_HOST(struct call *call) {
    return allocate(call, call->arguments[1], true);
}

int hook_MAP(struct call *call) {
    int result = call_checked(call);
    if (result == CUDA_SUCCESS)
        add_buffer(call, call->arguments[0], call->arguments[1]);
    return result;
}

int hook_UNMAP(struct call *call) {
    return free_buffers(call, call->arguments[0], call->arguments[1]);
}

int hook_FREE(struct call *call) {
    return free_buffers(call, call->arguments[0], 0);
}
