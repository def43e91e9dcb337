/* Loads a module's rewritten PTX in its place, and finds each kernel's twin. On any failure the
 * original loads. The driver compiles the PTX, and keeps the result in its own cache. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "binary/demangle.h"
#include "binary/fatbin_layout.h"
#include "recorder/buffers.h"
#include "recorder/modules.h"
#include "recorder/twins.h"

enum {
    MOST_OPTIONS = 64
};

static bool loads_library(const struct call *call) {
    return call->binding->id == CALL_cuLibraryLoadData ||
           call->binding->id == CALL_cuLibraryLoadFromFile;
}

static const void *find_twin(const void *module, const char *name, bool in_library) {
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

static bool has_twin(const struct rewritten_kernel *kernel) {
    return know_coverage(kernel->coverage)->level != LEVEL_GUARDS;
}

/* A library tells of PTX that did not compile only when a kernel is asked for. */
static bool library_compiled(CUlibrary library, const struct checked_module *module) {
    const struct rewritten_kernel *kernel = module->kernels;
    while (!has_twin(kernel))
        kernel++;
    if (find_twin(library, module->names + kernel->name, true))
        return true;
    DRIVER(cuLibraryUnload, library);
    return false;
}

/* With the job's own options, and line tables for a core dump. CU_JIT_SPLIT_COMPILE would be
 * faster, but with it a compile that fails aborts the job. */
static bool load_rewritten(const struct call *call, const struct checked_module *module) {
    bool is_library = loads_library(call);
    bool has_options = is_library || call->binding->id == CALL_cuModuleLoadDataEx;
    unsigned count = has_options ? (unsigned)call->arguments[is_library ? 4 : 2] : 0;
    void **given_values = call_pointer(call, is_library ? 3 : 4);
    CUjit_option options[MOST_OPTIONS + 1];
    void *values[MOST_OPTIONS + 1];
    bool has_lines = false;
    if (count > MOST_OPTIONS)
        return false;
    for (unsigned i = 0; i < count; i++) {
        options[i] = ((CUjit_option *)call_pointer(call, is_library ? 2 : 3))[i];
        values[i] = given_values[i];
        has_lines |=
            options[i] == CU_JIT_GENERATE_LINE_INFO || options[i] == CU_JIT_GENERATE_DEBUG_INFO;
    }
    options[count] = CU_JIT_GENERATE_LINE_INFO;
    values[count] = (void *)1;
    unsigned total = count + !has_lines;
    CUresult result = is_library ? DRIVER(cuLibraryLoadData, call_pointer(call, 0), module->ptx,
                                          options, values, total, call_pointer(call, 5),
                                          call_pointer(call, 6), (unsigned)call->arguments[7])
                                 : DRIVER(cuModuleLoadDataEx, call_pointer(call, 0), module->ptx,
                                          total, options, values);
    if (result || (is_library && !library_compiled(*(CUlibrary *)call_pointer(call, 0), module)))
        return false;
    for (unsigned i = 0; i < count; i++)
        if (given_values[i] != values[i])
            given_values[i] = values[i];
    return true;
}

static bool try_loading(const struct call *call, struct checked_module *module) {
    if (load_rewritten(call, module))
        return true;
    memcpy(module->ptx + module->head.ptx_size - 1, STANDARD_CALLS, sizeof STANDARD_CALLS);
    return load_rewritten(call, module);
}

static struct checked_module *rewrite_file(const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *data = fd >= 0 && fstat(fd, &status) == 0
                     ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                     : MAP_FAILED;
    if (data == MAP_FAILED)
        return NULL;
    struct checked_module *module = module_rewritten(data, (size_t)status.st_size, path);
    munmap(data, (size_t)status.st_size);
    return module;
}

/* The file that holds the code or, for code on the heap, the one that loads it. */
static const char *binary_of(const struct call *call, char buffer[PATH_MAX]) {
    struct module holder;
    if (module_find(call->arguments[1], &holder) ||
        module_find((word)call->return_address, &holder))
        return module_absolute_path(&holder, buffer);
    return "";
}

int check_LOAD(const struct call *call) {
    const char *source = call_pointer(call, 1);
    if (!source || !call->arguments[0])
        return call_driver(call);
    bool is_file =
        call->binding->id == CALL_cuModuleLoad || call->binding->id == CALL_cuLibraryLoadFromFile;
    char buffer[PATH_MAX];
    const char *binary = is_file ? source : binary_of(call, buffer);
    struct checked_module *module =
        is_file ? rewrite_file(source) : module_rewritten(source, 0, binary);
    bool has_ptx = module && module->ptx && *module->ptx;
    int result = CUDA_SUCCESS;
    if (!has_ptx || !try_loading(call, module)) {
        if (has_ptx)
            module->head = (struct rewrite_answer){.coverage = COVERAGE_REFUSED};
        call->thread->log_length = 0;
        result = call_driver(call);
    }
    LOCKED;
    if (module && result == CUDA_SUCCESS) {
        const void *handle = *(void **)call_pointer(call, 0);
        /* A context takes its modules with it, and their handles come again. */
        if (handle_find(handle))
            handles_forget(handle);
        module->stored_binary = checker_store(binary, strlen(binary));
        handle_add((struct handle_entry){handle, handle, .module = module});
    }
    module_release(module);
    return result;
}

