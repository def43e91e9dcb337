#include "recorder/caller.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <unwind.h>

#include "recorder/attach.h"
#include "recorder/modules.h"
#include "recorder/python.h"
#include "recorder/session.h"
#include "recorder/tables.h"

enum {
    WAYS = 32,
    UNWIND_PERIOD = 10 * 1000 * 1000,
    UNWIND_BURST = 8192
};

struct unwinding {
    struct known_stack *stack;
    const uintptr_t *callee_frame;
};

/* The return address lies in the callee's frame: at its top on x86-64, lower down on AArch64. */
static const uintptr_t *find_slot(const uintptr_t *low, const uintptr_t *high, uintptr_t address) {
    while (high-- > low)
        if (*high == address)
            return high;
    return NULL;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *state) {
    struct unwinding *unwinding = state;
    struct known_stack *stack = unwinding->stack;
    uintptr_t address = _Unwind_GetIP(context);
    const uintptr_t *frame = (uintptr_t *)_Unwind_GetCFA(context); // NOLINT(*-int-to-ptr)
    const uintptr_t *callee_frame = unwinding->callee_frame;
    unwinding->callee_frame = frame;
    if (is_inside_recorder((void *)address)) // NOLINT(*-int-to-ptr)
        return _URC_NO_REASON;
    /* A frame far away is on another stack, which may not be there next time. */
    if (callee_frame < stack->bottom || frame < callee_frame || frame - stack->bottom > UINT16_MAX)
        return _URC_END_OF_STACK;
    const uintptr_t *slot = find_slot(callee_frame, frame, address);
    if (!slot || !address)
        return _URC_END_OF_STACK;
    stack->slots[stack->depth] = (uint16_t)(slot - stack->bottom);
    stack->return_addresses[stack->depth] = (uint32_t)address;
    return ++stack->depth < STACK_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/* The supervisor has another working folder and another /proc/self. */
static const char *absolute_path(const struct module *module, char buffer[PATH_MAX]) {
    if (module->path[0] == '/')
        return module->path;
    return realpath(module->path[0] ? module->path : "/proc/self/exe", buffer) ? buffer : "?";
}

static text_ref describe(struct thread *thread, const struct known_stack *stack) {
    struct module module = {0};
    size_t length = 0;
    for (size_t i = 0; i < stack->depth && length + PATH_MAX + 32 < sizeof thread->scratch; i++) {
        uintptr_t call = stack->bottom[stack->slots[i]] - 1;
        char buffer[PATH_MAX];
        const char *path = "";
        if (!module_holds(&module, call)) {
            if (!module_find(call, &module))
                break;
            path = absolute_path(&module, buffer);
        }
        length += (size_t)snprintf(thread->scratch + length, PATH_MAX + 32, "%" PRIxPTR " %.*s\n",
                                   call - module.bias, PATH_MAX, path);
    }
    return session_store_text(thread->scratch, length);
}

static bool still_on_stack(const struct known_stack *stack) {
    for (size_t i = 0; i < stack->depth; i++)
        if ((uint32_t)stack->bottom[stack->slots[i]] != stack->return_addresses[i])
            return false;
    return true;
}

static uint16_t *bucket_at(struct thread *thread, const void *subject, const uintptr_t *bottom,
                           size_t way) {
    return &thread->stack_buckets[(hash_word((word)subject ^ (word)bottom << 16) + way) %
                                  STACK_BUCKETS];
}

SELDOM static text_ref unwind(struct thread *thread, const void *subject, const uintptr_t *bottom,
                              uint64_t now, bool needed) {
    if (!budget_take(&the_tables->unwinds_paid_until, now, UNWIND_PERIOD, UNWIND_BURST) && !needed)
        return 0;
    if (thread->stack_count == STACK_SLOTS) {
        memset(thread->stack_buckets, 0, sizeof thread->stack_buckets);
        thread->stack_count = 0;
    }
    size_t way = 0;
    while (way < WAYS && *bucket_at(thread, subject, bottom, way))
        way++;
    struct known_stack *stack = &thread->stacks[thread->stack_count++];
    *bucket_at(thread, subject, bottom, way < WAYS ? way : thread->stack_count % WAYS) =
        (uint16_t)thread->stack_count;
    int saved = errno;
    *stack = (struct known_stack){.subject = subject, .bottom = bottom};
    _Unwind_Backtrace(add_frame, &(struct unwinding){.stack = stack});
    stack->text = describe(thread, stack);
    errno = saved;
    return stack->text;
}

static text_ref capture_stack(struct thread *thread, const void *subject, uint64_t now,
                              bool needed) {
    const uintptr_t *bottom = __builtin_frame_address(0);
    for (size_t way = 0; way < WAYS && *bucket_at(thread, subject, bottom, way); way++) {
        const struct known_stack *stack =
            &thread->stacks[*bucket_at(thread, subject, bottom, way) - 1];
        if (stack->bottom == bottom && stack->subject == subject && text_is_fresh(stack->text) &&
            still_on_stack(stack))
            return stack->text;
    }
    return unwind(thread, subject, bottom, now, needed);
}

struct ring_caller caller_capture(struct thread *thread, const void *subject, uint64_t now,
                                  bool needed) {
    return (struct ring_caller){capture_stack(thread, subject, now, needed), python_line(thread)};
}
