/* What the checker keeps in each of the job's contexts, from its first use to its end. */
#include <string.h>

#include "recorder/buffers.h"
#include "recorder/guard.h"
#include "recorder/twins.h"

enum {
    COUNT_PERIOD = 50 * 1000 * 1000
};

/* In the GPU's memory, before the area of tables. */
struct workspace {
    struct tally tally;
    uint64_t graph_table;
    _Alignas(BUFFER_ALIGNMENT) uint64_t empty_table[sizeof(struct buffer_table) / sizeof(uint64_t)];
};

static struct checked_context contexts[RING_CONTEXTS];
static _Atomic int retains[RING_CONTEXTS]; /* of each device's primary context */

bool checker_copy(const struct checked_context *context, uint64_t to, uint64_t from, size_t bytes) {
    if (context->foreign)
        return context->foreign->copy(context, to, from, bytes);
    WITH_CONTEXT(context->handle);
    return context->stream &&
           DRIVER(cuMemcpyAsync, to, from, bytes, context->stream) == CUDA_SUCCESS &&
           DRIVER(cuStreamSynchronize, context->stream) == CUDA_SUCCESS;
}

CUresult checker_wait(const struct call *call, const struct checked_context *context) {
    WITH_CONTEXT(context->handle);
    guard_context(call, context->recorded);
    return DRIVER(cuCtxSynchronize);
}

