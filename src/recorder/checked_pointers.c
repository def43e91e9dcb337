/* The driver would describe a guarded buffer's whole mapping. The job is told of the buffer. */
#include "recorder/shadows.h"

static const struct buffer *stand_in_at(uint64_t address) {
    const struct buffer *buffer = buffers_find(address);
    return buffer && (buffer->kind <= BUFFER_FOREIGN || buffer->kind == BUFFER_IMPORTED) &&
                   !buffer->known.freed
               ? buffer
               : NULL;
}

static void correct(const struct buffer *buffer, CUpointer_attribute attribute, void *value) {
    if (!buffer || !value)
        return;
    if (attribute == CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)
        *(CUdeviceptr *)value = buffer->known.address;
    else if (attribute == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
        *(size_t *)value = buffer->known.bytes;
    else if (attribute == CU_POINTER_ATTRIBUTE_CONTEXT && buffer->mapping)
        *(CUcontext *)value = buffer->context->handle;
    else if (attribute == CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE && buffer->mapping)
        *(uint8_t *)value = 1;
}

int check_ADDRESS_RANGE(const struct call *call) {
    int result = call_driver(call);
    LOCKED;
    const struct buffer *buffer = result ? NULL : stand_in_at(call->arguments[2]);
    correct(buffer, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, call_pointer(call, 0));
    correct(buffer, CU_POINTER_ATTRIBUTE_RANGE_SIZE, call_pointer(call, 1));
    return result;
}

int check_POINTER_ATTRIBUTE(const struct call *call) {
    int result = call_driver(call);
    LOCKED;
    correct(result ? NULL : stand_in_at(call->arguments[2]),
            (CUpointer_attribute)call->arguments[1], call_pointer(call, 0));
    return result;
}

int check_POINTER_ATTRIBUTES(const struct call *call) {
    int result = call_driver(call);
    LOCKED;
    const struct buffer *buffer = result ? NULL : stand_in_at(call->arguments[3]);
    for (unsigned i = 0; buffer && i < (unsigned)call->arguments[0]; i++)
        correct(buffer, ((CUpointer_attribute *)call_pointer(call, 1))[i],
                ((void **)call_pointer(call, 2))[i]);
    return result;
}

/* Mapped memory takes CU_POINTER_ATTRIBUTE_SYNC_MEMOPS only from its context. */
int check_SET_POINTER_ATTRIBUTE(const struct call *call) {
    int result = call_driver(call);
    LOCKED;
    /* Network cards and disks ask for this before they write. */
    written_unseen(buffers_find(call->arguments[2]));
    const struct buffer *buffer = stand_in_at(call->arguments[2]);
    if (result != CUDA_ERROR_NOT_SUPPORTED || !buffer || !buffer->mapping)
        return result;
    WITH_CONTEXT(buffer->context->handle);
    unsigned flags = 0;
    DRIVER(cuCtxGetFlags, &flags);
    return (int)DRIVER(cuCtxSetFlags, flags | CU_CTX_SYNC_MEMOPS);
}
