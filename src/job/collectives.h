/* Follows a rank's collectives: which have finished, and how long it waits or stays away. */
#pragma once

#include "facts/fact.h"
#include "job/job.h"
#include "recorder/ring.h"

struct process;

enum {
    PACE_STRETCHES = 16
};

/* Where the time of a stretch of collectives went, in seconds. */
struct time_spent {
    double in_all;
    double waiting;
    double perhaps_waiting;
    double computing;
};

struct communicator_progress {
    uint64_t identity;
    uint64_t finished;
    uint64_t transfers_finished;
    unsigned stretch_bits; /* a stretch has two to this power of collectives */
    struct time_spent pace[PACE_STRETCHES];
};

/* A wait or a pause. Zero is none. */
struct spell {
    double seconds;
    /* On the steady clock */
    double first_seen;
    double last_seen;
    bool gave_up;
    bool is_in_background;
    uint32_t launches; /* of NCCL's, when it was last seen */
    struct facts stack;
    double stack_seconds; /* into the spell, when the stack was read */
};

struct collective_progress {
    uint32_t calls;
    uint32_t launches;
    double inside_seconds; /* in one call to NCCL */
    struct spell wait;
    struct spell pause;
    struct spell past_wait; /* the latest that was as long as a stall */
    struct spell past_pause;
    double longest_past_wait; /* before that one */
    double told_seconds;      /* of the spell that goes on, when it was last put on record */
    double next_record_at;
    unsigned records;
    double next_unwinding_at;
    struct communicator_progress communicators[RING_COMMUNICATORS];
};

void collective_progress_deinit(struct collective_progress *progress);
size_t ring_communicator_count(const struct ring *ring);
/* Call after each sample of the streams, `step` seconds after the last. */
void collectives_sample(struct process *process, double now, double step);

enum collective_news {
    NO_NEWS,
    WORTH_SAVING, /* other ranks' reports may come to depend on this one */
    WORTH_TELLING
};

enum collective_news collectives_news(struct process *process, double now);

/* collective_facts.c */
void add_collective_facts(const struct process *process, struct facts *facts);

/* pause_stacks_linux.c: notes where a rank is while it makes no collectives. */
void pause_read_stack(struct process *process, double now);
/* python_stack_linux.c: false if the thread runs no Python that can be read. */
bool python_stack_read(const struct process *process, struct fact *fact);
