/* The part of the driver API that the recorder and the scripted job use. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu.h"
#include "sanitize/exchange.h"

// NOLINTBEGIN(performance-no-int-to-ptr, bugprone-macro-repeated-side-effects)

struct CUevent_st {
    volatile uint32_t reached;
    uint32_t recorded;
};

static pid_t started_in;
static CUstream legacy_stream;
static _Thread_local CUstream per_thread_stream;
static _Thread_local CUcontext current;
static char contexts[64];
static CUlogsCallback log_callback;

static CUresult refuse(CUresult error, const char *message) {
    if (log_callback)
        log_callback(NULL, CU_LOG_LEVEL_ERROR, (char *)message, strlen(message));
    return error;
}

static CUstream resolve(CUstream stream, bool per_thread) {
    if (stream == CU_STREAM_PER_THREAD || (!stream && per_thread))
        return per_thread_stream =
                   per_thread_stream ? per_thread_stream : gpu_new_stream(true, false);
    return !stream || stream == CU_STREAM_LEGACY ? legacy_stream : stream;
}

CUresult cuInit(unsigned flags) {
    if (started_in)
        return started_in == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (flags || (visible && !*visible))
        return refuse(CUDA_ERROR_NO_DEVICE, "Unable to enumerate any CUDA-capable devices");
    if (getenv("FAKE_INIT_ERROR"))
        return (CUresult)fake_setting("FAKE_INIT_ERROR", 0);
    started_in = getpid();
    legacy_stream = gpu_new_stream(false, true);
    gpu_arm_dumps();
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version) {
    *version = (int)fake_setting("FAKE_CUDA_VERSION", CUDA_VERSION);
    return CUDA_SUCCESS;
}

CUresult cuLogsRegisterCallback(CUlogsCallback callback, void *data, CUlogsCallbackHandle *handle) {
    if (fake_setting("FAKE_CUDA_VERSION", CUDA_VERSION) < 12090)
        return CUDA_ERROR_NOT_SUPPORTED;
    log_callback = callback;
    *handle = data;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char **name) {
    *name = error ? "an error" : "CUDA_SUCCESS";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
    *count = (int)fake_setting("FAKE_GPUS", 1);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return ordinal >= 0 && ordinal < fake_setting("FAKE_GPUS", 1) ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int size, CUdevice device) {
    snprintf(name, (size_t)size, "Fake GPU %d", getenv("FAKE_ONE_MODEL") ? 0 : device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *id, int size, CUdevice device) {
    snprintf(id, (size_t)size, "0000:%02X:00.0", 0x1a + device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device) {
    memset(uuid, 0x10 + device, sizeof *uuid);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) {
    (void)device;
    *bytes = 1 << 30;
    return CUDA_SUCCESS;
}

/* FAKE_CAPABILITIES is a list such as "52 52 61", which repeats. */
static int capability_of(CUdevice device) {
    char *list = getenv("FAKE_CAPABILITIES");
    long gpu = 90;
    for (char *at = list; at && device-- >= 0; at = *at ? at : list)
        gpu = strtol(at, &at, 10);
    return (int)gpu;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    static const int limits[] = {0, 1024, 1024, 1024, 64, 0x7fffffff, 65535, 65535};
    int gpu = capability_of(device);
    *value = attribute <= CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z             ? limits[attribute]
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? gpu / 10
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? gpu % 10
             : attribute == CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT
                 ? (int)fake_setting("FAKE_WATCHDOG", 0)
                 : attribute == CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    *context = (CUcontext)&contexts[device];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    current = context;
    gpu_ordinal = context ? (int)((char *)context - contexts) : 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    *context = current;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    *device = current ? (CUdevice)((char *)current - contexts) : 0;
    return current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuModuleLoad(CUmodule *module, const char *path) {
    *module = (CUmodule)contexts;
    return strstr(path, "foreign")
               ? refuse(CUDA_ERROR_NO_BINARY_FOR_GPU, "No device code available for GPU ISA 90")
               : CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    *module = (CUmodule)image;
    return (CUresult)fake_setting("FAKE_LOAD_ERROR", 0);
}

/* Only a replay calls it, and the checker with the PTX that it has rewritten. */
CUresult cuModuleLoadDataEx(CUmodule *module, const void *ptx, unsigned count,
                            CUjit_option *options, void **values) {
    *module = (CUmodule)ptx;
    bool is_replay = count && *options == CU_JIT_OPTIMIZATION_LEVEL;
    gpu_code_is_unoptimised = is_replay && !*values;
    return count && (is_replay || strstr(ptx, "__gpuwhy(")) && !getenv("FAKE_REFUSE_PTX")
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_PTX;
}

CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *size) {
    *offset = 0;
    *size = sizeof(uint64_t);
    return function && !index ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

/* With FAKE_COMPILE_TOGETHER, the first compile fails unless a second starts before it ends. */
static bool find_company(void) {
    static _Atomic int started;
    static _Atomic bool was_alone;
    started++;
    for (int ms = 0; getenv("FAKE_COMPILE_TOGETHER") && started < 2 && !was_alone; ms++) {
        usleep(1000);
        was_alone = ms == 10000;
    }
    return !was_alone;
}

/* Like the real one, it compiles at once, and leaves a failure to the first use. */
CUresult cuLibraryLoadData(CUlibrary *library, const void *code, CUjit_option *options,
                           void **values, unsigned count, CUlibraryOption *library_options,
                           void **library_values, unsigned library_count) {
    *library = (CUlibrary)code;
    if (getenv("FAKE_JIT_MS"))
        dlopen("libnvidia-ptxjitcompiler.so.1", RTLD_NOW);
    usleep((useconds_t)(fake_setting("FAKE_JIT_MS", 0) + fake_setting("FAKE_LOAD_MS", 0)) * 1000);
    if (count && strstr(code, "__gpuwhy(")) {
        *library = getenv("FAKE_REFUSE_PTX") || !find_company() ? NULL : *library;
        return CUDA_SUCCESS;
    }
    return options || values || count || library_options || library_values || library_count
               ? CUDA_ERROR_NOT_SUPPORTED
               : CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    *kernel = library ? (CUkernel)strdup(name) : NULL;
    if (fake_setting("FAKE_LOAD_ERROR", 0) == CUDA_ERROR_NOT_FOUND)
        return refuse(CUDA_ERROR_NOT_FOUND, "No available relocatable PTX entries for GPU");
    return (CUresult)fake_setting("FAKE_LOAD_ERROR", 0);
}

CUresult cuLibraryUnload(CUlibrary library) {
    return library ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    *function = (CUfunction)kernel;
    return current ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

/* A function's handle is its name. */
CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    *function = module ? (CUfunction)strdup(name) : NULL;
    return module ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    (void)function;
    *value = attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES ? 49152
             : attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK       ? 1024
                                                                          : 16;
    return CUDA_SUCCESS;
}

CUresult cuMemHostRegister(void *memory, size_t bytes, unsigned flags) {
    return memory && bytes && flags && !getenv("FAKE_NO_MARKERS") ? CUDA_SUCCESS
                                                                  : CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *memory, unsigned flags) {
    *address = (CUdeviceptr)memory + flags;
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    *stream = gpu_new_stream(!(flags & CU_STREAM_NON_BLOCKING), false);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    return stream ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuStreamGetFlags(CUstream stream, unsigned *flags) {
    *flags = stream->blocking ? 0 : CU_STREAM_NON_BLOCKING;
    return CUDA_SUCCESS;
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr address, cuuint32_t value,
                              unsigned flags) {
    return gpu_enqueue(resolve(stream, false), (struct work){WORK_WRITE, NULL, value + flags,
                                                             .target = (uint32_t *)address});
}

static CUresult query(CUstream stream) {
    bool idle = gpu_is_idle(stream);
    return gpu_error() ? gpu_error() : idle ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static CUresult synchronize(CUstream stream) {
    while (query(stream) == CUDA_ERROR_NOT_READY)
        usleep(100);
    return gpu_error();
}

CUresult cuCtxSynchronize(void) {
    return synchronize(NULL);
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    (void)flags;
    *event = calloc(1, sizeof **event);
    return CUDA_SUCCESS;
}

/* The checker's way to wait for every stream. Here it waits at once. */
CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
    return context && event ? synchronize(NULL) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuEventQuery(CUevent event) {
    return event->reached == event->recorded ? gpu_error() : CUDA_ERROR_NOT_READY;
}

static CUresult launch(CUfunction function, unsigned blocks, unsigned threads, unsigned shared,
                       CUstream stream, void **parameters) {
    if (!function)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!blocks || threads > 1024 || shared > 49152)
        return refuse(CUDA_ERROR_INVALID_VALUE, "The launch exceeds a maximum value");
    struct work work = {WORK_KERNEL, (char *)function, *(uint64_t *)parameters[0],
                        .blocks = blocks};
    if (strstr(work.kernel, "__gpuwhy") && getenv("FAKE_REFUSE_TWINS"))
        return CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES;
    if (strstr(work.kernel, "__gpuwhy"))
        work.checks = memcpy(malloc(sizeof *work.checks), parameters[1], checks_parameter_size(1));
    CUresult result = gpu_enqueue(stream, work);
    return getenv("CUDA_LAUNCH_BLOCKING") ? synchronize(stream) : result;
}

static CUresult launch_graph(CUgraph graph, CUstream stream) {
    for (size_t i = 0; i < graph->count; i++)
        gpu_enqueue(stream, graph->nodes[i]);
    return gpu_error();
}

/* Defines a call and its twin for per-thread default streams. In the body, `on` is the stream. */
#define WITH_TWIN(name, parameters, ...)                                                           \
    CUresult name parameters {                                                                     \
        CUstream on = resolve(stream, false);                                                      \
        __VA_ARGS__;                                                                               \
    }                                                                                              \
    CUresult name##_ptsz parameters {                                                              \
        CUstream on = resolve(stream, true);                                                       \
        __VA_ARGS__;                                                                               \
    }

// clang-format off
WITH_TWIN(cuLaunchKernel, (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                           unsigned by, unsigned bz, unsigned shared, CUstream stream,
                           void **parameters, void **extra),
          return launch(function, gx * gy * gz, bx * by * bz, shared, on, extra ? extra : parameters))
WITH_TWIN(cuStreamQuery, (CUstream stream), return query(on))
WITH_TWIN(cuStreamSynchronize, (CUstream stream), return synchronize(on))
WITH_TWIN(cuEventRecord, (CUevent event, CUstream stream),
          return gpu_enqueue(on, (struct work){WORK_SIGNAL, NULL, ++event->recorded, .target = &event->reached}))
WITH_TWIN(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags),
          return gpu_enqueue(on, (struct work){WORK_WAIT, NULL, event->recorded + flags, .target = &event->reached}))
