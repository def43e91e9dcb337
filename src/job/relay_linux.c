#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os.h"
#include "job/job.h"
#include "job/relay.h"

/* Schedulers signal a job's processes one by one, so the witness may get its copy a little later.
 */
#define WITNESS_PATIENCE_SECONDS 0.03
#define WITNESS_MEMORY_SECONDS 0.25
/* After the job has ended, a signal still gets the report before it is obeyed. */
#define REPORT_GRACE_SECONDS 5

enum {
    DESCRIPTORS_TO_CLOSE = 64
};

static atomic_long job;
static atomic_bool quit_requested;
static bool keep_quit;
static pid_t witness;
static int witness_socket = -1;
static double witnessed_at[NSIG];

sigset_t relayed_signals(void) {
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGCHLD);
    sigdelset(&signals, SIGSEGV);
    sigdelset(&signals, SIGBUS);
    return signals;
}

static sigset_t only(int signal) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, signal);
    return signals;
}

/* Under gpuwhy's name or arguments, the witness would share what pkill sends to gpuwhy alone. */
static void drop_name(void) {
    prctl(PR_SET_NAME, "signal-witness");
    char *arguments = program_invocation_name;
    if (environ[0] > arguments)
        memset(arguments, 0, (size_t)(environ[0] - arguments));
}

__attribute__((noreturn)) static void be_witness(int socket, const struct relay_options *options) {
    for (int fd = 0; fd < DESCRIPTORS_TO_CLOSE; fd++)
        if (fd != socket)
            close(fd);
    drop_name();
    sigset_t signals = relayed_signals();
    struct pollfd sources[] = {{socket, POLLIN, 0}, {signalfd(-1, &signals, 0), POLLIN, 0}};
    while (!sources[0].revents) {
        struct signalfd_siginfo received;
        if (poll(sources, 2, -1) > 0 && sources[1].revents &&
            read(sources[1].fd, &received, sizeof received) == sizeof received)
            send(socket, &(unsigned char){(unsigned char)received.ssi_signo}, 1, MSG_DONTWAIT);
    }
    options->clean_up(options->context);
    _exit(0);
}

static void hear_witness(void) {
    unsigned char signal;
    ssize_t size;
    while ((size = recv(witness_socket, &signal, 1, MSG_DONTWAIT)) == 1)
        witnessed_at[signal % NSIG] = os_steady_time();
    if (size == 0)
        witness_socket = -1;
}

static bool reached_whole_group(int signal) {
    double start = os_steady_time();
    while (witnessed_at[signal] < start - WITNESS_MEMORY_SECONDS) {
        if (witness_socket < 0 || os_steady_time() - start > WITNESS_PATIENCE_SECONDS)
            return false;
        poll(&(struct pollfd){witness_socket, POLLIN, 0}, 1, 5);
        hear_witness();
    }
    witnessed_at[signal] = 0;
    return true;
}

/* Takes a signal's default action, such as stopping with the job. */
static void take_default_action(int signal) {
    sigset_t signals = only(signal);
    raise(signal);
    pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

static void relay(const struct signalfd_siginfo *received) {
    int signal = (int)received->ssi_signo;
    bool has_reached_job = reached_whole_group(signal) && getpgid((pid_t)job) == getpgrp();
    pid_t target = (pid_t)job;
    if (!target && (signal == SIGTERM || signal == SIGINT || signal == SIGHUP)) {
        sleep(REPORT_GRACE_SECONDS);
        job_repeat_signal(signal);
    } else if (signal == SIGQUIT && keep_quit) {
        quit_requested = true;
    } else if (target && !has_reached_job && received->ssi_code == SI_QUEUE) {
        sigqueue(target, signal, (union sigval){.sival_int = received->ssi_int});
    } else if (target && !has_reached_job) {
        kill(target, signal);
    }
    if (signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
        take_default_action(signal);
}

static void *relay_for_ever(void *unused) {
    (void)unused;
    sigset_t signals = relayed_signals();
    int source = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    for (;;) {
        poll((struct pollfd[]){{source, POLLIN, 0}, {witness_socket, POLLIN, 0}}, 2, -1);
        hear_witness();
        struct signalfd_siginfo received;
        if (read(source, &received, sizeof received) == sizeof received)
            relay(&received);
    }
    return NULL;
}

void relay_start(const struct relay_options *options) {
    job = options->job;
    keep_quit = options->keep_quit;
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) == 0) {
        witness = fork();
        if (witness == 0)
            be_witness(sockets[1], options);
        close(sockets[1]);
        witness_socket = sockets[0];
    }
    pthread_t thread;
    if (pthread_create(&thread, NULL, relay_for_ever, NULL) == 0) {
        pthread_detach(thread);
    } else {
        /* Better that gpuwhy can be ended than that nothing hears a signal. */
        sigset_t signals = relayed_signals();
        sigprocmask(SIG_UNBLOCK, &signals, NULL);
    }
}

void relay_forget_job(void) {
    job = 0;
}

void relay_dismiss_witness(void) {
    if (witness > 0 && waitpid(witness, NULL, WNOHANG) == 0) {
        kill(witness, SIGKILL);
        waitpid(witness, NULL, 0);
    }
    witness = 0;
}

bool relay_quit_was_requested(void) {
    return quit_requested;
}

void job_repeat_signal(int signal) {
    /* The job has left its own core file, if any. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0);
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    take_default_action(signal);
    /* A container's first process cannot be ended by its own signal. */
    _exit(128 + signal);
}
