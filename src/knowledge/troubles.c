#include "knowledge/troubles.h"

#include "base/text.h"
#include "facts/fact.h"

_Static_assert(TROUBLE_COUNT <= 32, "a finding's key has five bits for it");

struct trouble_row know_trouble(enum trouble trouble) {
    switch (trouble) {
#define AS_LINT(hazard) know_hazard(HAZARD_##hazard)->fix
#define TROUBLE(id, name, tools, check, cause, severity, summary, fix)                             \
    case TROUBLE_##id:                                                                             \
        return (struct trouble_row){name,    tools, check, CAUSE_##cause, AT_MOST_##severity,      \
                                    summary, fix};
#define GAP(id, its_name, its_tools, why)                                                          \
    case GAP_##id:                                                                                 \
        return (struct trouble_row){its_name, its_tools, .summary = (why)};
#include "knowledge/troubles.def"
    default:
        return (struct trouble_row){0};
    }
}

enum trouble trouble_named(const char *name) {
    enum trouble trouble = TROUBLE_COUNT - 1;
    while (trouble && !same_text(know_trouble(trouble).name, name))
        trouble--;
    return trouble;
}

const char *tool_name(unsigned index) {
    return (const char *[]){TOPIC_RACECHECK, TOPIC_SYNCCHECK, TOPIC_INITCHECK}[index];
}
