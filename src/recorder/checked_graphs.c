/* Kernel nodes that the job makes or changes by hand. It never sees a twin in one. */
#include <string.h>

#include "recorder/twins.h"

/* The first version of the structure is the start of the second, which the third repeats. */
static size_t size_taken(const struct call *call) {
    return strstr(call_row(call->binding->id)->symbol, "_v2") ? sizeof(CUDA_KERNEL_NODE_PARAMS_v2)
                                                              : sizeof(CUDA_KERNEL_NODE_PARAMS_v1);
}

/* `node` lies in `copy`, which stands in for the call's own structure. */
static int set_node(const struct call *call, CUDA_KERNEL_NODE_PARAMS_v2 *node, const void *copy) {
    __attribute__((cleanup(twin_launch_deinit))) struct twin_launch launch;
    twin_launch_init(
        &launch, (struct launch_request){node->func ? (void *)node->func : (void *)node->kern,
                                         node->kernelParams, node->extra,
                                         !node->func && node->ctx ? node->ctx : context_current(),
                                         true, LAUNCH_SHAPE(node)});
    if (launch.twin) {
        if (node->func)
            node->func = (CUfunction)launch.twin;
        node->kern = node->func ? NULL : (CUkernel)launch.twin;
        node->kernelParams = launch.parameters;
        node->extra = launch.extra;
    }
    word arguments[CALL_WORDS];
    memcpy(arguments, call->arguments, sizeof arguments);
    arguments[call_row(call->binding->id)->argument] = (word)copy;
    return twin_launch_run(&launch, call, arguments);
}

int check_SET_NODE(const struct call *call) {
    const void *given = call_pointer(call, (size_t)call_row(call->binding->id)->argument);
    CUDA_KERNEL_NODE_PARAMS_v2 node = {0};
    return given ? set_node(call, memcpy(&node, given, size_taken(call)), &node)
                 : call_driver(call);
}

int check_SET_ANY_NODE(const struct call *call) {
    const CUgraphNodeParams *given =
        call_pointer(call, (size_t)call_row(call->binding->id)->argument);
    if (given &&
        (given->type == CU_GRAPH_NODE_TYPE_MEMCPY || given->type == CU_GRAPH_NODE_TYPE_MEMSET ||
         given->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP))
        return check_WRITE_ANYWHERE(call);
    if (!given || given->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return call_driver(call);
    union {
        CUgraphNodeParams whole;
        struct {
            char head[offsetof(CUgraphNodeParams, kernel)];
            CUDA_KERNEL_NODE_PARAMS_v2 node;
        };
    } copy = {*given};
    return set_node(call, &copy.node, &copy);
}

static const void *original_of(const void *handle) {
    const struct handle_entry *entry = handle_find(handle);
    return entry ? entry->original : NULL;
}

int check_GET_NODE(const struct call *call) {
    int result = call_driver(call);
    CUDA_KERNEL_NODE_PARAMS_v2 *node = call_pointer(call, 1);
    LOCKED;
    if (result != CUDA_SUCCESS)
        return result;
    const void *function = original_of(node->func);
    const void *kernel = size_taken(call) == sizeof *node ? original_of(node->kern) : NULL;
    /* The driver gives the function of a kernel that was launched as such. */
    if (kernel && node->func && !function &&
        DRIVER(cuKernelGetFunction, (CUfunction *)&function, (CUkernel)kernel) == CUDA_SUCCESS)
        add_function_of(kernel, function);
    if (function)
        node->func = (CUfunction)function;
    /* A module's function has no kernel, though its twin does. */
    if (kernel || (function && size_taken(call) == sizeof *node))
        node->kern = (CUkernel)kernel;
    return result;
}
