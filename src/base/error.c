#include "base/error.h"

#include <errno.h>
#include <string.h>

struct error *error_create(const char *format, ...) {
    struct text message = {0};
    va_list arguments;
    va_start(arguments, format);
    text_add_list(&message, format, arguments);
    va_end(arguments);
    struct error *error = allocate(sizeof *error);
    error->message = text_take(&message);
    return error;
}

struct error *error_from_errno(const char *what) {
    return error_create("%s: %s", what, strerror(errno));
}

struct error *error_within(const char *context, struct error *error) {
    if (error) {
        AUTO_FREE char *inner = error->message;
        error->message = format_text("%s: %s", context, inner);
    }
    return error;
}

void error_destroy(struct error *error) {
    if (error)
        free(error->message);
    free(error);
}
