#include <math.h>

#include "job/process.h"
#include "job/window.h"

#define SLACK 1.5
/* What is left of a slow launch after each quicker one. */
#define MEMORY 0.95

static uint64_t window_length(const struct stream_progress *stream) {
    uint64_t length = stream->running ? stream->last - stream->running + 1 : 0;
    return length < RING_LAUNCHES ? length : RING_LAUNCHES;
}

static text_ref kernel_at(const struct process *process, size_t stream, uint64_t step) {
    const struct ring_launch *launch =
        launch_at(process->ring, stream, process->progress.streams[stream].running + step);
    return launch ? launch->kernel : 0;
}

void pace_learn(struct process *process, size_t stream, uint64_t launches, double seconds) {
    for (uint64_t step = 0; launches && step < window_length(&process->progress.streams[stream]);
         step++) {
        text_ref kernel = kernel_at(process, stream, step);
        struct pace *pace = &process->progress.paces[kernel % PACE_SLOTS];
        double remembered = pace->kernel == kernel ? MEMORY * pace->seconds : 0;
        *pace = (struct pace){kernel, fmax(seconds / (double)launches, remembered)};
    }
}

double pace_allowance(const struct process *process, size_t stream) {
    double total = 0;
    double longest = 0;
    for (uint64_t step = 0; step < window_length(&process->progress.streams[stream]); step++) {
        text_ref kernel = kernel_at(process, stream, step);
        const struct pace *pace = &process->progress.paces[kernel % PACE_SLOTS];
        if (pace->kernel == kernel) {
            total += pace->seconds;
            longest = fmax(longest, pace->seconds);
        }
    }
    return SLACK * (total - longest);
}
