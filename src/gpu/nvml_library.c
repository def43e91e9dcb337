#include "gpu/nvml_library.h"

#include <uv.h>

#define NAME_OF(function) #function

struct error *nvml_init(struct nvml *nvml) {
    static uv_lib_t library;
    if (uv_dlopen("libnvidia-ml.so.1", &library) != 0)
        return error_create("NVML is not installed");
#define LOAD(function) uv_dlsym(&library, NAME_OF(function), (void **)&nvml->function);
    NVML_FUNCTIONS(LOAD)
#undef LOAD
    nvmlReturn_t result = NVML(nvml, nvmlInit, );
    return result == NVML_SUCCESS ? NULL : error_create("NVML: %s", nvml_error_text(nvml, result));
}

const char *nvml_error_text(const struct nvml *nvml, nvmlReturn_t result) {
    return nvml->nvmlErrorString ? nvml->nvmlErrorString(result) : "failed";
}
