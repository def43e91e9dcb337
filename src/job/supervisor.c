/* Starts the job and follows it to its end. */
#include <inttypes.h>
#include <math.h>

#include "base/os.h"
#include "job/supervisor.h"

#define TICK_SECONDS 0.025
#define WATCHDOG_SAMPLES 200
#define OUTLIVE_SECONDS 3.0

enum {
    REFUSED = 2,
    MOST_SEEN = 4096
};

static void notify(struct supervisor *supervisor, enum job_event event) {
    if (supervisor->job_ended)
        return;
    AUTO_FACTS facts = {0};
    run_facts_collect(supervisor, &facts);
    supervisor->options->on_event(supervisor->options->context, event, &facts);
}

static void settle(struct supervisor *supervisor, size_t index) {
    struct process *process = supervisor->processes.items[index];
    pthread_mutex_lock(&supervisor->lives.lock);
    supervisor->processes.items[index] = supervisor->processes.items[--supervisor->processes.count];
    pthread_mutex_unlock(&supervisor->lives.lock);
    progress_sample(process, os_steady_time(), supervisor->options->watchdog);
    /* A stall that the job is being ended for stands, whatever happens next. */
    if (!supervisor->stopping.reason)
        stall_note_death(process);
    progress_finish(process, supervisor->options->watchdog);
    dumps_settle(&supervisor->dumps, process->ring->pid);
    process->has_ended = true;
    checking_forget(&supervisor->shared, process->pid);
    run_facts_settle(supervisor, process);
    if (!supervisor->messages.errors_are_in_file)
        last_words_keep(&supervisor->messages.overheard, process);
    lives_forget(process);
    ring_release(process->ring);
    facts_deinit(&process->progress.facts);
    collective_progress_deinit(&process->collectives);
    free(process);
}

static void add_process(struct supervisor *supervisor, const struct news *news) {
    /* A process that has called exec comes again with a new ring. */
    for (size_t i = supervisor->processes.count; i-- > 0;)
        if (supervisor->processes.items[i]->pid == news->pid)
            settle(supervisor, i);
    struct process *process = allocate(sizeof *process);
    process->pid = news->pid;
    process->ring = news->ring;
    process->symbols = supervisor->symbols;
    process->stall_after = supervisor->options->stall_after;
    process->checking = supervisor->options->checking;
    process->began = process->progress.sampled_at = os_steady_time();
    pthread_mutex_lock(&supervisor->lives.lock);
    *array_push(&supervisor->processes) = process;
    pthread_mutex_unlock(&supervisor->lives.lock);
    process_list *seen = &supervisor->seen;
    *(seen->count < MOST_SEEN ? array_push(seen) : &seen->items[1 + news->pid % (MOST_SEEN - 1)]) =
        news->pid;
}

static bool uses_nvidia_gpu(const struct ring *ring) {
    for (size_t i = 0; ring->opencl.is_used && i < RING_CONTEXTS; i++)
        if (ring->contexts[i].major)
            return true;
    return ring->driver_found;
}

static void note_blind_spot(struct supervisor *supervisor, enum ring_news news) {
    static const struct {
        enum ring_news news;
        const char *topic;
        const char *reason;
    } spots[] = {
        {NEWS_NO_RING, TOPIC_JOB, "a process could not share memory with gpuwhy"},
        {NEWS_OPENCL, TOPIC_JOB, "it reaches OpenCL through a loader that is linked in"},
        {NEWS_ESCAPED, TOPIC_ESCAPED,
         "the job replaced LD_PRELOAD or cleared the environment for them"},
        {NEWS_FORKED, TOPIC_JOB,
         "a child used OpenCL after a fork from a process that held a context"},
        {NEWS_TOO_LATE, TOPIC_JOB,
         "one of its libraries opened the driver while the program was still being loaded"}};
    for (size_t i = 0; i < COUNT_OF(spots); i++)
        if (spots[i].news == news)
            run_facts_add_blind_spot(supervisor, spots[i].topic, spots[i].reason);
}

