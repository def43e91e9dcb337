#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "base/os.h"
#include "logs/driver_lines.h"
#include "logs/log_reader.h"
#include "machine/host.h"
#include "machine/kernel_log.h"

enum {
    FIRST_USER_PRIORITY = 8,
    MOST_READS = 4096,
    MOST_READS_OF_THE_PAST = 1 << 20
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

/* A record is "priority,number,microseconds,flags;text". */
static void read_records(int log, int most_reads, void (*take)(const char *record, void *context),
                         void *context) {
    AUTO_TEXT records = {0};
    for (int i = 0; log >= 0 && i < most_reads; i++) {
        char block[8192];
        ssize_t size = read(log, block, sizeof block);
        if (size < 0 && errno == EPIPE)
            continue; /* older records were overwritten */
        if (size <= 0)
            return;
        text_append(&records, block, (size_t)size);
        char *record = records.bytes;
        for (char *end; (end = strchr(record, '\n')); record = end + 1) {
            *end = '\0';
            /* What a program writes to the log is not the kernel's word. */
            if (strtol(record, NULL, 10) < FIRST_USER_PRIORITY)
                take(record, context);
        }
        records.length = strlen(record);
        memmove(records.bytes, record, records.length);
    }
}

static void take_news(const char *record, void *facts) {
    struct fact *fact = read_xid_line(record, facts);
    fact = fact ? fact : read_oom_kill_line(record, facts);
    if (fact) {
        fact_set_real(fact, F_TIME, os_wall_time());
        fact_set_text(fact, F_SOURCE, "kernel log");
    }
}

void kernel_log_read(int log, struct facts *facts) {
    read_records(log, MOST_READS, take_news, facts);
}

static void take_past(const char *record, void *reader) {
    const char *number = strchr(record, ',');
    const char *time = number ? strchr(number + 1, ',') : NULL;
    const char *text = time ? strchr(time, ';') : NULL;
    if (!text || *record == ' ')
        return;
    AUTO_FREE char *line = format_text("[%.6f] %s\n", strtod(time + 1, NULL) / 1e6, text + 1);
    log_reader_feed(reader, string_bytes(line));
}

void kernel_log_recall(struct facts *facts) {
    AUTO_CLOSE int log = -1;
    AUTO_ERROR *error = kernel_log_open(&log);
    facts_add_look(facts, TOPIC_XIDS, error ? error->message : NULL);
    if (error)
        return;
    AUTO_FACTS found = {0};
    struct log_reader *reader = log_reader_create("kernel log", &found);
    lseek(log, 0, SEEK_SET);
    read_records(log, MOST_READS_OF_THE_PAST, take_past, reader);
    log_reader_finish(reader);
    for (struct fact *fact = found.first; fact; fact = fact_next(fact))
        if (fact_kind(fact) == FACT_XID || fact_kind(fact) == FACT_SYMPTOM)
            fact_unset(facts_add_copy(facts, fact), F_SOURCE_LINE);
}
