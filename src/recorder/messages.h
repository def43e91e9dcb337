/* The driver's own log, which it keeps from CUDA 12.9 on. */
#pragma once

void messages_subscribe(void);
