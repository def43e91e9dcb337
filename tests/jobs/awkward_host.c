/* Things that host programs do, which the recorder could turn into a hang or a crash. As a plugin,
 * it uses CUDA from a new thread while the loader's lock is held. */
#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef PLUGIN
static void *use_cuda(void *unused) {
    printf("thread %d\n", cuCtxSynchronize());
    return unused;
}

__attribute__((constructor)) static void start(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, use_cuda, NULL);
    pthread_join(thread, NULL);
}
#else
int main(int argc, char **argv) {
    cuInit(0);
    /* A fork that runs no pthread_atfork handler. */
    if (syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) == 0)
        exit(0);
    int status;
    wait(&status);
    printf("child %d\n", status);
    return argc < 2 || !dlopen(argv[1], RTLD_NOW);
}
#endif