static void read_news(struct supervisor *supervisor) {
    bool short_of_memory = false;
    for (struct news news; channel_receive(&supervisor->channel, &news);) {
        supervisor->recorder_loaded |= news.what == NEWS_LOADED;
        short_of_memory |= news.what == NEWS_OUT_OF_MEMORY;
        if (news.what == NEWS_RING)
            add_process(supervisor, &news);
        note_blind_spot(supervisor, news.what);
        supervisor_serve(supervisor, &news);
    }
    each_item (process, &supervisor->processes)
        if (uses_nvidia_gpu((*process)->ring))
            machine_watch_gpus(&supervisor->machine);
    if (short_of_memory)
        machine_watch_holders(&supervisor->machine, &supervisor->seen);
}

static void follow(struct supervisor *supervisor, struct process *process, double now) {
    const struct job_options *options = supervisor->options;
    progress_sample(process, now, options->watchdog);
    /* A kernel that is frozen for its dump has not stalled. */
    if (!supervisor->stopping.reason && stall_update(process, options->stall_after))
        notify(supervisor, JOB_STALLED);
    pause_read_stack(process, now);
    enum collective_news news = collectives_news(process, now);
    supervisor->collective_news =
        news > supervisor->collective_news ? news : supervisor->collective_news;
    if (process->ring->fault.count && !process->fault_announced) {
        process->fault_announced = true;
        supervisor->fault_at = supervisor->fault_at ? supervisor->fault_at : now;
        notify(supervisor, JOB_FAULTED);
    } else if (!process->drop_announced && process_dropped_launch(process, now)) {
        process->drop_announced = true;
        notify(supervisor, JOB_FAULTED);
    } else if (process->checking && !process->findings_announced && process_has_findings(process)) {
        process->findings_announced = true;
        notify(supervisor, JOB_FAULTED);
    }
}

/* False once there is nothing more to wait for. */
static bool take_turn(struct supervisor *supervisor) {
    supervisor_reap(supervisor);
    terminal_follow(&supervisor->terminal, supervisor->job_ended ? 0 : supervisor->job);
    read_news(supervisor);
    machine_watch_poll(&supervisor->machine);
    lives_look(supervisor);
    for (size_t i = supervisor->processes.count; i-- > 0;) {
        follow(supervisor, supervisor->processes.items[i], os_steady_time());
        if (supervisor->processes.items[i]->has_ended)
            settle(supervisor, i);
    }
    if (supervisor->collective_news != NO_NEWS)
        notify(supervisor, supervisor->collective_news == WORTH_TELLING ? JOB_WAITS : JOB_PAUSED);
    supervisor->collective_news = NO_NEWS;
    double now = os_steady_time();
    if (supervisor->options->dump || supervisor->options->collective_timeout > 0) {
        bool dumps_were_done = supervisor->stopping.dumps_done;
        dumps_poll(&supervisor->dumps, now);
        stopping_advance(supervisor, now);
        if (supervisor->stopping.dumps_done && !dumps_were_done)
            notify(supervisor, JOB_FAULTED);
    }
    if (supervisor->fault_at && !supervisor->outlived_fault && !supervisor->stopping.reason &&
        now - supervisor->fault_at >= OUTLIVE_SECONDS) {
        supervisor->outlived_fault = true;
        notify(supervisor, JOB_OUTLIVED_FAULT);
    }
    return !supervisor->job_ended ||
           (supervisor->stopping.reason && !supervisor->stopping.finished);
}

static void supervise(struct supervisor *supervisor) {
    double watchdog = supervisor->options->watchdog;
    double tick = watchdog > 0 ? fmin(watchdog / WATCHDOG_SAMPLES, TICK_SECONDS) : TICK_SECONDS;
    while (take_turn(supervisor))
        supervisor_pause(supervisor, tick);
    if (supervisor->fault_at)
        machine_await_reset(supervisor->fault_at);
    if (supervisor->processes.count)
        run_facts_add_blind_spot(supervisor, TOPIC_SOME_PROCESSES,
                                 "they were still running when the job ended");
    while (supervisor->processes.count)
        settle(supervisor, 0);
}

