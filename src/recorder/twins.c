#include "recorder/twins.h"

#include <stdlib.h>
#include <string.h>

#include "recorder/kernels.h"

enum {
    BUCKETS = 1 << 12
};

static struct handle_entry *buckets[BUCKETS];

static struct handle_entry **link_to(const void *handle) {
    struct handle_entry **link = &buckets[hash_word((word)handle) % BUCKETS];
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    return link;
}

struct handle_entry *handle_find(const void *handle) {
    return handle ? *link_to(handle) : NULL;
}

static void unlink_entry(struct handle_entry **link) {
    struct handle_entry *entry = *link;
    *link = entry->next;
    module_release(entry->module);
    if (entry->kernel && !--entry->kernel->users)
        free(entry->kernel);
    free(entry);
}

struct handle_entry *handle_add(struct handle_entry entry) {
    struct handle_entry *kept = malloc(sizeof *kept);
    if (!kept)
        return NULL;
    if (entry.module)
        entry.module->users++;
    if (entry.kernel)
        entry.kernel->users++;
    struct handle_entry **old = link_to(entry.handle);
    if (*old)
        unlink_entry(old);
    *kept = entry;
    kept->next = NULL;
    return *link_to(entry.handle) = kept;
}

void handle_forget(const void *handle) {
    if (*link_to(handle))
        unlink_entry(link_to(handle));
}

void handles_forget(const void *owner) {
    for (size_t i = 0; i < BUCKETS; i++)
        for (struct handle_entry **link = &buckets[i]; *link;) {
            if ((*link)->owner == owner)
                unlink_entry(link);
            else
                link = &(*link)->next;
        }
}

void handles_forget_in(CUcontext context) {
    for (size_t i = 0; i < BUCKETS; i++)
        for (const struct handle_entry *entry = buckets[i]; entry;) {
            if (entry->context != context) {
                entry = entry->next;
                continue;
            }
            const void *module = entry->handle;
            handle_forget(module);
            handles_forget(module);
            entry = buckets[i];
        }
}

struct handle_entry *handle_of_kernel(const void *handle) {
    struct handle_entry *entry = handle_find(handle);
    if (!handle || (entry && entry->kernel))
        return entry;
    struct checked_kernel *kernel = calloc(1, sizeof *kernel);
    if (!kernel)
        return NULL;
    kernel->coverage = COVERAGE_UNSEEN_LOAD;
    return handle_add(
        (struct handle_entry){handle, .kernel = kernel,
                              .is_library_kernel = kernel_get(handle)->traits & KERNEL_IN_LIBRARY});
}

struct ring_checked_kernel *kernel_record(const struct handle_entry *entry) {
    struct ring_checks *checks = &the_ring->checks;
    struct checked_kernel *kernel = entry->kernel;
    struct checked_module *module = entry->module;
    if (kernel->is_listed || checks->kernel_count + 1 == RING_CHECKED_KERNELS)
        return &checks->kernels[kernel->number];
    kernel->is_listed = true;
    kernel->number = checks->kernel_count + 1;
    struct ring_checked_kernel *record = &checks->kernels[kernel->number];
    const char *name = ring_text(the_ring, kernel_get(entry->handle)->name);
    record->name = name ? checker_store(name, strlen(name)) : 0;
    if (kernel->rewritten && !module->stored_sites)
        module->stored_sites =
            checker_store(module->texts[TEXT_SITES], module->head.sizes[TEXT_SITES] - 1);
    record->sites = module ? module->stored_sites : 0;
    record->binary = module ? module->stored_binary : 0;
    checks->kernel_count++;
    return record;
}

uint32_t checked_kernel_numbered(const char *name, const struct checked_module *module) {
    const struct ring_checks *checks = &the_ring->checks;
    for (uint32_t i = checks->kernel_count;
         i > 0 && i < RING_CHECKED_KERNELS && (!module || module->stored_sites); i--)
        if (checks->kernels[i].sites == (module ? module->stored_sites : 0) &&
            strcmp(checks->store + checks->kernels[i].name % RING_STORE_BYTES, name) == 0)
            return i;
    return 0;
}
