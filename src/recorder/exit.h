/* A last look when the job exits, for what it never asked about. */
#pragma once

/* Called once CUDA is in use, so that the look comes before CUDA's own exit handlers. */
void exit_install_hook(void);
