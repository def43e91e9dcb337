/* Job control. The shell only knows gpuwhy, so gpuwhy stops when the job stops, and lends the
 * terminal to a job that makes a process group of its own, as timeout(1) does. */
#pragma once

#include <stdbool.h>

struct terminal {
    int tty; /* -1 unless it may be lent */
    long lent_to;
    int stop_signal;
    double stopped_at;
};

void terminal_init(struct terminal *terminal);
void terminal_deinit(struct terminal *terminal);
/* Call often. `job` is 0 once it has ended. */
void terminal_follow(struct terminal *terminal, long job);
