#include "recorder/checker.h"

#include <errno.h>
#include <string.h>

static check_handler *const handlers[CALL_COUNT] = {
#define CHECK(symbol, handler) [CALL_##symbol] = check_##handler,
#include "recorder/checks.def"
#undef CHECK
};

int call_driver_with(const struct call *call, size_t index, word argument) {
    word arguments[CALL_WORDS];
    memcpy(arguments, call->arguments, sizeof arguments);
    arguments[index] = argument;
    return call_driver(&(struct call){.binding = call->binding, .arguments = arguments});
}

check_handler *checker_handler(const struct call *call) {
    /* CUDA does not work in such a child, and the lock may be held by a thread that it lacks. */
    return the_ring->forked_after_init ? NULL : handlers[call->binding->id];
}

OUT_OF_LINE int call_checker(const struct call *call) {
    check_handler *handler = checker_handler(call);
    if (!handler)
        return call_driver(call);
    int saved = errno;
    int result = handler(call);
    errno = saved;
    return result;
}
