/* Plays the checks of a kernel's twin, with the real functions that twins call. */
#include "gpu.h"
#include "sanitize/accesses.h"
#include "sanitize/layout.h"

// NOLINTBEGIN(performance-no-int-to-ptr, bugprone-reserved-identifier, bugprone-suspicious-include)

typedef unsigned int uint;
typedef unsigned long ulong;
typedef struct {
    ulong x, y, z, w;
} ulong4;

#define global
#define SPECIAL(name) 0
#define __nvvm_membar_sys __sync_synchronize
#pragma GCC diagnostic ignored "-Wunknown-pragmas"
#include "sanitize/runtime/reports.cl"
/* It calls the former. */
#include "sanitize/runtime/bounds.cl"

/* The numbers are those of the two stores' sites in script_kernels.cu. */
bool twin_allows_store(const struct checks_parameter *checks, uint64_t address, bool is_loaded) {
    ulong4 bounds = is_loaded
                        ? gpuwhy_find((const ulong *)checks->table, address)
                        : (ulong4){checks->slots->bounds.start, checks->slots->bounds.size, 0, 0};
    struct question question = {checks->tally,
                                checks->kernel_key | (is_loaded ? 4 : 1),
                                address,
                                sizeof(int),
                                {bounds.x, bounds.y},
                                sizeof(int),
                                ACCESS_WRITE,
                                false};
    gpuwhy_judge(&question);
    return question.is_made;
}

// NOLINTEND(performance-no-int-to-ptr, bugprone-reserved-identifier, bugprone-suspicious-include)