bool checker_mark_work(const struct checked_context *context, CUevent *event) {
    WITH_CONTEXT(context->handle);
    return !the_tables->captures && !context->foreign &&
           (*event || DRIVER(cuEventCreate, event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS) &&
           DRIVER(cuCtxRecordEvent, context->handle, *event) == CUDA_SUCCESS;
}

CUdeviceptr checker_allocate(const struct checked_context *context, uint64_t bytes) {
    CUdeviceptr address;
    if (context->foreign)
        return context->foreign->allocate(context, bytes);
    return DRIVER(cuMemAlloc, &address, bytes) == CUDA_SUCCESS ? address : 0;
}

struct ring_violations *checker_take_page(const struct checked_context *context) {
    for (size_t i = 0; i < RING_VIOLATION_PAGES; i++) {
        struct ring_violations *violations = &the_ring->checks.violations[i];
        if (violations->context)
            continue;
        violations->context = (uint32_t)context_index(context->recorded) + 1;
        return violations;
    }
    return NULL;
}

void checker_give_page_back(const struct checked_context *context) {
    bool is_blank = context->violations;
    for (size_t i = 0; is_blank && i < MOST_VIOLATIONS; i++)
        is_blank = !context->violations->page.violations[i].key;
    if (is_blank)
        context->violations->context = 0;
}

void checker_set_up_workspace(struct checked_context *context, uint64_t page) {
    static struct workspace initial;
    CUdeviceptr memory =
        checker_allocate(context, offsetof(struct workspace, empty_table) + TABLE_AREA_BYTES);
    if (!memory)
        return;
    initial.tally.page = page;
    initial.graph_table = initial.empty_table[0] = memory + offsetof(struct workspace, empty_table);
    if (!checker_copy(context, memory, (word)&initial, sizeof initial))
        return;
    context->tally = memory;
    context->graph_table = memory + offsetof(struct workspace, graph_table);
    context->tables = initial.graph_table;
    context->table_end = context->tables + BUFFER_ALIGNMENT;
}

struct checked_context *checked_context_get(CUcontext handle) {
    if (context_is_opencl(handle))
        return (struct checked_context *)((char *)handle - 1);
    struct context *recorded = context_get(handle);
    struct checked_context *context = recorded ? &contexts[context_index(recorded)] : NULL;
    if (!context || context->handle == handle)
        return context;
    WITH_CONTEXT(handle);
    *context = (struct checked_context){
        recorded, handle, recorded->device,
        .total_bytes = the_ring->contexts[context_index(recorded)].total_bytes};
    context->granule = guard_granule(context->device);
    context->multiprocessors =
        (uint64_t)driver_attribute(context->device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 1);
    CUdeviceptr page;
    if (DRIVER(cuStreamCreate, &context->stream, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS &&
        (context->violations = checker_take_page(context)) &&
        context_map_host(context->violations, sizeof context->violations->page, &page))
        checker_set_up_workspace(context, page);
    return context;
}

static void check_unread_canary(struct buffer *buffer, void *context) {
    if (buffer_is_own(buffer) && buffer->context == context &&
        (!buffer->known.freed || buffer->unchecked_uses))
        canary_check(buffer);
}

static void take_stock(struct checked_context *context) {
    findings_settle(context);
    findings_count(context);
    buffers_each(check_unread_canary, context);
    for (struct buffer *buffer = context->closing.first; buffer; buffer = buffer->next)
        canary_check(buffer);
    for (struct buffer *buffer = context->waiting.first; buffer; buffer = buffer->next)
        canary_check(buffer);
}

static bool is_alive(const struct checked_context *context) {
    return DRIVER(cuCtxGetApiVersion, context->handle, &(unsigned){0}) == CUDA_SUCCESS;
}

void checker_finish(void) {
    if (the_ring->forked_after_init || the_ring->fault.count)
        return;
    LOCKED;
    for (size_t i = 0; i < RING_CONTEXTS; i++)
        if (contexts[i].handle)
            take_stock(&contexts[i]);
}

static void forget(struct checked_context *context) {
    allocator_forget(context);
    handles_forget_in(context->handle);
    checker_give_page_back(context);
    *context = (struct checked_context){0};
}

static bool is_named_by(const struct call *call, const struct checked_context *context) {
    return context->handle && (call->binding->id == CALL_cuCtxDestroy_v2
                                   ? context->handle == call_pointer(call, 0)
                                   : context->device == (CUdevice)call->arguments[0]);
}

/* Only a device's last release ends its context, and frameworks release it all the time. */
int check_END_CONTEXT(const struct call *call) {
    enum call_id id = call->binding->id;
    bool is_release =
        id == CALL_cuDevicePrimaryCtxRelease || id == CALL_cuDevicePrimaryCtxRelease_v2;
    bool goes_on = is_release && --retains[(unsigned)call->arguments[0] % RING_CONTEXTS] > 0;
    for (size_t i = 0; i < RING_CONTEXTS && !goes_on; i++) {
        if (!is_named_by(call, &contexts[i]) || the_ring->fault.count)
            continue;
        if (!is_release)
            checker_wait(call, &contexts[i]);
        LOCKED;

        take_stock(&contexts[i]);
    }
    int result = call_driver(call);
    LOCKED;
    for (size_t i = 0; result == CUDA_SUCCESS && i < RING_CONTEXTS; i++)
        if (is_named_by(call, &contexts[i]) &&
            (id == CALL_cuCtxDestroy_v2 || !is_alive(&contexts[i])))
            forget(&contexts[i]);
    return result;
}

int check_START(const struct call *call) {
    int result = call_driver(call);
    caches_turn_off();
    if (result == CUDA_SUCCESS && call->binding->id != CALL_cuInit)
        retains[(unsigned)call->arguments[1] % RING_CONTEXTS]++;
    return result;
}

int check_WAIT(const struct call *call) {
    int result = call_driver(call);
    LOCKED;
    for (size_t i = 0; result == CUDA_SUCCESS && i < RING_CONTEXTS; i++) {
        if (!contexts[i].handle)
            continue;
        findings_settle(&contexts[i]);
        if (contexts[i].has_violations &&
            budget_take(&contexts[i].counts_paid_until, call->time, COUNT_PERIOD, 8))
            findings_count(&contexts[i]);
    }
    return result;
}

static void open_to_peers(struct buffer *buffer, void *context) {
    if (buffer->context == context && buffer->mapping)
        guard_open_to_peers(buffer);
}

/* The driver's own switch does not cover memory that was mapped by hand. */
int check_ENABLE_PEER(const struct call *call) {
    int result = call_driver(call);
    LOCKED;
    struct checked_context *owner = result ? NULL : checked_context_get(call_pointer(call, 0));
    CUdevice reader;
    if (owner && DRIVER(cuCtxGetDevice, &reader) == CUDA_SUCCESS && reader < 64) {
        owner->peers |= (uint64_t)1 << reader;
        buffers_each(open_to_peers, owner);
    }
    return result;
}
