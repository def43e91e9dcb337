/* Serves the job's cuMemAlloc from guarded memory. A freed buffer waits until the GPU is done with
 * it. It is then unmapped while the time allows, so that a later use faults, or else pooled. */
#include <string.h>

#include "recorder/caller.h"
#include "recorder/shadows.h"

enum {
    MOST_UNMAPPED = 2048,
    /* Unmapping may take this long, and then one part in so many of the job's time. Mapping anew
     * costs up to four times as much again. */
    UNMAP_ALLOWANCE = 40 * 1000 * 1000,
    UNMAP_TIME_SHARE = 250,
    SMALL_SHARE = 16, /* of the card, for buffers that fill less than a granule */
    BATCH = 32,       /* of freed buffers */
    MOST_UNCHECKED_USES = 64,
    WORTH_A_WAIT = 512,
    FARTHEST_MATCH = 32
};

static uint64_t unmaps_paid_until;

/* Buffers with a canary are kept apart from those that fill their last unit. */
static struct buffer_list *bucket_of(struct checked_context *context, uint64_t capacity,
                                     uint64_t bytes) {
    return &context->pool[hash_word(capacity + (bytes % BUFFER_ALIGNMENT != 0)) % POOL_BUCKETS];
}

static void unmap(struct buffer *buffer) {
    buffer->context->single_granules -=
        buffer->mapping && buffer->capacity == buffer->context->granule;
    guard_unmap(buffer);
}

static void destroy(struct buffer *buffer) {
    if (buffer->unchecked_uses)
        canary_check(buffer);
    if (buffer->kind == BUFFER_PADDED) {
        DRIVER(cuMemFree, buffer->base);
    } else {
        unmap(buffer);
        guard_release(buffer);
    }
    buffers_remove(buffer);
}

static void empty_pool(struct checked_context *context) {
    WITH_CONTEXT(context->handle);
    for (size_t i = 0; i < POOL_BUCKETS; i++)
        for (struct buffer *buffer; (buffer = buffer_list_take(&context->pool[i], NULL));)
            destroy(buffer);
    context->pooled_bytes = 0;
}

static void retire(struct checked_context *context, struct buffer *buffer, uint64_t now) {
    /* Reading a canary costs more than a framework's allocation. A damaged one stays so while the
     * same line takes the same buffer again. */
    if (!caches_are_off() || ++buffer->unchecked_uses > MOST_UNCHECKED_USES)
        canary_check(buffer);
    /* The pool stands in for a framework's cache, or else should be hardly felt. */
    uint64_t pool_limit = context->total_bytes / (caches_are_off() ? 2 : SMALL_SHARE);
    bool must_go = buffer->share_key || buffer->capacity > pool_limit;
    sharing_end(buffer);
    written_end(buffer);
    if (buffer->kind == BUFFER_GUARDED &&
        (must_go || unmaps_paid_until < now + (uint64_t)UNMAP_ALLOWANCE * UNMAP_TIME_SHARE)) {
        if (buffer->unchecked_uses)
            canary_check(buffer);
        uint64_t began = session_time();
        unmap(buffer);
        unmaps_paid_until = (unmaps_paid_until > now ? unmaps_paid_until : now) +
                            (session_time() - began) * UNMAP_TIME_SHARE;
        buffers_version++;
        buffer_list_add(&context->unmapped, buffer);
        if (context->unmapped.count > MOST_UNMAPPED)
            destroy(buffer_list_take(&context->unmapped, NULL));
        return;
    }
    if (must_go) {
        destroy(buffer);
        return;
    }
    if (context->pooled_bytes + buffer->capacity > pool_limit)
        empty_pool(context);
    buffer_list_add(bucket_of(context, buffer->capacity, buffer->known.bytes), buffer);
    context->pooled_bytes += buffer->capacity;
    the_ring->checks.reused++;
}

