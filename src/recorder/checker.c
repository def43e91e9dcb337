#include "recorder/checker.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

static int (*const handlers[CALL_COUNT])(const struct call *) = {
#define CHECK(symbol, handler) [CALL_##symbol] = check_##handler,
#include "recorder/checks.def"
#undef CHECK
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

int checker_enter(void) {
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    bool relaxed = DRIVER(cuThreadExchangeStreamCaptureMode, &mode) == CUDA_SUCCESS;
    pthread_mutex_lock(&lock);
    return relaxed ? (int)mode : -1;
}

void checker_leave(const int *mode) {
    pthread_mutex_unlock(&lock);
    if (*mode >= 0)
        DRIVER(cuThreadExchangeStreamCaptureMode, &(CUstreamCaptureMode){*mode});
}

int call_driver_with(const struct call *call, size_t index, word argument) {
    word arguments[CALL_WORDS];
    memcpy(arguments, call->arguments, sizeof arguments);
    arguments[index] = argument;
    return call_driver(&(struct call){.binding = call->binding, .arguments = arguments});
}

uint32_t checker_store(const char *text, size_t length) {
    struct ring_checks *checks = &the_ring->checks;
    uint32_t at = checks->store_end + 1;
    if (length >= RING_STORE_BYTES - at)
        return 0;
    memcpy(checks->store + at, text, length);
    checks->store_end = at + (uint32_t)length;
    return at;
}

OUT_OF_LINE int call_checker(const struct call *call) {
    /* CUDA does not work in such a child, and the lock may be held by a thread that it lacks. */
    if (!handlers[call->binding->id] || the_ring->forked_after_init)
        return call_driver(call);
    int saved = errno;
    int result = handlers[call->binding->id](call);
    errno = saved;
    return result;
}
