/* The driver's own symbols, for programs that are linked against libcuda. */
#include "recorder/attach.h"

enum {
    NOT_SUPPORTED = 801
};

static int call_export(struct binding *binding, const char *symbol, const word *arguments,
                       const void *return_address) {
    if (!__atomic_load_n(&binding->real, __ATOMIC_ACQUIRE))
        __atomic_store_n(&binding->real, next_definition(symbol), __ATOMIC_RELEASE);
    return binding->real ? dispatch(binding, arguments, return_address) : NOT_SUPPORTED;
}

#define EXPORT(symbol, call, per_thread)                                                           \
    EXPORTED int symbol(WORD_PARAMETERS) {                                                         \
        static struct binding binding = {NULL, call, per_thread};                                  \
        return call_export(&binding, #symbol, (word[]){WORD_ARGUMENTS},                            \
                           __builtin_return_address(0));                                           \
    }
#define TWIN_none(symbol)
#define TWIN_ptsz(symbol) EXPORT(symbol##_ptsz, CALL_##symbol, true)
#define TWIN_ptds(symbol) EXPORT(symbol##_ptds, CALL_##symbol, true)

#define CALL(symbol, since, variant, hook, argument)                                               \
    EXPORT(symbol, CALL_##symbol, false) TWIN_##variant(symbol)
#include "recorder/calls.def"
