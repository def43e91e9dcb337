/* A compiler such as torch.compile or XLA looks up all of a graph's kernels before it runs any. So
 * twins wait until one is needed, and are then compiled side by side. No thread outlives the call.
 */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>

#include "recorder/twins.h"

enum {
    MOST_THREADS = 8 /* each compile can take some hundred MB */
};

struct waiting {
    struct look_up look_up;
    CUcontext context; /* its module's, or null */
    bool is_wanted;    /* its module is still loaded */
    struct waiting *next;
};

static struct waiting *queue;
static _Atomic size_t unsettled; /* also those that have left the queue to be compiled */
static pthread_mutex_t settling = PTHREAD_MUTEX_INITIALIZER;

bool twin_queue_add(struct look_up look_up) {
    for (const struct waiting *other = queue; other; other = other->next)
        if (other->look_up.found == look_up.found && other->look_up.module == look_up.module)
            return true;
    struct waiting *waiting = malloc(sizeof *waiting);
    if (!waiting)
        return false;
    *waiting = (struct waiting){look_up, handle_find(look_up.holder)->context, .next = queue};
    look_up.module->users++;
    unsettled++;
    queue = waiting;
    return true;
}

static void *compile(void *shared) {
    _Atomic(struct waiting *) *next = shared;
    for (struct waiting *own = *next; own;) {
        if (!atomic_compare_exchange_weak(next, &own, own->next))
            continue;
        if (own->is_wanted) {
            WITH_CONTEXT(twins_are_libraries() ? NULL : own->context);
            twin_load(own->look_up.module, own->look_up.kernel);
        }
        own = *next;
    }
    return NULL;
}

static void compile_side_by_side(struct waiting *first) {
    cpu_set_t cpus;
    int most = twins_are_libraries() && sched_getaffinity(0, sizeof cpus, &cpus) == 0
                   ? CPU_COUNT(&cpus)
                   : 1;
    _Atomic(struct waiting *) next = first;
    pthread_t helpers[MOST_THREADS - 1];
    size_t count = 0;
    /* The job's signals must go to its own threads. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (const struct waiting *more = first->next; more && --most > 0 && count < COUNT_OF(helpers);
         more = more->next)
        count += pthread_create(&helpers[count], NULL, compile, &next) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    compile(&next);
    while (count)
        pthread_join(helpers[--count], NULL);
}

static struct waiting *take_queue(void) {
    LOCKED;
    struct waiting *first = queue;
    queue = NULL;
    for (struct waiting *waiting = first; waiting; waiting = waiting->next)
        waiting->is_wanted = look_up_holder(waiting->look_up);
    return first;
}

static void settle(void) {
    struct waiting *first = take_queue();
    if (first)
        compile_side_by_side(first);
    LOCKED;
    for (struct waiting *waiting; (waiting = first); free(waiting)) {
        first = waiting->next;
        look_up_note(waiting->look_up);
        module_release(waiting->look_up.module);
        unsettled--;
    }
}

static bool uses_twins(const struct call *call) {
    static check_handler *const handlers[] = {check_LAUNCH,        check_SET_NODE,
                                              check_SET_ANY_NODE,  check_KERNEL_FUNCTION,
                                              check_SET_ATTRIBUTE, check_OCCUPANCY};
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        if (checker_handler(call) == handlers[i])
            return true;
    return false;
}

/* The launch of any kernel waits. A job may look one up early because a load waits for the kernels
 * that are running, and the next may wait for that one. */
OUT_OF_LINE void checker_prepare(const struct call *call) {
    if (!unsettled || !uses_twins(call))
        return;
    int saved = errno;
    pthread_mutex_lock(&settling);
    settle();
    pthread_mutex_unlock(&settling);
    errno = saved;
}
