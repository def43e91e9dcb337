#include "binary/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <string.h>

#include "base/text.h"

/* Kernel names often pass libiberty's own limit of 1,024 bytes, so we set ours. The second one
 * is needed because back-references let a short symbol expand without bound. */
enum {
    LONGEST_SYMBOL = 12 * 1024,
    LONGEST_NAME = 64 * 1024
};

struct output {
    struct text *name;
    jmp_buf too_long;
};

static void add_piece(const char *piece, size_t length, void *context) {
    struct output *output = context;
    if (output->name->length + length > LONGEST_NAME)
        longjmp(output->too_long, 1);
    text_append(output->name, piece, length);
}

static bool demangle_into(const char *symbol, struct text *name) {
    struct output output = {.name = name};
    if (setjmp(output.too_long))
        return false;
    return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT,
                                      add_piece, &output);
}

char *demangle(const char *symbol) {
    AUTO_FREE char *original =
        symbol && ends_with(symbol, CHECKED_SUFFIX)
            ? format_text("%.*s", (int)(strlen(symbol) - strlen(CHECKED_SUFFIX)), symbol)
            : NULL;
    symbol = original ? original : symbol;
    AUTO_TEXT name = {0};
    if (!symbol || strlen(symbol) > LONGEST_SYMBOL || !demangle_into(symbol, &name))
        return copy_text(symbol);
    /* nvcc puts static device functions in a namespace of its own making. */
    const char *scope_end =
        starts_with(text_view(&name), "_INTERNAL_") ? strstr(text_view(&name), "::") : NULL;
    return scope_end ? copy_text(scope_end + 2) : text_take(&name);
}
