/* Has each module rewritten as the job loads it, and finds each kernel's twin. On any failure the
 * original loads. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/descriptor.h"
#include "binary/fatbin_layout.h"
#include "recorder/modules.h"
#include "recorder/shadows.h"
#include "recorder/twins.h"

static struct checked_module *rewrite_file(const char *path, struct rewrite_wishes wishes) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    void *data = fd >= 0 && fstat(fd, &status) == 0
                     ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                     : MAP_FAILED;
    if (data == MAP_FAILED)
        return NULL;
    struct checked_module *module = module_rewritten(data, (size_t)status.st_size, path, wishes);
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

/* The current context, whose end the checker will then see. */
static CUcontext followed_context(void) {
    CUcontext handle = context_current();
    checked_context_get(handle);
    return handle;
}

int check_LOAD(const struct call *call) {
    const char *source = call_pointer(call, 1);
    if (!source || !call->arguments[0])
        return call_driver(call);
    bool is_file =
        call->binding->id == CALL_cuModuleLoad || call->binding->id == CALL_cuLibraryLoadFromFile;
    char buffer[PATH_MAX];
    const char *binary = is_file ? source : binary_of(call, buffer);
    struct checked_module *module = NULL;
    bool has_ptx = true;
    bool is_loaded = false;
    /* If the checks of threads do not compile, those of memory may. */
    for (int threads = thread_tools() != 0; threads >= 0 && has_ptx && !is_loaded; threads--) {
        module_release(module);
        /* The job's options are for this call alone. */
        struct rewrite_wishes wishes = {threads, !compiler_option_count(call), 0};
        module =
            is_file ? rewrite_file(source, wishes) : module_rewritten(source, 0, binary, wishes);
        has_ptx = module && module->texts[TEXT_PTX] && *module->texts[TEXT_PTX];
        is_loaded = has_ptx && load_whole_module(call, module);
    }
    int result = CUDA_SUCCESS;
    if (!is_loaded) {
        for (size_t i = 0; has_ptx && i < module->head.kernel_count; i++)
            if (has_twin(&module->kernels[i]) && !module->kernels[i].detached_at)
                module->kernels[i].coverage = COVERAGE_REFUSED;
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
        handle_add(
            (struct handle_entry){handle, handle, .module = module,
                                  .context = loads_library(call) ? NULL : followed_context()});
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
                                         .module = library->module, .context = followed_context()});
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
    if (module && result == CUDA_SUCCESS)
        twins_unload(module);
    module_release(module);
    return result;
}

struct kernel_search {
    const char *name;
    const char *names;
};

static int compare_kernel(const void *key, const void *kernel) {
    const struct kernel_search *search = key;
    return strcmp(search->name, search->names + ((const struct rewritten_kernel *)kernel)->name);
}

const struct rewritten_kernel *module_kernel_named(const struct checked_module *module,
                                                   const char *name) {
    return module->head.kernel_count
               ? bsearch(&(struct kernel_search){name, module->texts[TEXT_NAMES]}, module->kernels,
                         module->head.kernel_count, sizeof *module->kernels, compare_kernel)
               : NULL;
}

static void add_pair(struct handle_entry entry) {
    if (entry.twin)
        handle_add((struct handle_entry){entry.twin, entry.owner, .original = entry.handle});
    handle_add(entry);
}

const struct handle_entry *look_up_holder(struct look_up look_up) {
    const struct handle_entry *holder = handle_find(look_up.holder);
    return holder && holder->module == look_up.module ? holder : NULL;
}

void look_up_note(struct look_up look_up) {
    const struct handle_entry *holder = look_up_holder(look_up);
    if (!holder)
        return;
    WITH_CONTEXT(holder->context);
    struct handle_entry entry = {look_up.found, holder->owner, holder->module,
                                 .is_library_kernel = look_up.in_library};
    const struct handle_entry *old = handle_find(entry.handle);
    if ((old && old->module == entry.module && !old->twin) ||
        !(entry.kernel = calloc(1, sizeof *entry.kernel)))
        return;
    const struct rewritten_kernel *rewritten = look_up.kernel;
    entry.kernel->coverage = rewritten ? rewritten->coverage : holder->module->head.coverage;
    if (rewritten && has_twin(rewritten)) {
        entry.twin = twin_find(holder, rewritten, look_up.in_library);
        entry.kernel->rewritten = entry.twin ? rewritten : NULL;
        entry.kernel->coverage = entry.twin ? entry.kernel->coverage : COVERAGE_REFUSED;
    }
    if (old && old->kernel && old->kernel->rewritten == entry.kernel->rewritten &&
        old->module == entry.module) {
        free(entry.kernel);
        entry.kernel = old->kernel;
    }
    add_pair(entry);
}

int check_FIND(const struct call *call) {
    int result = call_driver(call);
    LOCKED;
    const struct handle_entry *holder = result ? NULL : handle_find(call_pointer(call, 1));
    struct checked_module *module = holder ? holder->module : NULL;
    if (!module)
        return result;
    struct look_up look_up = {holder->handle, module, *(void **)call_pointer(call, 0),
                              module_kernel_named(module, call_pointer(call, 2)),
                              call->binding->id == CALL_cuLibraryGetKernel};
    const struct handle_entry *old = handle_find(look_up.found);
    bool is_new = !old || old->module != module;
    if (is_new && look_up.kernel && twin_awaits_load(module, look_up.kernel) &&
        twin_queue_add(look_up))
        handle_forget(look_up.found);
    else
        look_up_note(look_up);
    call->thread->log_length = 0;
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
