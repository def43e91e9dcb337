#include "job/collectives.h"

#include <math.h>

#include "job/process.h"
#include "job/window.h"

#define RAREST_RECORD_SECONDS 60.0

void collective_progress_deinit(struct collective_progress *progress) {
    facts_deinit(&progress->pause.stack);
    facts_deinit(&progress->past_pause.stack);
}

size_t ring_communicator_count(const struct ring *ring) {
    uint32_t count = ring->collectives.count;
    return count < RING_COMMUNICATORS ? count : RING_COMMUNICATORS;
}

/* A group's kernel goes to one of its streams, and a lone rank needs none. */
static bool collective_is_done(const struct ring *ring, const struct ring_collective *call) {
    size_t stream = call->stream;
    return !call->place || stream >= ring_stream_count(ring) ||
           ring->streams[stream].queued < call->place || launches_done(ring, stream) >= call->place;
}

static uint64_t count_finished(const struct ring *ring, const struct ring_calls *so_far,
                               const struct ring_collective *calls, size_t room, uint64_t known) {
    uint64_t queued = so_far->queued;
    uint64_t finished = queued > known && queued - known > room ? queued - room : known;
    while (finished < queued && collective_is_done(ring, &calls[finished % room]))
        finished++;
    return finished;
}

static void add_time(struct time_spent *sum, struct time_spent more) {
    sum->in_all += more.in_all;
    sum->waiting += more.waiting;
    sum->perhaps_waiting += more.perhaps_waiting;
    sum->computing += more.computing;
}

/* Stretches go by the collectives' numbers, so that ranks can be compared without clocks. */
static void note_pace(struct communicator_progress *progress, struct time_spent spent) {
    while (progress->finished >> progress->stretch_bits >= PACE_STRETCHES) {
        for (size_t i = 1; i < PACE_STRETCHES; i++) {
            add_time(&progress->pace[i / 2], progress->pace[i]);
            progress->pace[i] = (struct time_spent){0};
        }
        progress->stretch_bits++;
    }
    if (progress->finished)
        add_time(&progress->pace[progress->finished >> progress->stretch_bits], spent);
}

static void follow_communicator(const struct ring *ring, const struct ring_communicator *shared,
                                struct communicator_progress *progress, struct time_spent spent) {
    if (progress->identity != shared->identity)
        *progress = (struct communicator_progress){.identity = shared->identity};
    uint64_t finished = count_finished(ring, &shared->collectives_so_far, shared->collectives,
                                       RING_COLLECTIVES, progress->finished);
    uint64_t transfers = count_finished(ring, &shared->transfers_so_far, shared->transfers,
                                        RING_TRANSFERS, progress->transfers_finished);
    /* An abort lets the kernels end with their work undone. */
    if (shared->state == COMMUNICATOR_ABORTED)
        return;
    progress->finished = finished;
    progress->transfers_finished = transfers;
    if (shared->state == COMMUNICATOR_JOINED)
        note_pace(progress, spent);
}

static void end_spell(struct spell *spell, struct spell *past, double stall_after) {
    bool is_kept = spell->seconds >= stall_after || (spell->gave_up && spell->seconds > 0);
    facts_deinit(is_kept ? &past->stack : &spell->stack);
    if (is_kept)
        *past = *spell;
    *spell = (struct spell){0};
}

static void follow_wait(struct process *process, double seconds, double now, double step,
                        uint64_t aborted_at) {
    struct collective_progress *progress = &process->collectives;
    struct spell *wait = &progress->wait;
    /* A wait that begins with the abort is the job tidying up. */
    wait->gave_up |= wait->seconds > 0 &&
                     ring_seconds(aborted_at) <= wait->last_seen + wait->seconds + 0.1 &&
                     ring_seconds(aborted_at) >= wait->first_seen;
    /* One that goes on has grown by a step. Any other is the next. */
    if (wait->seconds > 0 && seconds < wait->seconds + step) {
        if (wait->seconds >= process->stall_after)
            progress->longest_past_wait =
                fmax(progress->longest_past_wait, progress->past_wait.seconds);
        end_spell(wait, &progress->past_wait, process->stall_after);
    }
    wait->first_seen = wait->seconds > 0 ? wait->first_seen : now;
    wait->seconds = seconds;
    wait->last_seen = now;
}

