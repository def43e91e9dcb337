/* In a header, because the recorder links to nothing of ours. */
#pragma once

#include <stdlib.h>

/* The rank from torchrun, Open MPI, MPICH or Slurm, innermost launcher first; or -1. */
static inline long rank_from_environment(void) {
    static const char *const names[] = {"RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++) {
        const char *value = getenv(names[i]);
        char *end;
        long rank = value && *value ? strtol(value, &end, 10) : -1;
        if (rank >= 0 && !*end)
            return rank;
    }
    return -1;
}
