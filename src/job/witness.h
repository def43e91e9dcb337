/* A process that idles in gpuwhy's process group. It tells of each signal that it gets, wakes a
 * stopped gpuwhy when the job goes on, and cleans up if gpuwhy is killed. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct witness {
    pid_t pid;
    int socket; /* a byte for each signal; -1 if there is no witness */
};

struct witness_duties {
    sigset_t signals;
    long job;
    void (*clean_up)(void *context);
    void *context;
};

struct witness witness_start(const struct witness_duties *duties);
/* Says whether gpuwhy is stopping only because the job has. */
void witness_guard_stop(const struct witness *witness, bool stopping);
void witness_dismiss(struct witness *witness);
