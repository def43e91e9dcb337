/* What a job says of its own memory through NVTX: the parts that it carves out of a pool, and which
 * may be read or written. NVTX_INJECTION64_PATH leads it here. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtMem.h>
#include <stdlib.h>
#include <string.h>

#include "recorder/attach.h"
#include "recorder/buffers.h"

// NOLINTBEGIN(performance-no-int-to-ptr)

struct region {
    uint64_t start;
    uint64_t end;
    unsigned denied; /* a sum of NVTX's flags */
    bool freed;
};

/* In the order of their addresses. None overlaps another. */
static struct region *regions;
static size_t count;
static size_t capacity;

static size_t first_ending_after(uint64_t address) {
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        *(regions[middle].end > address ? &high : &low) = middle + (regions[middle].end <= address);
    }
    return low;
}

static struct region *region_at(uint64_t address) {
    size_t at = first_ending_after(address);
    return at < count && regions[at].start <= address ? &regions[at] : NULL;
}

void regions_forget(uint64_t start, uint64_t end) {
    size_t first = first_ending_after(start);
    size_t past = first;
    while (past < count && regions[past].start < end)
        past++;
    if (past > first)
        memmove(regions + first, regions + past, (count - past) * sizeof *regions);
    count -= past - first;
}

static struct region *add(uint64_t start, uint64_t bytes) {
    regions_forget(start, start + bytes);
    struct region *grown =
        count < capacity ? regions : realloc(regions, (2 * count + 16) * sizeof *regions);
    if (!grown)
        return NULL;
    capacity = count < capacity ? capacity : 2 * count + 16;
    regions = grown;
    if (start + bytes <= start)
        return NULL;
    size_t at = first_ending_after(start);
    memmove(regions + at + 1, regions + at, (count++ - at) * sizeof *regions);
    regions[at] = (struct region){start, start + bytes, 0, false};
    return &regions[at];
}

struct bounds region_bounds(uint64_t pointer, struct bounds otherwise) {
    const struct region *own = count && otherwise.size != SIZE_OF_FREED ? region_at(pointer) : NULL;
    const struct region *before =
        count && otherwise.size != SIZE_OF_FREED ? region_at(pointer - 1) : NULL;
    /* A pointer to the end of one may be the start of the next. */
    bool ends_one = before && before != own && !before->freed;
    if (ends_one && own && !own->freed)
        return (struct bounds){before->start, own->end - before->start};
    own = ends_one ? before : own;
    if (!own)
        return otherwise;
    uint64_t denial = own->denied ? SIZE_IS_RESTRICTED | (uint64_t)own->denied << DENIED_SHIFT : 0;
    return (struct bounds){own->start,
                           own->freed ? SIZE_OF_FREED : (own->end - own->start) | denial};
}

static nvtxMemHeapHandle_t add_heap(nvtxDomainHandle_t domain, const nvtxMemHeapDesc_t *heap) {
    (void)domain;
    nvtxMemVirtualRangeDesc_t *range = calloc(1, sizeof *range);
    if (range && heap->type == NVTX_MEM_TYPE_VIRTUAL_ADDRESS && heap->typeSpecificDesc)
        *range = *(const nvtxMemVirtualRangeDesc_t *)heap->typeSpecificDesc;
    return (nvtxMemHeapHandle_t)range;
}

static void remove_heap(nvtxDomainHandle_t domain, nvtxMemVirtualRangeDesc_t *heap) {
    (void)domain;
    LOCKED;
    if (heap)
        regions_forget((word)heap->ptr, (word)heap->ptr + heap->size);
    free(heap);
}

static void reset_heap(nvtxDomainHandle_t domain, const nvtxMemVirtualRangeDesc_t *heap) {
    (void)domain;
    LOCKED;
    for (size_t i = heap ? first_ending_after((word)heap->ptr) : count;
         i < count && regions[i].start < (word)heap->ptr + heap->size; i++)
        regions[i].freed = true;
}

static const void *element(const void *list, size_t size, size_t index) {
    return (const char *)list + index * size;
}