static void retire_all(struct checked_context *context, struct buffer_list *done) {
    WITH_CONTEXT(context->handle);
    findings_settle(context);
    uint64_t now = session_time();
    for (struct buffer *buffer; (buffer = buffer_list_take(done, NULL));)
        retire(context, buffer, now);
}

static void move_all(struct buffer_list *to, struct buffer_list *from) {
    for (struct buffer *buffer; (buffer = buffer_list_take(from, NULL));)
        buffer_list_add(to, buffer);
}

CUresult allocator_drain(const struct call *call, struct checked_context *context) {
    struct buffer_list done = {0};
    {
        LOCKED;
        if (the_tables->captures)
            return CUDA_SUCCESS;
        move_all(&done, &context->closing);
        move_all(&done, &context->waiting);
    }
    CUresult result = checker_wait(call, context);
    LOCKED;
    if (result == CUDA_SUCCESS)
        retire_all(context, &done);
    return result;
}

/* The same without a wait. */
static void collect_finished(struct checked_context *context) {
    if (the_tables->captures)
        return;
    if (context->closing.count && DRIVER(cuEventQuery, context->closed) == CUDA_SUCCESS)
        retire_all(context, &context->closing);
    if (!context->closing.count && context->waiting.count >= BATCH &&
        checker_mark_work(context, &context->closed))
        move_all(&context->closing, &context->waiting);
}

struct wish {
    uint64_t bytes;
    struct ring_caller caller;
};

static bool served_the_same(const struct buffer *buffer, struct wish wish) {
    return buffer->known.bytes == wish.bytes &&
           same_caller(buffer->known.allocated_by, wish.caller);
}

/* Whether it can be handed out with no copy to or from its canary. */
static bool is_ready_for(const struct buffer *buffer, struct wish wish) {
    return served_the_same(buffer, wish) ||
           (wish.bytes % BUFFER_ALIGNMENT == 0 && buffer->known.bytes % BUFFER_ALIGNMENT == 0);
}

/* The oldest of that capacity that is ready, or else the oldest. */
static struct buffer *take_pooled(struct checked_context *context, enum buffer_kind kind,
                                  uint64_t capacity, struct wish wish) {
    struct buffer_list *bucket = bucket_of(context, capacity, wish.bytes);
    struct buffer *before_best = NULL;
    size_t matches = 0;
    for (struct buffer *before = NULL, *at = bucket->first; at && matches < FARTHEST_MATCH;
         before = at, at = at->next) {
        if (at->capacity != capacity || at->kind != kind)
            continue;
        before_best = !matches++ || is_ready_for(at, wish) ? before : before_best;
        if (is_ready_for(at, wish))
            break;
    }
    context->pooled_bytes -= matches ? capacity : 0;
    return matches ? buffer_list_take(bucket, before_best) : NULL;
}

static struct buffer *make_guarded(struct checked_context *context, uint64_t capacity) {
    struct buffer made = {.kind = BUFFER_GUARDED, .context = context, .capacity = capacity};
    if (!guard_create(&made))
        return NULL;

    struct buffer *buffer = buffers_add(&made);
    if (!buffer)
        guard_release(&made);
    context->single_granules += buffer && capacity == context->granule;
    return buffer;
}

static struct buffer *make_padded(struct checked_context *context, uint64_t capacity) {
    CUdeviceptr base;
    if (DRIVER(cuMemAlloc, &base, capacity) != CUDA_SUCCESS)
        return NULL;
    struct buffer *buffer =
        buffers_add(&(struct buffer){base, base + capacity, BUFFER_PADDED, .context = context,
                                     .base = base, .capacity = capacity});
    if (!buffer)
        DRIVER(cuMemFree, base);
    return buffer;
}

