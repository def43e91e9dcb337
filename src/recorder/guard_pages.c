/* The memory behind one guarded buffer: a mapping with unmapped addresses on both sides, and a
 * canary in the padding between the buffer's end and the mapping's. */
#include <string.h>

#include "recorder/buffers.h"

enum {
    LEAST_GAP = 32 << 20,
    /* A pointer farther out than this was not meant for the buffer, or is biased on purpose. */
    REACH = 1 << 20,
    CANARY = 0xa7
};

static CUmemAllocationProp properties_of(CUdevice device) {
    CUmemAllocationProp properties = {.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                      .requestedHandleTypes =
                                          CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                      .location = {CU_MEM_LOCATION_TYPE_DEVICE, device}};
    properties.allocFlags.gpuDirectRDMACapable = (unsigned char)driver_attribute(
        device, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED, 0);
    return properties;
}

size_t guard_granule(CUdevice device) {
    CUmemAllocationProp properties = properties_of(device);
    size_t granule = 0;
    if (driver_attribute(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED,
                         0))
        DRIVER(cuMemGetAllocationGranularity, &granule, &properties,
               CU_MEM_ALLOC_GRANULARITY_MINIMUM);
    return granule;
}

/* A wrong index tends to miss by as much as the buffer is large. */
static uint64_t gap_of(const struct buffer *buffer) {
    return buffer->capacity > LEAST_GAP ? buffer->capacity : LEAST_GAP;
}

static CUresult open_to(const struct buffer *buffer, CUdevice device) {
    CUmemAccessDesc access = {{CU_MEM_LOCATION_TYPE_DEVICE, device},
                              CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    return DRIVER(cuMemSetAccess, buffer->base, buffer->capacity, &access, 1);
}

void guard_open_to_peers(struct buffer *buffer) {
    for (uint64_t peers = buffer->context->peers; peers; peers &= peers - 1)
        open_to(buffer, __builtin_ctzll(peers));
}

bool guard_map(struct buffer *buffer) {
    uint64_t gap = gap_of(buffer);
    CUdeviceptr reserved = 0;
    DRIVER(cuMemAddressReserve, &reserved, buffer->capacity + 2 * gap, 0, 0, 0);
    buffer->base = reserved ? reserved + gap : 0;
    buffer->reach_start = buffer->base - REACH;
    buffer->reach_end = buffer->base + buffer->capacity + REACH;
    if (!reserved ||
        DRIVER(cuMemMap, buffer->base, buffer->capacity, 0, buffer->mapping, 0) != CUDA_SUCCESS ||
        open_to(buffer, buffer->context->device) != CUDA_SUCCESS) {
        guard_release(buffer);
        return false;
    }
    guard_open_to_peers(buffer);
    return true;
}

bool guard_create(struct buffer *buffer) {
    CUmemAllocationProp properties = properties_of(buffer->context->device);
    return DRIVER(cuMemCreate, &buffer->mapping, buffer->capacity, &properties, 0) ==
               CUDA_SUCCESS &&
           guard_map(buffer);
}

void guard_unmap(struct buffer *buffer) {
    if (buffer->mapping && buffer->base)
        DRIVER(cuMemUnmap, buffer->base, buffer->capacity);
    if (buffer->mapping)
        DRIVER(cuMemRelease, buffer->mapping);
    buffer->mapping = 0;
}

void guard_release(struct buffer *buffer) {
    guard_unmap(buffer);
    if (buffer->base)
        DRIVER(cuMemAddressFree, buffer->base - gap_of(buffer),
               buffer->capacity + 2 * gap_of(buffer));
}

uint64_t guarded_address(const struct buffer *buffer, uint64_t bytes) {
    return buffer->base + buffer->capacity - round_up(bytes, BUFFER_ALIGNMENT);
}

void canary_set(struct buffer *buffer) {
    uint64_t start = buffer->known.address + buffer->known.bytes;
    uint64_t end = buffer->base + buffer->capacity;
    uint8_t pattern[BUFFER_ALIGNMENT + LEAST_PADDING];
    /* The buffer before it in this place may have left enough. */
    bool is_set = start == end || (buffer->canary_start && buffer->canary_start <= start) ||
                  checker_copy(buffer->context, start,
                               (word)memset(pattern, CANARY, sizeof pattern), end - start);
    buffer->canary_start = is_set ? start : end;
}

void canary_check(struct buffer *buffer) {
    uint64_t end = buffer->base + buffer->capacity;
    size_t length = end - buffer->canary_start;
    uint8_t found[BUFFER_ALIGNMENT + LEAST_PADDING];
    buffer->unchecked_uses = 0;
    if (!length || !checker_copy(buffer->context, (word)found, buffer->canary_start, length))
        return;
    size_t first = 0;
    while (first < length && found[first] == CANARY)
        first++;
    while (length > first && found[length - 1] == CANARY)
        length--;
    if (first == length)
        return;
    findings_add_misuse(NULL, MISUSE_PADDING, buffer->canary_start + first, length - first, buffer);
    buffer->canary_start = end;
}
