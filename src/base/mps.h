/* In a header, because the recorder links to nothing of ours. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Whether a CUDA process started here would become a client of the Multi-Process Service. */
static inline bool mps_is_running(void) {
    const char *folder = getenv("CUDA_MPS_PIPE_DIRECTORY");
    char control[PATH_MAX];
    snprintf(control, sizeof control, "%s/control", folder ? folder : "/tmp/nvidia-mps");
    return access(control, F_OK) == 0;
}
