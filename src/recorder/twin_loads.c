/* Has the driver compile rewritten PTX. It keeps the results in its own cache. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "binary/demangle.h"
#include "recorder/twins.h"

enum {
    MOST_OPTIONS = 64
};

struct load {
    bool is_library;
    void **handle;
    const char *body;
    const char *kernel; /* one that has a twin in it */
    /* The job's own */
    unsigned option_count;
    const CUjit_option *options;
    void **values;
    unsigned library_option_count;
    CUlibraryOption *library_options;
    void **library_values;
};

bool loads_library(const struct call *call) {
    return call->binding->id == CALL_cuLibraryLoadData ||
           call->binding->id == CALL_cuLibraryLoadFromFile;
}

unsigned compiler_option_count(const struct call *call) {
    return loads_library(call)                            ? (unsigned)call->arguments[4]
           : call->binding->id == CALL_cuModuleLoadDataEx ? (unsigned)call->arguments[2]
                                                          : 0;
}

static const void *twin_in(const void *module, const char *name, bool in_library) {
    char *twin_name;
    if (asprintf(&twin_name, "%s" CHECKED_SUFFIX, name) < 0)
        return NULL;
    void *twin = NULL;
    CUresult result =
        in_library ? DRIVER(cuLibraryGetKernel, (CUkernel *)&twin, (CUlibrary)module, twin_name)
                   : DRIVER(cuModuleGetFunction, (CUfunction *)&twin, (CUmodule)module, twin_name);
    free(twin_name);
    return result == CUDA_SUCCESS ? twin : NULL;
}

/* With line tables for a core dump. CU_JIT_SPLIT_COMPILE would be faster, but with it a compile
 * that fails aborts the job. */
static bool load_text(const struct load *load, const char *text) {
    unsigned count = load->option_count;
    CUjit_option options[MOST_OPTIONS + 1];
    void *values[MOST_OPTIONS + 1];
    bool has_lines = false;
    if (count > MOST_OPTIONS)
        return false;
    for (unsigned i = 0; i < count; i++) {
        options[i] = load->options[i];
        values[i] = load->values[i];
        has_lines |=
            options[i] == CU_JIT_GENERATE_LINE_INFO || options[i] == CU_JIT_GENERATE_DEBUG_INFO;
    }
    options[count] = CU_JIT_GENERATE_LINE_INFO;
    values[count] = (void *)1;
    unsigned total = count + !has_lines;
    if (load->is_library
            ? DRIVER(cuLibraryLoadData, (CUlibrary *)load->handle, text, options, values, total,
                     load->library_options, load->library_values, load->library_option_count)
            : DRIVER(cuModuleLoadDataEx, (CUmodule *)load->handle, text, total, options, values))
        return false;
    /* A library tells of PTX that did not compile only when a kernel is asked for. */
    if (load->is_library && !twin_in(*load->handle, load->kernel, true)) {
        DRIVER(cuLibraryUnload, *load->handle);
        return false;
    }
    for (unsigned i = 0; i < count; i++)
        if (load->values[i] != values[i])
            load->values[i] = values[i];
    return true;
}

/* Gives the text that was loaded, or null. */
static char *load_body(const struct checked_module *module, const struct load *load) {
    for (int attempt = 0; attempt < 2; attempt++) {
        char *text;
        if (asprintf(&text, "%s%s%s", module->texts[TEXT_HEAD], load->body,
                     attempt ? module->texts[TEXT_STANDARD_CALLS] : "") < 0)
            return NULL;
        if (load_text(load, text))
            return text;
        free(text);
    }
    return NULL;
}

bool load_whole_module(const struct call *call, struct checked_module *module) {
    const struct rewritten_kernel *kernel = module->kernels;
    while (!has_twin(kernel) || kernel->detached_at)
        kernel++;
    bool is_library = loads_library(call);
    module->loaded = load_body(
        module, &(struct load){is_library, call_pointer(call, 0), module->texts[TEXT_PTX],
                               module->texts[TEXT_NAMES] + kernel->name,
                               compiler_option_count(call), call_pointer(call, is_library ? 2 : 3),
                               call_pointer(call, is_library ? 3 : 4), (unsigned)call->arguments[7],
                               call_pointer(call, 5), call_pointer(call, 6)});
    return module->loaded;
}

bool twins_are_libraries(void) {
    return the_ring->driver_version >= 12000;
}

bool twin_awaits_load(const struct checked_module *module, const struct rewritten_kernel *kernel) {
    return kernel->detached_at && !module->detached[kernel - module->kernels];
}

static void unload(void *handle) {
    if (handle && twins_are_libraries())
        DRIVER(cuLibraryUnload, handle);
    else if (handle)
        DRIVER(cuModuleUnload, handle);
}

void twin_load(struct checked_module *module, const struct rewritten_kernel *kernel) {
    _Atomic(void *) *own = &module->detached[kernel - module->kernels];
    if (!twin_awaits_load(module, kernel))
        return;
    void *handle;
    char *text =
        load_body(module, &(struct load){twins_are_libraries(), &handle,
                                         module->texts[TEXT_DETACHED] + kernel->detached_at,
                                         .kernel = module->texts[TEXT_NAMES] + kernel->name});
    if (text && !atomic_compare_exchange_strong(own, &(void *){NULL}, handle))
        unload(handle);
    free(text);
}

const void *twin_find(const struct handle_entry *holder, const struct rewritten_kernel *kernel,
                      bool as_library_kernel) {
    struct checked_module *module = holder->module;
    const char *name = module->texts[TEXT_NAMES] + kernel->name;
    if (!kernel->detached_at)
        return twin_in(holder->handle, name, as_library_kernel);
    const void *own = module->detached[kernel - module->kernels];
    const void *twin = own ? twin_in(own, name, twins_are_libraries()) : NULL;
    CUfunction function = NULL;
    if (!twin || !twins_are_libraries() || as_library_kernel)
        return twin;
    DRIVER(cuKernelGetFunction, &function, (CUkernel)twin);
    return function;
}

void twins_unload(struct checked_module *module) {
    for (size_t i = 0; i < module->head.kernel_count; i++)
        unload(atomic_exchange(&module->detached[i], NULL));
}
