/* Failed calls, and whether the job dealt with them. */
#pragma once

#include "recorder/calls.h"
#include "recorder/thread.h"

/* Makes the real call. The thread's log then holds what the driver said during it. */
static inline int call_logged(const struct call *call) {
    call->thread->log_length = 0;
    return call_real(call);
}

/* Makes the real call, and records it if it fails. */
int call_checked_as(struct call *call, enum failure_action action);

static inline int call_checked(struct call *call) {
    return call_checked_as(call, FAILED_OTHER);
}

/* Whether a result is worth recording. */
bool is_failure(int result);
bool is_sticky(int result);

/* Records the failure of a hooked call. `draft` holds what only the hook knows. */
void failure_record(const struct call *call, int result, struct ring_failure *draft);
/* Records a failure of which `draft` also has the call's name, the error and the time. */
void failure_store(struct thread *thread, struct ring_failure *draft);

/* Closes the thread's open failure. */
void failure_handled(struct thread *thread, enum failure_handling handling);
/* The record of the thread's open failure, if it has one of that action. */
const struct ring_failure *failure_open(const struct thread *thread, enum failure_action action);
void failure_check_runtime_slowly(struct thread *thread);

/* Notices that the job has fetched a failed launch's error from the CUDA runtime. */
static inline void failure_check_runtime(struct thread *thread) {
    if (thread->failure.peek_runtime_error)
        failure_check_runtime_slowly(thread);
}
