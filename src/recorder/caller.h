#pragma once

#include "recorder/thread.h"

/* The host stack and Python line behind the current call. `subject` (a kernel, or null) only helps
 * to tell stacks apart. A stack that is new costs microseconds, so it is skipped, unless `needed`,
 * when too many have been new of late. */
struct ring_caller caller_capture(struct thread *thread, const void *subject, uint64_t now,
                                  bool needed);
