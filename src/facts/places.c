#include <string.h>

#include "facts/fact.h"

void fact_place_at_caller(struct fact *place, const struct fact *call) {
    AUTO_FREE char *file = copy_text(fact_text(call, F_CALLER_LINE));
    char *colon = file ? strrchr(file, ':') : NULL;
    if (fact_has(call, F_PYTHON_FILE)) {
        fact_copy_as(place, F_FILE, call, F_PYTHON_FILE);
        fact_copy_as(place, F_LINE, call, F_PYTHON_LINE);
    } else if (colon) {
        *colon = '\0';
        fact_set_text(place, F_FILE, file);
        fact_set_integer(place, F_LINE, strtol(colon + 1, NULL, 10));
    }
}
