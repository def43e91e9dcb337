/* The job's modules and kernels, and the checked twins that the rewriter gave them. Every function
 * needs the checker's lock. */
#pragma once

#include "recorder/checker.h"
#include "sanitize/exchange.h"

enum {
    MOST_SCANNED_PARAMETERS = 64
};

/* The rewriter's answer. */
struct checked_module {
    struct rewrite_answer head;
    struct rewritten_kernel *kernels; /* one allocation, with the texts */
    const char *texts[ANSWER_TEXTS];
    char *loaded; /* the driver may read it for as long as the module is loaded */
    _Atomic(void *)
        *detached; /* for each kernel, the module or library of its twin, once that is loaded */
    uint32_t stored_sites;
    uint32_t stored_binary;
    size_t users;
};

struct checked_kernel {
    const struct rewritten_kernel *rewritten; /* null without a twin */
    enum coverage coverage;
    uint32_t number; /* in the ring */
    bool is_listed;
    size_t users;
    /* Without a twin: the sizes of its parameters, once the driver has been asked. */
    bool has_parameter_sizes;
    size_t parameter_count;
    uint16_t parameter_sizes[MOST_SCANNED_PARAMETERS];
};

/* A CUmodule or CUlibrary; or a CUfunction or CUkernel. */
struct handle_entry {
    const void *handle;
    const void *owner; /* whose unloading ends it */
    struct checked_module *module;
    struct checked_kernel *kernel;
    const void *twin;
    const void *original; /* if it is a twin itself */
    bool is_library_kernel;
    CUcontext context; /* of a module */
    struct handle_entry *next;
};

/* Null if it is not known. */
struct handle_entry *handle_find(const void *handle);
/* Replaces what was known of the same handle. Null if there is no memory. */
struct handle_entry *handle_add(struct handle_entry entry);
void handle_forget(const void *handle);
void handles_forget(const void *owner);
/* For a context that has ended, and its modules with it. */
void handles_forget_in(CUcontext context);
/* Makes an entry for a kernel that came by a way that is not hooked. Null if there is no memory. */
struct handle_entry *handle_of_kernel(const void *handle);
/* Gives it a number and a name in the ring, when it is first launched. */
struct ring_checked_kernel *kernel_record(const struct handle_entry *entry);

/* The number that a kernel of this name and module, which may be null, has had; or 0. */
uint32_t checked_kernel_numbered(const char *name, const struct checked_module *module);

/* module_exchange.c: has a module rewritten. It needs no lock, and gives null if there is no
 * memory. `data` is what a load call takes, and `size` is 0 unless it is known. */
struct checked_module *module_rewritten(const char *data, size_t size, const char *binary,
                                        struct rewrite_wishes wishes);
void module_release(struct checked_module *module);

/* twin_loads.c */

bool loads_library(const struct call *call);
unsigned compiler_option_count(const struct call *call);
/* Loads the rewritten module in place of the call's own. It needs no lock. */
bool load_whole_module(const struct call *call, struct checked_module *module);
/* The driver compiles several libraries at once, but a module holds up all its other calls. Before
 * CUDA 12 it has only modules. It needs no lock. */
bool twins_are_libraries(void);
bool twin_awaits_load(const struct checked_module *module, const struct rewritten_kernel *kernel);
/* Compiles a twin that stands alone, if that is yet to do. It needs no lock. */
void twin_load(struct checked_module *module, const struct rewritten_kernel *kernel);
/* Null on failure. */
const void *twin_find(const struct handle_entry *holder, const struct rewritten_kernel *kernel,
                      bool as_library_kernel);
void twins_unload(struct checked_module *module);

static inline bool has_twin(const struct rewritten_kernel *kernel) {
    return know_coverage(kernel->coverage)->level != LEVEL_GUARDS;
}

/* checked_modules.c */

/* The job has asked a module or library for a kernel. */
struct look_up {
    const void *holder;
    struct checked_module *module; /* the holder's at that time: handles come again */
    const void *found;
    const struct rewritten_kernel *kernel; /* null if the rewriter did not see it */
    bool in_library;
};

/* Null if it has been unloaded since. */
const struct handle_entry *look_up_holder(struct look_up look_up);
/* Pairs the kernel with its twin, if there is one. */
void look_up_note(struct look_up look_up);
const struct rewritten_kernel *module_kernel_named(const struct checked_module *module,
                                                   const char *name);
/* Notes that `function` is that kernel in the current context. */
void add_function_of(const void *kernel, const void *function);

/* twin_queue.c: has the look-up noted once its twin is compiled. False if there is no memory. */
bool twin_queue_add(struct look_up look_up);

/* checked_launches.c */

struct launch_shape {
    uint64_t blocks;
    unsigned threads;
    unsigned shared_bytes;
};

/* The driver's structures for a launch and for a node name these alike. */
#define LAUNCH_SHAPE(of)                                                                           \
    ((struct launch_shape){(uint64_t)(of)->gridDimX * (of)->gridDimY * (of)->gridDimZ,             \
                           (of)->blockDimX * (of)->blockDimY * (of)->blockDimZ,                    \
                           (of)->sharedMemBytes})

struct launch_request {
    const void *handle;
    void **parameters;
    void **extra;
    CUcontext context;
    bool in_graph; /* it runs later, any number of times */
    struct launch_shape shape;
};

/* What a twin is launched with. */
struct twin_launch {
    struct launch_request request;
    const void *twin; /* null to launch the original */
    struct checked_context *context;
    bool waits_for_blocks;
    bool is_library_kernel;
    void **parameters;
    void **extra;
    enum coverage coverage;
    struct ring_checked_kernel *record;
    struct checks_parameter checks;
    void *storage;
    void *extra_words[5];
    size_t packed_size;
};

void twin_launch_deinit(struct twin_launch *launch);
/* Both take the lock themselves. */
void twin_launch_init(struct twin_launch *launch, struct launch_request request);
/* Makes the call with `arguments` if there is a twin, and as it was if not, or if that fails. */
int twin_launch_run(struct twin_launch *launch, const struct call *call, const word *arguments);

/* For a launch that runs as the original after all. It takes the lock itself. */
void twin_give_up(struct twin_launch *launch);

/* twin_fit.c. Neither needs the lock. */

/* Lets the twin have as much dynamic shared memory as its original. False on failure. */
bool twin_allow_shared(const struct twin_launch *launch);
/* Whether the launch may rely on all its blocks running at once, and only the original's would. */
bool twin_would_hang(const struct twin_launch *launch);

/* launch_notes.c: `buffers` has one for each slot, or null. False if its threads go unchecked. */
bool launch_notes_add(struct twin_launch *launch, const struct checked_kernel *checked,
                      struct buffer *const *buffers, struct checked_context *context);