static struct buffer *find_room(struct checked_context *context, struct wish wish, bool may_make) {
    uint64_t bytes = wish.bytes;
    uint64_t guarded = context->granule ? round_up(bytes, context->granule) : 0;
    uint64_t padded = round_up(bytes + LEAST_PADDING, BUFFER_ALIGNMENT);
    struct buffer *buffer = take_pooled(context, BUFFER_GUARDED, guarded, wish);
    bool may_guard =
        guarded && (bytes > context->granule / 2 || context->single_granules * context->granule <
                                                        context->total_bytes / SMALL_SHARE);
    if (!buffer && may_guard && may_make)
        buffer = make_guarded(context, guarded);
    if (!buffer && (!may_guard || may_make))
        buffer = take_pooled(context, BUFFER_PADDED, padded, wish);
    return buffer || !may_make ? buffer : make_padded(context, padded);
}

static struct buffer *hand_out(struct buffer *buffer, struct wish wish) {
    bool is_guarded = buffer->kind == BUFFER_GUARDED;
    if (buffer->unchecked_uses && !served_the_same(buffer, wish))
        canary_check(buffer);
    if (!buffer->unchecked_uses)
        memset(buffer->suspects, 0, sizeof buffer->suspects);
    buffer->known =
        (struct ring_known_buffer){is_guarded ? guarded_address(buffer, wish.bytes) : buffer->base,
                                   wish.bytes, .allocated_by = wish.caller};
    canary_set(buffer);
    written_begin(buffer);
    (*(is_guarded ? &the_ring->checks.guarded : &the_ring->checks.padded))++;
    buffers_version++;
    return buffer;
}

enum effort {
    FROM_POOL,
    ANEW,
    AFTER_EMPTYING
};

struct buffer *allocator_take(const struct call *call, uint64_t bytes, CUresult *result) {
    struct wish wish = {bytes, caller_of(call)};
    *result = CUDA_SUCCESS;
    for (enum effort effort = FROM_POOL; effort <= AFTER_EMPTYING && !*result; effort++) {
        struct checked_context *context;
        bool wants_drain;
        {
            LOCKED;
            context = checked_context_get(context_current());
            if (!context || !bytes || bytes > context->total_bytes || the_ring->fault.count)
                return NULL;
            if (effort == FROM_POOL && context->waiting.count >= BATCH)
                collect_finished(context);
            if (effort == AFTER_EMPTYING)
                empty_pool(context);
            struct buffer *buffer = find_room(context, wish, effort != FROM_POOL);
            if (!buffer && effort == FROM_POOL && context->closing.count) {
                collect_finished(context);
                buffer = find_room(context, wish, false);
            }

            if (buffer)
                return hand_out(buffer, wish);
            size_t count = context->waiting.count + context->closing.count;
            wants_drain = count && (effort == ANEW || count >= WORTH_A_WAIT ||
                                    context->waiting.bytes + context->closing.bytes >=
                                        context->total_bytes / SMALL_SHARE);
        }
        if (wants_drain)
            *result = allocator_drain(call, context);
        if (effort == ANEW)
            shadows_release(call, context);
    }
    return NULL;
}

bool allocator_make_room(const struct call *call) {
    struct checked_context *context;
    bool has_waiting;
    {
        LOCKED;
        context = checked_context_get(context_current());
        has_waiting = context && context->waiting.count + context->closing.count;
    }
    if (has_waiting)
        allocator_drain(call, context);
    bool had_shadows = context && shadows_release(call, context);
    LOCKED;
    bool has_pooled = context && context->pooled_bytes;
    if (has_pooled)
        empty_pool(context);
    return had_shadows || has_waiting || has_pooled;
}

/* The driver has freed what it allocated, but mappings outlive their context. */
static void forget_buffer(struct buffer *buffer, void *context) {
    if (buffer->context != context)
        return;
    sharing_end(buffer);
    if (buffer->kind == BUFFER_GUARDED || buffer->kind == BUFFER_IMPORTED)
        guard_release(buffer);
    buffers_remove(buffer);
}

void allocator_forget(struct checked_context *context) {
    buffers_each(forget_buffer, context);
}