WITH_TWIN(cuStreamBeginCapture_v2, (CUstream stream, CUstreamCaptureMode mode),
          (void)mode; on->capture = calloc(1, sizeof *on->capture); return CUDA_SUCCESS)
WITH_TWIN(cuStreamBeginRecaptureToGraph, (CUstream stream),
          return cuStreamBeginCapture_v2(on, CU_STREAM_CAPTURE_MODE_GLOBAL))
WITH_TWIN(cuStreamEndCapture, (CUstream stream, CUgraph *graph),
          *graph = on->capture; on->capture = NULL; return CUDA_SUCCESS)
WITH_TWIN(cuStreamIsCapturing, (CUstream stream, CUstreamCaptureStatus *status),
          *status = on->capture != NULL; return CUDA_SUCCESS)
WITH_TWIN(cuGraphLaunch, (CUgraphExec graph, CUstream stream), return launch_graph((CUgraph)graph, on))
// clang-format on

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags) {
    *executable = (CUgraphExec)graph;
    return flags ? CUDA_ERROR_NOT_SUPPORTED : CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    *count = graph->count;
    for (size_t i = 0; nodes && i < graph->count; i++)
        nodes[i] = (CUgraphNode)&graph->nodes[i];
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
    *type = node ? CU_GRAPH_NODE_TYPE_KERNEL : CU_GRAPH_NODE_TYPE_EMPTY;
    return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode node, CUDA_KERNEL_NODE_PARAMS *parameters) {
    parameters->func = (CUfunction)((struct work *)node)->kernel;
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags,
                          CUdriverProcAddressQueryResult *status) {
#define PLAIN(call) {#call, call, call},
#define TWINNED(call) {#call, call, call##_ptsz},
    static const struct {
        const char *name;
        void *legacy;
        void *per_thread;
    } table[] = {
        // clang-format off
        PLAIN(cuGetProcAddress) PLAIN(cuInit) PLAIN(cuDriverGetVersion) PLAIN(cuGetErrorName)
        PLAIN(cuDeviceGet) PLAIN(cuDevicePrimaryCtxRetain) PLAIN(cuCtxSetCurrent) PLAIN(cuModuleLoad)
        PLAIN(cuModuleGetFunction) PLAIN(cuMemAlloc) PLAIN(cuMemFree) PLAIN(cuStreamCreate)
        PLAIN(cuStreamDestroy) PLAIN(cuCtxSynchronize) PLAIN(cuEventCreate)
        PLAIN(cuMemcpyDtoH) PLAIN(cuMemsetD8) PLAIN(cuIpcGetMemHandle) PLAIN(cuIpcOpenMemHandle)
        PLAIN(cuGraphInstantiateWithFlags) TWINNED(cuLaunchKernel) TWINNED(cuStreamQuery)
        TWINNED(cuStreamSynchronize) TWINNED(cuEventRecord) TWINNED(cuStreamWaitEvent)
        TWINNED(cuStreamEndCapture) TWINNED(cuGraphLaunch)
        {"cuStreamBeginCapture", cuStreamBeginCapture_v2, cuStreamBeginCapture_v2_ptsz},
        // clang-format on
    };
    (void)version;
    *function = NULL;
    for (size_t i = 0; i < sizeof table / sizeof table[0]; i++)
        if (strcmp(table[i].name, name) == 0)
            *function = flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM ? table[i].per_thread
                                                                              : table[i].legacy;
    if (status)
        *status = *function ? CU_GET_PROC_ADDRESS_SUCCESS : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    return CUDA_SUCCESS;
}

// NOLINTEND(performance-no-int-to-ptr, bugprone-macro-repeated-side-effects)
