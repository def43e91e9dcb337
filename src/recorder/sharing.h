/* cuIpcOpenMemHandle takes more words than the hook table passes on, so it is attached by itself.
 */
#pragma once

/* The checker's own form of the function of that name, if it has one; or else `real`. */
void *sharing_attach(const char *name, void *real);
