#include "recorder/messages.h"

#include <stdio.h>
#include <string.h>

#include "recorder/driver.h"
#include "recorder/failures.h"
#include "recorder/session.h"

static void keep(struct thread *thread, const char *message, size_t length) {
    size_t room = sizeof thread->log - thread->log_length;
    int wanted = snprintf(thread->log + thread->log_length, room, "%s%.*s",
                          thread->log_length ? "\n" : "", (int)length, message);
    thread->log_length += (size_t)wanted < room ? (size_t)wanted : room - 1;
}

static void store(struct thread *thread, struct ring_failure *draft) {
    draft->last_time = draft->entered = session_time();
    failure_store(thread, draft);
}

// NOLINTBEGIN(cert-err34-c): the driver wrote these numbers

/* The log also tells of calls that no hook sees. Of those, a fault matters wherever it surfaces,
 * and the runtime refuses a wrong device number without calling the driver at all. */
static void on_log(void *context, CUlogLevel level, char *message, size_t length) {
    (void)context;
    (void)level;
    struct thread *thread = this_thread;
    struct ring_failure draft = {0};
    int last_device;
    if (!thread || strstr(message, "No CUDA context is current"))
        return;
    if (sscanf(message, "Returning %d %*s from %63[A-Za-z0-9]", &draft.error, draft.call) == 2) {
        if (!thread->in_hook && is_sticky(draft.error))
            store(thread, &draft);
        else if (!thread->in_hook)
            thread->log_length = 0;
    } else if (!thread->in_hook &&
               sscanf(message, "Invalid device number %d provided, must be in the range of 0 to %d",
                      &draft.ordinal, &last_device) == 2) {
        draft.error = CUDA_ERROR_INVALID_DEVICE;
        draft.has_ordinal = true;
        draft.device_count = last_device + 1;
        thread->log_length = 0;
        keep(thread, message, length);
        store(thread, &draft);
    } else {
        keep(thread, message, length);
    }
}

// NOLINTEND(cert-err34-c)

void messages_subscribe(void) {
    static atomic_flag tried = ATOMIC_FLAG_INIT;
    static bool subscribed;
    CUlogsCallbackHandle handle;
    if (!atomic_flag_test_and_set(&tried))
        subscribed = DRIVER(cuLogsRegisterCallback, on_log, NULL, &handle) == CUDA_SUCCESS;
    the_ring->driver_logs = subscribed;
}