int check_LIBRARY_MODULE(const struct call *call) {
    int result = call_driver(call);
    LOCKED;
    const struct handle_entry *library = result ? NULL : handle_find(call_pointer(call, 1));
    if (library)
        handle_add((struct handle_entry){*(void **)call_pointer(call, 0), library->owner,
                                         .module = library->module});
    return result;
}

static void forget_variable(struct buffer *buffer, void *module) {
    const struct handle_entry *entry =
        buffer->kind == BUFFER_VARIABLE ? handle_find(buffer->module) : NULL;
    if (buffer->kind == BUFFER_VARIABLE && (!entry || entry->owner == module))
        buffers_remove(buffer);
}

int check_UNLOAD(const struct call *call) {
    /* Another thread may get the same handle as soon as the driver is done. */
    struct checked_module *module = NULL;
    {
        LOCKED;
        const struct handle_entry *entry = handle_find(call_pointer(call, 0));
        if (entry && (module = entry->module))
            module->users++;
        buffers_each(forget_variable, call_pointer(call, 0));
        handles_forget(call_pointer(call, 0));
        handles_forget(NULL);
    }
    int result = call_driver(call);
    LOCKED;
    module_release(module);
    return result;
}

static const struct rewritten_kernel *kernel_named(const struct checked_module *module,
                                                   const char *name) {
    for (size_t low = 0, high = module->head.kernel_count; low < high;) {
        size_t middle = (low + high) / 2;
        int order = strcmp(name, module->names + module->kernels[middle].name);
        if (!order)
            return &module->kernels[middle];
        *(order < 0 ? &high : &low) = middle + (order > 0);
    }
    return NULL;
}

static void add_pair(struct handle_entry entry) {
    if (entry.twin)
        handle_add((struct handle_entry){entry.twin, entry.owner, .original = entry.handle});
    handle_add(entry);
}

int check_FIND(const struct call *call) {
    int result = call_driver(call);
    bool in_library = call->binding->id == CALL_cuLibraryGetKernel;
    const char *name = call_pointer(call, 2);
    LOCKED;
    const struct handle_entry *holder = result ? NULL : handle_find(call_pointer(call, 1));
    if (!holder || !holder->module)
        return result;
    struct handle_entry entry = {*(void **)call_pointer(call, 0), holder->owner, holder->module,
                                 .is_library_kernel = in_library};
    const struct handle_entry *old = handle_find(entry.handle);
    if ((old && old->module == entry.module && !old->twin) ||
        !(entry.kernel = calloc(1, sizeof *entry.kernel)))
        return result;
    const struct rewritten_kernel *rewritten = kernel_named(holder->module, name);
    entry.kernel->coverage = rewritten ? rewritten->coverage : holder->module->head.coverage;
    if (rewritten && has_twin(rewritten)) {
        entry.twin = find_twin(holder->handle, name, in_library);
        entry.kernel->rewritten = entry.twin ? rewritten : NULL;
        entry.kernel->coverage = entry.twin ? entry.kernel->coverage : COVERAGE_NO_ROOM;
    }
    if (old && old->kernel && old->kernel->rewritten == entry.kernel->rewritten &&
        old->module == entry.module) {
        free(entry.kernel);
        entry.kernel = old->kernel;
    }
    add_pair(entry);
    return result;
}

void add_function_of(const void *handle, const void *function) {
    const struct handle_entry *kernel = handle_find(handle);
    if (!kernel || !kernel->kernel)
        return;
    struct handle_entry entry = {function, kernel->owner, kernel->module, .kernel = kernel->kernel};
    const struct handle_entry *old = handle_find(function);
    if (kernel->twin)
        DRIVER(cuKernelGetFunction, (CUfunction *)&entry.twin, (CUkernel)kernel->twin);
    if (!old || old->kernel != entry.kernel || old->twin != entry.twin)
        add_pair(entry);
}

int check_KERNEL_FUNCTION(const struct call *call) {
    int result = call_driver(call);
    LOCKED;
    if (result == CUDA_SUCCESS)
        add_function_of(call_pointer(call, 1), *(void **)call_pointer(call, 0));
    return result;
}

int check_SET_ATTRIBUTE(const struct call *call) {
    size_t at = call->binding->id == CALL_cuKernelSetAttribute ? 2 : 0;
    int result = call_driver(call);
    LOCKED;
    const struct handle_entry *entry = result ? NULL : handle_find(call_pointer(call, at));
    if (entry && entry->twin)
        call_driver_with(call, at, (word)entry->twin);
    return result;
}

/* Without a cubin to tell how many registers the kernel had, its twin may have more. A job that
 * needs all its blocks to run at once must then start fewer. */
int check_OCCUPANCY(const struct call *call) {
    int result = call_driver(call);
    LOCKED;
    const struct handle_entry *entry = result ? NULL : handle_find(call_pointer(call, 1));
    int *blocks = call_pointer(call, 0);
    int of_original = entry && entry->twin ? *blocks : 0;
    if (of_original &&
        (call_driver_with(call, 1, (word)entry->twin) || !*blocks || *blocks > of_original))
        *blocks = of_original;
    return result;
}
