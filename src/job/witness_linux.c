#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "job/witness.h"
#include "machine/host.h"

enum {
    DESCRIPTORS_TO_CLOSE = 64,
    GUARD_MILLISECONDS = 50
};

/* Under gpuwhy's name or arguments, it would share what pkill sends to gpuwhy alone. */
static void drop_name(void) {
    prctl(PR_SET_NAME, "signal-witness");
    char *arguments = program_invocation_name;
    if (environ[0] > arguments)
        memset(arguments, 0, (size_t)(environ[0] - arguments));
}

__attribute__((noreturn)) static void be_witness(int socket, const struct witness_duties *duties) {
    for (int fd = 0; fd < DESCRIPTORS_TO_CLOSE; fd++)
        if (fd != socket)
            close(fd);
    drop_name();
    struct pollfd sources[] = {{socket, POLLIN, 0},
                               {signalfd(-1, &duties->signals, SFD_NONBLOCK), POLLIN, 0}};
    for (unsigned char guarding = 0;;) {
        poll(sources, 2, guarding ? GUARD_MILLISECONDS : -1);
        if (sources[0].revents && read(socket, &guarding, 1) != 1)
            break;
        struct signalfd_siginfo received;
        if (read(sources[1].fd, &received, sizeof received) == sizeof received &&
            (pid_t)received.ssi_pid != getppid())
            send(socket, &(unsigned char){(unsigned char)received.ssi_signo}, 1, MSG_DONTWAIT);
        if (guarding && !process_is_stopped(duties->job))
            kill(getppid(), SIGCONT);
    }
    duties->clean_up(duties->context);
    _exit(0);
}

struct witness witness_start(const struct witness_duties *duties) {
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) != 0)
        return (struct witness){-1, -1};
    pid_t pid = fork();
    if (pid == 0)
        be_witness(sockets[1], duties);
    close(sockets[1]);
    return (struct witness){pid, sockets[0]};
}

void witness_guard_stop(const struct witness *witness, bool stopping) {
    send(witness->socket, &(unsigned char){stopping}, 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

void witness_dismiss(struct witness *witness) {
    if (witness->pid > 0 && waitpid(witness->pid, NULL, WNOHANG) == 0) {
        kill(witness->pid, SIGKILL);
        waitpid(witness->pid, NULL, 0);
    }
}