static struct error *attach_recorder(struct supervisor *supervisor, text_list *environment) {
    const struct job_options *options = supervisor->options;
    TRY(channel_init(&supervisor->channel));
    const struct check_options *checking =
        options->checking ? options->checking : &(struct check_options){0};
    int modes = (options->dump ? MODE_DUMP : 0) + (options->watchdog > 0 ? MODE_MARK_ALL : 0) +
                (options->checking ? MODE_CHECK : 0) +
                (options->capture.kernel ? MODE_CAPTURE : 0) +
                (checking->kernel_filters.count ? MODE_CHECK_SOME : 0) +
                (int)(checking->thread_tools << MODE_TOOLS_SHIFT);
    AUTO_FREE char *settings = format_text(
        "%s:%s:%d:%" PRIu64 ":%" PRIu64, supervisor->channel.name, supervisor->channel.token, modes,
        options->capture.kernel ? options->capture.number - 1 : checking->launches_to_skip,
        options->capture.kernel ? options->capture.from_launch : checking->launches_to_check);
    if (options->checking || options->capture.kernel)
        checking_set_environment(environment, options->checking);
    return environment_add_recorder(environment, settings);
}

/* Whatever of gpuwhy's own set-up fails, the job runs, unless it is only run to be checked. */
static struct error *start(struct supervisor *supervisor) {
    const struct job_options *options = supervisor->options;
    SCOPED(text_list_deinit) text_list environment = {0};
    AUTO_ERROR *unrecorded = attach_recorder(supervisor, &environment);
    if (unrecorded && options->checking)
        return error_create("%s, so nothing can be checked, and the job was not started",
                            unrecorded->message);
    if (unrecorded)
        run_facts_add_blind_spot(supervisor, TOPIC_JOB, unrecorded->message);
    /* Without the recorder's markers, an armed job could be told that faulted work succeeded. */
    AUTO_ERROR *unarmed =
        options->dump && !unrecorded ? dumps_arm(&supervisor->dumps, &environment) : NULL;
    if (unarmed)
        run_facts_add_blind_spot(supervisor, TOPIC_DUMP, unarmed->message);
    TRY(spawn_job(options->command, &environment, options->dump, &supervisor->job,
                  &supervisor->outcome.status));
    *array_push(&supervisor->seen) = supervisor->job;
    supervisor_begin(supervisor);
    return NULL;
}

static bool all_work_ended_well(const struct supervisor *supervisor) {
    each_fact (launch, &supervisor->settled, FACT_UNFINISHED_LAUNCH)
        if (!fact_has(launch, F_STALL))
            return false;
    return !supervisor->outcome.status && !supervisor->outcome.signal &&
           !supervisor->stopping.reason;
}

static void supervisor_deinit(struct supervisor *supervisor) {
    lives_deinit(&supervisor->lives);
    capturing_deinit(&supervisor->capturing);
    terminal_deinit(&supervisor->terminal);
    job_messages_deinit(&supervisor->messages);
    channel_deinit(&supervisor->channel);
    machine_watch_deinit(&supervisor->machine);
    dumps_deinit(&supervisor->dumps);
    supervisor_end();
    host_symbols_destroy(supervisor->symbols);
    facts_deinit(&supervisor->settled);
    hang_lint_deinit(&supervisor->lint);
    checking_forget(&supervisor->shared, 0);
    free(supervisor->shared.items);
    free(supervisor->processes.items);
    free(supervisor->seen.items);
    free(supervisor->stopping.awaited.items);
    free(supervisor->stopping.victims.items);
}

struct error *job_run(const struct job_options *options, struct facts *facts,
                      struct job_outcome *outcome) {
    *outcome = (struct job_outcome){.status = REFUSED};
    TRY(supervisor_check(options));
    spawn_prepare();
    SCOPED(supervisor_deinit)
    struct supervisor supervisor = {
        .options = options,
        .outcome = *outcome,
        .symbols = host_symbols_create(),
        .lives.lock = PTHREAD_MUTEX_INITIALIZER,
        .capturing = {.options = options, .lock = PTHREAD_MUTEX_INITIALIZER},
        .dumps.save_path = options->save_dump};
    machine_watch_init(&supervisor.machine);
    job_messages_init(&supervisor.messages);
    terminal_init(&supervisor.terminal);
    run_facts_begin(&supervisor);
    struct error *error = start(&supervisor);
    if (!error) {
        supervise(&supervisor);
        capturing_finish(&supervisor.capturing, all_work_ended_well(&supervisor));
        run_facts_collect(&supervisor, facts);
    }
    *outcome = supervisor.outcome;
    outcome->stopped = supervisor.stopping.reason;
    return error;
}
