#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/descriptor.h"
#include "base/os.h"
#include "job/relay.h"
#include "job/terminal.h"

/* A stop that is undone at once must not catch gpuwhy with the SIGCONT still to pass on. */
#define SETTLE_SECONDS 0.08

static bool is_pipe(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISFIFO(status.st_mode);
}

void terminal_init(struct terminal *terminal) {
    /* Without gpuwhy the job would lead this group, and making its own would change nothing. But
     * the next command of a pipeline shares the group, and may need the terminal itself. */
    bool piped = is_pipe(STDOUT_FILENO) || is_pipe(STDERR_FILENO);
    *terminal = (struct terminal){
        .tty = getpgrp() == getpid() && !piped ? open("/dev/tty", O_RDWR | O_CLOEXEC) : -1};
}

static void take_back(struct terminal *terminal) {
    if (terminal->lent_to && tcgetpgrp(terminal->tty) == terminal->lent_to)
        tcsetpgrp(terminal->tty, getpgrp());
    terminal->lent_to = 0;
}

void terminal_deinit(struct terminal *terminal) {
    take_back(terminal);
    close_indirect(&terminal->tty);
}

static void lend(struct terminal *terminal, pid_t job) {
    if (terminal->tty >= 0 && getpgid(job) == job && tcgetpgrp(terminal->tty) == getpgrp() &&
        tcsetpgrp(terminal->tty, job) == 0) {
        terminal->lent_to = job;
        kill(-job, SIGCONT); /* it may have tried to read already */
    }
}

void terminal_follow(struct terminal *terminal, long job) {
    if (!job)
        return;
    lend(terminal, (pid_t)job);
    for (siginfo_t change = {0};
         waitid(P_PID, (id_t)job, &change, WSTOPPED | WCONTINUED | WNOHANG) == 0 && change.si_pid;
         change.si_pid = 0) {
        terminal->stop_signal = change.si_code == CLD_STOPPED ? change.si_status : 0;
        terminal->stopped_at = os_steady_time();
    }
    if (terminal->stop_signal && os_steady_time() - terminal->stopped_at >= SETTLE_SECONDS &&
        relay_stop_with_job(terminal->stop_signal))
        terminal->stop_signal = 0;
}
