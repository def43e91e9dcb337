/* A function that can fail returns an error, or null, and gives results through its last
 * parameters. The caller owns the error. */
#pragma once

#include "base/text.h"

struct error {
    char *message;
};

#define MUST_CHECK __attribute__((warn_unused_result))
#define AUTO_ERROR SCOPED(error_destroy_indirect) struct error

struct error *error_create(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));
/* "`what`: " and the text of errno. */
struct error *error_from_errno(const char *what) __attribute__((returns_nonnull));
/* Puts "`context`: " before the message. Null stays null. */
struct error *error_within(const char *context, struct error *error);
void error_destroy(struct error *error);

static inline void error_destroy_indirect(struct error **error) {
    error_destroy(*error);
}

#define TRY(call)                                                                                  \
    do {                                                                                           \
        struct error *failure_ = (call);                                                           \
        if (failure_)                                                                              \
            return failure_;                                                                       \
    } while (0)
