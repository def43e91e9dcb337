/* The functions of src/sanitize/runtime, built for the host. The threads of a launch take turns, in
 * whatever order the caller plays them, and each is alone in its warp's instruction. */
#pragma once

#include <stdbool.h>

#include "sanitize/shadow.h"

enum {
    MOST_PLAYED_BLOCKS = 8,
    MOST_PLAYED_THREADS = 64, /* in a block */
    PLAYED_SHARED_BYTES = 1024,
    PLAYED_SHARED_START = 4096
};

struct played_launch {
    uint64_t tally;
    uint64_t word;
    uint32_t traits;
    uint32_t blocks;
    uint32_t threads;
    bool has_own_shadow;
    struct played_thread {
        uint32_t fixed[4];
        uint32_t clock[4];
    } all[MOST_PLAYED_BLOCKS][MOST_PLAYED_THREADS];
};

struct player {
    struct played_launch *launch;
    uint32_t block;
    uint32_t thread;
};

struct played_access {
    uint64_t address;
    uint64_t note; /* 0 in shared memory */
    uint32_t code;
    bool writes;
    uint32_t value;
};

void play_start(struct played_launch *launch);
void play_access(struct player player, struct played_access access);
void play_release(struct player player, bool to_gpu);
void play_signal(struct player player);
void play_acquire(struct player player);
void play_copies(struct player player, bool closes, uint32_t left);
/* Of the block's first `count` threads. Those from `split` on are at another barrier. */
void play_barrier(struct played_launch *launch, uint32_t block, uint32_t count, uint32_t split);
void play_end(struct player player);
/* Gives whether the access is made. */
bool play_bounds(const struct checks_parameter *checks, struct checked_pointer pointer,
                 uint64_t address, uint32_t site);
struct checked_pointer play_look_up(const struct checks_parameter *checks, uint64_t address);
