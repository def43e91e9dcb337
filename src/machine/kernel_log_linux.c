#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/os.h"
#include "logs/driver_lines.h"
#include "machine/host.h"
#include "machine/kernel_log.h"

enum {
    FIRST_USER_PRIORITY = 8,
    MOST_READS = 4096
};

struct error *kernel_log_open(int *log) {
    *log = -1;
    if (host_is_wsl())
        return error_create("under WSL, the driver logs to Windows");
    /* Some containers put another device in its place. */
    struct stat status;
    if (stat("/dev/kmsg", &status) == 0 && S_ISCHR(status.st_mode) &&
        status.st_rdev != makedev(1, 11))
        return error_create("this container has no kernel log");
    *log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (*log < 0)
        return error_from_errno("cannot read the kernel log");
    lseek(*log, 0, SEEK_END);
    return NULL;
}

static void read_record(const char *record, struct facts *facts) {
    /* What a program writes to the log is not the kernel's word. */
    if (strtol(record, NULL, 10) >= FIRST_USER_PRIORITY)
        return;
    struct fact *fact = read_xid_line(record, facts);
    fact = fact ? fact : read_oom_kill_line(record, facts);
    if (fact) {
        fact_set_real(fact, F_TIME, os_wall_time());
        fact_set_text(fact, F_SOURCE, "kernel log");
    }
}

void kernel_log_read(int log, struct facts *facts) {
    for (int i = 0; log >= 0 && i < MOST_READS; i++) {
        char records[8192];
        ssize_t size = read(log, records, sizeof records - 1);
        if (size < 0 && errno == EPIPE)
            continue; /* older records were overwritten */
        if (size <= 0)
            return;
        records[size] = '\0';
        char *rest;
        for (char *record = strtok_r(records, "\n", &rest); record;
             record = strtok_r(NULL, "\n", &rest))
            read_record(record, facts);
    }
}
