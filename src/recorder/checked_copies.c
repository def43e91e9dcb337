/* Copies and memsets are held to their buffers on the host. A bad one fails, as most do without
 * gpuwhy, and moves nothing. */
#include <string.h>

#include "recorder/shadows.h"

static bool fits(const struct call *call, enum misuse_kind kind, uint64_t address, uint64_t bytes) {
    LOCKED;
    struct buffer *buffer = bytes ? buffers_find(address) : NULL;
    if (!buffer || buffer->kind == BUFFER_REGISTERED)
        return true;
    uint64_t offset = address - buffer->known.address;
    if (!buffer->known.freed && offset <= buffer->known.bytes &&
        bytes <= buffer->known.bytes - offset) {
        if (kind == MISUSE_WRITE)
            written_by_host(buffer, address, bytes);
        return true;
    }
    findings_add_misuse(call, kind, address, bytes, buffer);
    return false;
}

static int copy_if_it_fits(const struct call *call, uint64_t to, uint64_t to_bytes, uint64_t from,
                           uint64_t from_bytes) {
    bool is_good = fits(call, MISUSE_WRITE, to, to_bytes);
    is_good &= fits(call, MISUSE_READ, from, from_bytes);
    return is_good ? call_driver(call) : CUDA_ERROR_INVALID_VALUE;
}

int check_COPY(const struct call *call) {
    const word *w = call->arguments;
    return copy_if_it_fits(call, w[0], w[2], w[1], w[2]);
}

int check_COPY_PEER(const struct call *call) {
    const word *w = call->arguments;
    return copy_if_it_fits(call, w[0], w[4], w[2], w[4]);
}

static uint64_t rows_extent(uint64_t width, uint64_t rows, uint64_t pitch) {
    return width && rows ? (rows - 1) * pitch + width : 0;
}

/* Where the first row starts. An array has no address. */
#define SIDE(copy, side)                                                                           \
    ((copy)->side##MemoryType == CU_MEMORYTYPE_ARRAY                                               \
         ? 0                                                                                       \
         : ((copy)->side##MemoryType == CU_MEMORYTYPE_HOST ? (word)(copy)->side##Host              \
                                                           : (copy)->side##Device) +               \
               (copy)->side##Y * (copy)->side##Pitch + (copy)->side##XInBytes)

int check_COPY_ROWS(const struct call *call) {
    const CUDA_MEMCPY2D *copy = call_pointer(call, 0);
    if (!copy)
        return call_driver(call);
    return copy_if_it_fits(
        call, SIDE(copy, dst), rows_extent(copy->WidthInBytes, copy->Height, copy->dstPitch),
        SIDE(copy, src), rows_extent(copy->WidthInBytes, copy->Height, copy->srcPitch));
}

int check_COPY_SLICES(const struct call *call) {
    const CUDA_MEMCPY3D *copy = call_pointer(call, 0);
    if (!copy)
        return call_driver(call);
    uint64_t to_slice = copy->dstHeight * copy->dstPitch;
    uint64_t from_slice = copy->srcHeight * copy->srcPitch;
    uint64_t to = SIDE(copy, dst);
    uint64_t from = SIDE(copy, src);
    return copy_if_it_fits(
        call, to ? to + copy->dstZ * to_slice : 0,
        rows_extent(rows_extent(copy->WidthInBytes, copy->Height, copy->dstPitch), copy->Depth,
                    to_slice),
        from ? from + copy->srcZ * from_slice : 0,
        rows_extent(rows_extent(copy->WidthInBytes, copy->Height, copy->srcPitch), copy->Depth,
                    from_slice));
}

static uint64_t element_bytes(const struct call *call) {
    const char *name = call_row(call->binding->id)->symbol;
    return strstr(name, "D32") ? 4 : strstr(name, "D16") ? 2 : 1;
}

int check_FILL(const struct call *call) {
    return copy_if_it_fits(call, call->arguments[0], call->arguments[2] * element_bytes(call), 0,
                           0);
}

int check_FILL_ROWS(const struct call *call) {
    const word *w = call->arguments;
    return copy_if_it_fits(call, w[0], rows_extent(w[3] * element_bytes(call), w[4], w[1]), 0, 0);
}
