/* What the driver says in words: its log (from CUDA 12.9), and a failed assertion. */
#pragma once

void messages_subscribe(void);
