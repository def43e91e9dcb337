/* Checks what the recorder could break by standing in for dlsym and dlopen. As a library it wraps
 * getppid and has a RUNPATH of its own; as a program it uses that library. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

#ifdef LIBRARY
pid_t getppid(void) {
    pid_t (*next)(void) = dlsym(RTLD_NEXT, "getppid");
    return next == getppid ? -1 : next();
}

int finds_library_on_own_runpath(void) {
    return dlopen("libnvidia-ml.so.1", RTLD_NOW) != NULL;
}
#else
int finds_library_on_own_runpath(void);

int main(void) {
    printf("next %d\n", getppid() > 0);
    printf("runpath %d\n", finds_library_on_own_runpath());
    printf("no driver %d", !dlsym(RTLD_NEXT, "cuInit") && !dlsym(RTLD_DEFAULT, "cuInit"));
    printf(" %d\n", dlerror() != NULL);
    return 0;
}
#endif
