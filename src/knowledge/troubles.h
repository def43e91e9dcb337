/* What `sanitize` can find about a kernel's threads, and what can keep it from looking. It is C and
 * OpenCL C. */
#ifndef __OPENCL_C_VERSION__
#pragma once
#endif

enum tool {
    TOOL_RACES = 1,
    TOOL_SYNC = 2,
    TOOL_INIT = 4,
    THREAD_TOOLS = TOOL_RACES | TOOL_SYNC | TOOL_INIT
};

enum trouble {
    TROUBLE_NONE,
#define TROUBLE(id, name, tools, check, cause, severity, summary, fix) TROUBLE_##id,
#define GAP(id, name, tools, why) GAP_##id,
#include "knowledge/troubles.def"
#undef TROUBLE
#undef GAP
    TROUBLE_COUNT
};

#ifndef __OPENCL_C_VERSION__
#include "knowledge/hazards.h"

enum {
    THREAD_TOOL_COUNT = 3
};

struct trouble_row {
    const char *name;
    unsigned tools;
    const char *check; /* null for a gap */
    enum cause cause;
    enum hazard_ceiling ceiling;
    const char *summary; /* of a gap, why */
    const char *fix;     /* null for the cause's own */
};

struct trouble_row know_trouble(enum trouble trouble);
/* TROUBLE_NONE if there is none of that name. */
enum trouble trouble_named(const char *name);
/* Of the tool `1 << index`, as compute-sanitizer names it. */
const char *tool_name(unsigned index);
#endif
