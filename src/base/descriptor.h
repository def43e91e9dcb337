/* A scope guard for POSIX file descriptors. */
#pragma once

#include <unistd.h>

#define AUTO_CLOSE __attribute__((cleanup(close_indirect)))

static inline void close_indirect(const int *fd) {
    if (*fd >= 0)
        close(*fd);
}
