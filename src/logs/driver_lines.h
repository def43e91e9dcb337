/* Lines that the NVIDIA driver and the Linux kernel write. Each function adds a fact and returns
 * it if the line is of its kind, and returns null otherwise. */
#pragma once

#include "facts/fact.h"

/* NVRM: Xid (PCI:0000:17:00): 31, pid=637, name=train, ... */
struct fact *read_xid_line(const char *line, struct facts *facts);
/* Out of memory: Killed process 637 (train) ... */
struct fact *read_oom_kill_line(const char *line, struct facts *facts);
/* blur.cu:15: void blur(int): block: [0,0,0], thread: [35,0,0] Assertion `i < n` failed. */
struct fact *read_assertion_line(const char *line, struct facts *facts);
