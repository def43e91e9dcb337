/* The host's part in the checks of threads. Every function needs the checker's lock. */
#pragma once

#include "recorder/buffers.h"

static inline unsigned thread_tools(void) {
    return session_modes >> MODE_TOOLS_SHIFT & THREAD_TOOLS;
}

/* shadows.c: the records of accesses. Together they take at most an eighth of the card. */

/* Makes room for a launch that writes so many bytes of global memory. False if the launch cannot be
 * checked at all. */
bool shadows_prepare(struct checked_context *context, unsigned needs, uint64_t written_bytes);
/* Gives the memory back to the driver, with that of the maps. It takes the lock itself. False if
 * there was none. */
bool shadows_release(const struct call *call, struct checked_context *context);
bool checker_fill(const struct checked_context *context, uint64_t to, uint8_t value, size_t bytes);

/* written.c: which bytes of a buffer were written. Maps take at most a 32nd of the card. */

void written_begin(struct buffer *buffer);
void written_end(struct buffer *buffer);
void written_by_host(struct buffer *buffer, uint64_t address, uint64_t bytes);
/* For a buffer that something out of sight may write. It takes null. */
void written_unseen(struct buffer *buffer);
/* After a launch that may write through pointers that it loads. */
void written_doubt_all(struct checked_context *context);
/* The part of a pointer's note that says how to find its map. */
uint64_t written_note(struct buffer *buffer, struct checked_context *context);
/* Looks now and then whether kernels have written all of it, so that it needs no more checks. */
void written_count_use(struct buffer *buffer);
/* Stops tracking the context's buffers, and gives their maps for written_free_maps(). Null while a
 * graph or a launch that is not yet queued may hold one. */
struct written_map *written_take_maps(struct checked_context *context);
/* Once the GPU is done with them. It needs no lock. */
void written_free_maps(struct written_map *maps);

/* Why reads of the buffer go unchecked, as a bit for each reason. */
static inline uint32_t written_gaps(const struct buffer *buffer) {
    return buffer->written.gap && !buffer->known.freed ? 1U << buffer->written.gap : 0;
}