/* A region's handle is its address. */
static void add_regions(nvtxDomainHandle_t domain, const nvtxMemRegionsRegisterBatch_t *batch) {
    (void)domain;
    LOCKED;
    for (size_t i = 0; batch->regionType == NVTX_MEM_TYPE_VIRTUAL_ADDRESS && i < batch->regionCount;
         i++) {
        const nvtxMemVirtualRangeDesc_t *range =
            element(batch->regionDescElements, batch->regionDescElementSize, i);
        add((word)range->ptr, range->size);
        if (batch->regionHandleElementsOut)
            batch->regionHandleElementsOut[i] = (nvtxMemRegionHandle_t)range->ptr;
    }
}

static void resize_regions(nvtxDomainHandle_t domain, const nvtxMemRegionsResizeBatch_t *batch) {
    add_regions(domain, &(nvtxMemRegionsRegisterBatch_t){
                            .regionType = batch->regionType,
                            .regionCount = batch->regionDescCount,
                            .regionDescElementSize = batch->regionDescElementSize,
                            .regionDescElements = batch->regionDescElements});
}

static void free_regions(nvtxDomainHandle_t domain, const nvtxMemRegionsUnregisterBatch_t *batch) {
    (void)domain;
    LOCKED;
    for (size_t i = 0; i < batch->refCount; i++) {
        const nvtxMemRegionRef_t *reference = element(batch->refElements, batch->refElementSize, i);
        struct region *region = region_at((word)reference->pointer);
        if (region)
            region->freed = true;
    }
}

/* Only those of the whole process, whose handle is null. */
static void assign_permissions(nvtxDomainHandle_t domain,
                               const nvtxMemPermissionsAssignBatch_t *batch) {
    (void)domain;
    LOCKED;
    for (size_t i = 0; !batch->permissions && i < batch->regionCount; i++) {
        const nvtxMemPermissionsAssignRegionDesc_t *given =
            element(batch->regionElements, batch->regionElementSize, i);
        struct region *region = region_at((word)given->region.pointer);
        const struct buffer *buffer = region ? NULL : buffers_find((word)given->region.pointer);
        region = buffer ? add(buffer->known.address, buffer->known.bytes) : region;
        if (region)
            region->denied = given->flags & NVTX_MEM_PERMISSIONS_REGION_FLAGS_RESET
                                 ? 0
                                 : ~given->flags & ALL_DENIED;
    }
}

static void reset_permissions(nvtxDomainHandle_t domain, nvtxMemPermissionsHandle_t permissions) {
    (void)domain;
    LOCKED;
    for (size_t i = 0; !permissions && i < count; i++)
        regions[i].denied = 0;
}

static nvtxMemPermissionsHandle_t process_permissions(nvtxDomainHandle_t domain) {
    (void)domain;
    return NULL;
}

EXPORTED int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module) {
    void *const functions[] = {[NVTX3EXT_CBID_nvtxMemHeapRegister] = add_heap,
                               [NVTX3EXT_CBID_nvtxMemHeapUnregister] = remove_heap,
                               [NVTX3EXT_CBID_nvtxMemHeapReset] = reset_heap,
                               [NVTX3EXT_CBID_nvtxMemRegionsRegister] = add_regions,
                               [NVTX3EXT_CBID_nvtxMemRegionsResize] = resize_regions,
                               [NVTX3EXT_CBID_nvtxMemRegionsUnregister] = free_regions,
                               [NVTX3EXT_CBID_nvtxMemPermissionsAssign] = assign_permissions,
                               [NVTX3EXT_CBID_nvtxMemPermissionsReset] = reset_permissions,
                               [NVTX3EXT_CBID_nvtxMemCudaGetProcessWidePermissions] =
                                   process_permissions};
    if (!(session_modes & MODE_CHECK) || module->moduleId != NVTX_EXT_MODULEID_MEM ||
        module->compatId != NVTX_EXT_COMPATID_MEM || !module->segmentsCount)
        return 0;
    for (size_t i = 0; i < sizeof functions / sizeof *functions && i < module->segments->slotCount;
         i++)
        if (functions[i])
            module->segments->functionSlots[i] = (intptr_t)functions[i];
    return 1;
}

// NOLINTEND(performance-no-int-to-ptr)
