/* A pool of functions, each standing for one real function. A pool is needed because the same
 * call can reach us more than once: from the driver, and from another library that wraps it. */
#include "recorder/attach.h"
#include "recorder/session.h"

enum {
    POOL_SIZE = 768
};

static struct binding bindings[POOL_SIZE];
static size_t binding_count;

// clang-format off
#define SIXTEEN(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7) \
                      X(n##8) X(n##9) X(n##a) X(n##b) X(n##c) X(n##d) X(n##e) X(n##f)
#define PAGE(X, n) SIXTEEN(X, n##0) SIXTEEN(X, n##1) SIXTEEN(X, n##2) SIXTEEN(X, n##3) \
                   SIXTEEN(X, n##4) SIXTEEN(X, n##5) SIXTEEN(X, n##6) SIXTEEN(X, n##7) \
                   SIXTEEN(X, n##8) SIXTEEN(X, n##9) SIXTEEN(X, n##a) SIXTEEN(X, n##b) \
                   SIXTEEN(X, n##c) SIXTEEN(X, n##d) SIXTEEN(X, n##e) SIXTEEN(X, n##f)
#define POOL(X) PAGE(X, 0x0) PAGE(X, 0x1) PAGE(X, 0x2)

#define DEFINE(index) \
    static int entry_##index(WORD_PARAMETERS) { \
        return dispatch(&bindings[index], (word[]){WORD_ARGUMENTS}, __builtin_return_address(0)); \
    }
#define NAME(index) entry_##index,

POOL(DEFINE)
static any_function *const entry_points[POOL_SIZE] = {POOL(NAME)};
// clang-format on

void *entry_point_for(struct binding binding) {
    session_lock();
    size_t index = 0;
    while (index < binding_count &&
           (bindings[index].real != binding.real || bindings[index].id != binding.id ||
            bindings[index].per_thread_stream != binding.per_thread_stream))
        index++;
    if (index == binding_count && index < POOL_SIZE)
        bindings[binding_count++] = binding;
    session_unlock();
    return index < POOL_SIZE ? entry_points[index] : binding.real;
}
