#include <signal.h>
#include <spawn.h>

#include "base/descriptor.h"
#include "job/checking.h"
#include "sanitize/rewrite.h"

/* A process for each module: many can be rewritten at once, and a crash costs only that one. */
static void start_rewriter(const struct check_options *options, int socket) {
    ARRAY(char *) words = {0};
    *array_push(&words) = "gpuwhy";
    *array_push(&words) = "worker";
    *array_push(&words) = REWRITE_WORKER;
    each_item (word, &options->kernel_filters)
        *array_push(&words) = *word;
    *array_push(&words) = NULL;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, socket, STDOUT_FILENO);
    /* If it fails, the recorder finds the socket closed. */
    posix_spawn(&(pid_t){0}, "/proc/self/exe", &actions, NULL, words.items, environ);
    posix_spawn_file_actions_destroy(&actions);
    free(words.items);
}

static void drop(shared_buffers *shared, size_t index) {
    close(shared->items[index].fd);
    shared->items[index] = shared->items[--shared->count];
}

void checking_serve(const struct check_options *options, shared_buffers *shared,
                    struct news *news) {
    if (news->what == NEWS_MODULE && news->fd >= 0)
        start_rewriter(options, news->fd);
    if (news->what == NEWS_SHARED && news->fd >= 0) {
        *array_push(shared) = (struct shared_buffer){news->key, news->pid, news->fd};
        news->fd = -1;
    }
    for (size_t i = shared->count; i-- > 0;) {
        if (shared->items[i].key == news->key && news->what == NEWS_WANTED)
            descriptor_send(news->fd, (struct msghdr){0}, (struct iovec){"", 1},
                            shared->items[i].fd, MSG_DONTWAIT);
        else if (shared->items[i].key == news->key && news->what == NEWS_UNSHARED)
            drop(shared, i);
    }
}

void checking_forget(shared_buffers *shared, long owner) {
    for (size_t i = shared->count; i-- > 0;)
        if (!owner || shared->items[i].owner == owner)
            drop(shared, i);
}

/* These have JAX and TensorFlow ask the driver for each tensor, and NVTX tell of pools. The user's
 * own choice stands. */
void checking_set_environment(text_list *environment, bool checks) {
    static const char *const settings[][2] = {{"XLA_PYTHON_CLIENT_ALLOCATOR", "cuda_async"},
                                              {"XLA_PYTHON_CLIENT_PREALLOCATE", "false"},
                                              {"TF_GPU_ALLOCATOR", "cuda_malloc"},
                                              {"NVTX_INJECTION64_PATH", RECORDER_FILE}};
    for (size_t i = 0; i < COUNT_OF(settings) - !checks; i++)
        if (!getenv(settings[i][0]))
            environment_set(environment, settings[i][0], settings[i][1]);
}
