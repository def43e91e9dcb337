/* What the kernel logs from now on. */
#pragma once

#include "facts/fact.h"

MUST_CHECK struct error *kernel_log_open(int *log);
/* Adds the Xids and out-of-memory kills since the last call, without waiting. */
void kernel_log_read(int log, struct facts *facts);
