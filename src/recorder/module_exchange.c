/* Sends a module to the rewriter, which the supervisor starts, and reads the answer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/descriptor.h"
#include "binary/fatbin_layout.h"
#include "recorder/images.h"
#include "recorder/twins.h"

enum {
    FATBIN_PTX = 1
};

/* Line tables come with a file's name, and with the PTX inside the cubin. */
static bool fatbin_may_hold_ptx(const char *fatbin, size_t size) {
    struct fatbin_entry entry;
    for (size_t at = sizeof(struct fatbin_header); at + sizeof entry <= size;
         at += entry.header_size + entry.padded_size) {
        memcpy(&entry, fatbin + at, sizeof entry);
        if (entry.kind == FATBIN_PTX || entry.name[1])
            return true;
        if (entry.header_size < sizeof entry || entry.padded_size > size)
            break;
    }
    return false;
}

static void list_gpus(int32_t gpus[MOST_GPU_KINDS]) {
    int count = 0;
    DRIVER(cuDeviceGetCount, &count);
    for (CUdevice device = 0; device < count; device++) {
        int gpu = 10 * driver_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0) +
                  driver_attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0);
        size_t at = 0;
        while (at + 1 < MOST_GPU_KINDS && gpus[at] && gpus[at] != gpu)
            at++;
        gpus[at] = gpu;
    }
}

static bool exchange(const char *data, size_t size, const char *binary,
                     struct rewrite_wishes wishes, struct checked_module *module) {
    AUTO_CLOSE int fd = session_open_talk(session_supervisor(), NEWS_MODULE, 0);
    struct rewrite_request request = {
        .size = size, .driver = the_ring->driver_version, .wishes = wishes};
    struct rewrite_answer head;
    if (wishes.gpu)
        *request.gpus = wishes.gpu;
    else
        list_gpus(request.gpus);
    snprintf(request.binary, sizeof request.binary, "%s", binary);
    if (fd < 0 || !descriptor_transfer(fd, &request, sizeof request, true) ||
        !descriptor_transfer(fd, (void *)data, size, true) ||
        !descriptor_transfer(fd, &head, sizeof head, false))
        return false;
    size_t kernels_size = head.kernel_count * sizeof *module->kernels;
    size_t total = kernels_size;
    for (size_t i = 0; i < ANSWER_TEXTS; i++)
        total += head.sizes[i];
    module->kernels = malloc(total);
    module->detached = calloc(head.kernel_count + 1, sizeof *module->detached);
    if (!module->kernels || !module->detached ||
        !descriptor_transfer(fd, module->kernels, total, false))
        return false;
    module->head = head;
    for (size_t i = 0; i < ANSWER_TEXTS; i++)
        module->texts[i] =
            i ? module->texts[i - 1] + head.sizes[i - 1] : (char *)module->kernels + kernels_size;
    return true;
}

struct checked_module *module_rewritten(const char *data, size_t size, const char *binary,
                                        struct rewrite_wishes wishes) {
    struct checked_module *module = calloc(1, sizeof *module);
    if (!module)
        return NULL;
    if (!size && strncmp(data, FATBIN_WRAPPER_START, 4) == 0)
        memcpy(&data, data + 8, sizeof data);
    size = size ? size : image_size(data);
    module->users = 1;
    if (size >= 4 && memcmp(data, FATBIN_START, 4) == 0 && !fatbin_may_hold_ptx(data, size))
        module->head.coverage = COVERAGE_NO_PTX;
    else if (!exchange(data, size, binary, wishes, module))
        module->head.coverage = COVERAGE_UNREADABLE;
    return module;
}

void module_release(struct checked_module *module) {
    if (module && !--module->users) {
        /* A context's end takes its modules with it, but no libraries. */
        if (twins_are_libraries())
            twins_unload(module);
        free(module->kernels);
        free(module->detached);
        free(module->loaded);
        free(module);
    }
}