static bool holds_transfer(const struct process *process, size_t stream) {
    for (size_t i = 0; i < ring_communicator_count(process->ring); i++) {
        const struct ring_communicator *shared = &process->ring->collectives.communicators[i];
        uint64_t open = process->collectives.communicators[i].transfers_finished;
        for (size_t seen = 0; open < shared->transfers_so_far.made && seen < RING_TRANSFERS; seen++)
            if (shared->transfers[open++ % RING_TRANSFERS].stream == stream)
                return true;
    }
    return false;
}

/* Whether only sends and receives are open, and the host may have other things to do. A framework's
 * watchdog polls those too, so polling counts only until other work has overtaken them. */
static bool waits_in_background(const struct process *process) {
    const struct progress *progress = &process->progress;
    for (size_t i = 0; i < RING_THREADS; i++)
        if (progress->threads[i].blocked_seconds > 0)
            return false;
    for (size_t i = 0; i < ring_stream_count(process->ring); i++) {
        const struct stream_progress *stream = &progress->streams[i];
        bool is_polled = progress->polling_seconds > 0 && !stream->is_overtaken;
        if (stream->collective_seconds > 0 && (is_polled || !holds_transfer(process, i)))
            return false;
    }
    return true;
}

void collectives_sample(struct process *process, double now, double step) {
    struct collective_progress *progress = &process->collectives;
    const struct ring *ring = process->ring;
    const struct ring_collectives *shared = &ring->collectives;
    uint32_t calls = shared->calls;
    uint32_t launches = shared->launches;
    if (!calls && !launches)
        return;
    bool is_inside = shared->threads_inside;
    progress->inside_seconds = !is_inside                 ? 0
                               : calls == progress->calls ? progress->inside_seconds + step
                                                          : step;
    double waited = progress->inside_seconds;
    bool surely_waits = is_inside;
    bool computes = false;
    for (size_t i = 0; i < ring_stream_count(ring); i++) {
        const struct stream_progress *stream = &process->progress.streams[i];
        waited = fmax(waited, stream->collective_seconds);
        surely_waits |= stream->has_collective && stream->closed &&
                        stream->running == stream->last &&
                        !(stream->is_overtaken && holds_transfer(process, i));
        computes |= stream->running && stream->closed && !stream->has_collective;
    }
    bool may_wait = false;
    for (size_t i = 0; !surely_waits && i < ring_stream_count(ring); i++)
        may_wait |= process->progress.streams[i].has_collective;
    struct time_spent spent = {step, surely_waits * step, may_wait * step,
                               (computes && !surely_waits) * step};
    uint64_t aborted_at = shared->unknown_aborted_at;
    for (size_t i = 0; i < ring_communicator_count(ring); i++) {
        const struct ring_communicator *communicator = &shared->communicators[i];
        follow_communicator(ring, communicator, &progress->communicators[i], spent);
        if (communicator->state == COMMUNICATOR_ABORTED && communicator->left_at > aborted_at)
            aborted_at = communicator->left_at;
    }
    follow_wait(process, waited, now, step, aborted_at);
    progress->wait.launches = launches;
    progress->wait.is_in_background = waited > 0 && !is_inside && waits_in_background(process);
    if ((waited > 0 && !progress->wait.is_in_background) || calls != progress->calls ||
        launches != progress->launches) {
        end_spell(&progress->pause, &progress->past_pause, process->stall_after);
    } else {
        progress->pause.seconds += step;
        progress->pause.last_seen = now;
    }
    progress->calls = calls;
    progress->launches = launches;
}

enum collective_news collectives_news(struct process *process, double now) {
    struct collective_progress *progress = &process->collectives;
    double seconds = fmax(progress->wait.seconds, progress->pause.seconds);
    double notice_after = WAIT_PATIENCE * process->stall_after;
    bool has_ended = seconds < progress->told_seconds;
    enum collective_news news =
        progress->wait.seconds >= notice_after &&
                (has_ended || progress->told_seconds < notice_after)
            ? WORTH_TELLING
        : now >= progress->next_record_at &&
                (has_ended || seconds >= fmax(process->stall_after, 2 * progress->told_seconds))
            ? WORTH_SAVING
            : NO_NEWS;
    if (news == NO_NEWS)
        return news;
    /* A job with slow steps must not have all its ranks write at each one. */
    progress->records += progress->records < 16;
    progress->next_record_at =
        now + fmin(ldexp(process->stall_after, (int)progress->records - 3), RAREST_RECORD_SECONDS);
    progress->told_seconds = seconds < process->stall_after ? 0 : seconds;
    return news;
}
