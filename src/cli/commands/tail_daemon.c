#include "base/clock.h"
#include "base/log.h"
#include "base/timestamp.h"
#include "cli/commands/tail.h"
#include "client/samples.h"
#include "client/traces.h"
#include "output/file.h"

#define POLL_MS 250
/* Following ends with one more poll, for what was stored until then. A daemon that hangs gets this long. */
#define LAST_POLL_NS (2 * SECOND_NS)
#define HOW_TO_KEEP_TRACES "it keeps them with `talkmap serve --traces --5xx`, and for TRACE tasks"

struct tail {
    const struct tail_settings *settings;
    const struct sample_format *format;
    struct rules *rules;
    struct filter filter;
    struct counters counters;
    struct stop stop;
    struct sample_feed feed;
    struct trace_feed traces;
    bool following;
    struct output_file *output;
    FILE *stream;      /* NULL until the output is begun */
    bool failed;       /* to begin it */
    uint64_t end_ns;   /* monotonic; 0 for no end */
    uint64_t ended_ns; /* monotonic; when a request first found that the run is over */
    uint64_t read;
    uint64_t written;
    struct error *error;
};

static bool wait_for_end(const struct tail *tail, int wait_ms)
{
    struct pollfd waits[] = {{.fd = tail->stop.descriptor, .events = POLLIN},
                             {.fd = output_file_descriptor(tail->output)}};

    return poll(waits, ARRAY_LENGTH(waits), wait_ms) > 0 ||
           (tail->end_ns && clock_read_ns(CLOCK_MONOTONIC) >= tail->end_ns);
}

static bool is_cancelled(void *listener)
{
    struct tail *tail = listener;
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);

    if (!tail->ended_ns && tail->stop.started && wait_for_end(tail, 0))
        tail->ended_ns = now_ns;
    return tail->ended_ns && (!tail->following || now_ns - tail->ended_ns >= LAST_POLL_NS);
}

/* As late as can be, so that a daemon that can't be asked leaves the file as it was. */
static bool begin_output(struct tail *tail)
{
    if (tail->stream || tail->failed)
        return !tail->failed;
    tail->stream = output_file_begin(tail->output, tail->error);
    tail->failed = !tail->stream;
    if (tail->stream && tail->format->begin)
        tail->format->begin(tail->stream);
    return !tail->failed;
}

static bool is_wanted(struct tail *tail, const struct sample *sample)
{
    struct call call = remote_call_of(sample);
    const char *reason = NULL;

    return rules_select(tail->rules, &call, &tail->counters, &reason) && filter_takes(&tail->filter, sample);
}

static bool wants_more(const struct tail *tail)
{
    return !tail->failed &&
           (!tail->written || (tail->written != tail->settings->filter.count && !ferror(tail->stream)));
}

static bool print_sample(void *listener, const struct sample *sample)
{
    struct tail *tail = listener;

    tail->read++;
    if (is_wanted(tail, sample) && begin_output(tail))
        tail->format->write(tail->stream, sample, tail->written++);
    return wants_more(tail);
}

static bool print_trace(void *listener, const struct trace *trace)
{
    struct tail *tail = listener;
    bool wanted = false;

    tail->read++;
    for (size_t index = 0; index < trace->span_count && !wanted; index++)
        wanted = is_wanted(tail, &trace->spans[index].sample);
    if (wanted && begin_output(tail))
        tail->settings->trace_format->write(tail->stream, trace, tail->written++, output_file_columns(tail->output));
    return wants_more(tail);
}

static bool follow(struct tail *tail)
{
    const struct watch_settings *watch = &tail->settings->watch;
    bool of_traces = tail->settings->trace_format;

    if (!(of_traces ? trace_feed_skip(&tail->traces, tail->error) : sample_feed_begin(&tail->feed, tail->error)) ||
        !begin_output(tail))
        return false;
    tail->following = true;
    log_line("capturing from the daemon at %s", client_url(tail->feed.client));
    if (!tail->feed.next_id && !tail->traces.after)
        log_line("%s", of_traces ? "the daemon holds no traces yet; " HOW_TO_KEEP_TRACES : REMOTE_NO_SAMPLES);
    if (watch->backend.source.duration_ns)
        tail->end_ns = clock_read_ns(CLOCK_MONOTONIC) + watch->backend.source.duration_ns;
    for (bool last = false; !last && wants_more(tail) && !fflush(tail->stream);) {
        last = wait_for_end(tail, POLL_MS);
        if (!(of_traces ? trace_feed_read(&tail->traces, tail->error) : sample_feed_poll(&tail->feed, tail->error)))
            return false;
    }
    return true;
}

static bool read_history(struct tail *tail)
{
    const struct remote_settings *remote = &tail->settings->remote;
    uint64_t until_ns = remote->until_ns ? remote->until_ns : TIMESTAMP_LATEST_NS;

    return tail->settings->trace_format ? trace_feed_read(&tail->traces, tail->error)
                                        : sample_feed_read(&tail->feed, remote->since_ns, until_ns, NULL, tail->error);
}

static void log_summary(const struct tail *tail, bool has_any)
{
    const struct counters *counters = &tail->counters;

    for (size_t index = 0; index < counters->limit_count; index++)
        log_line("limit reached, %s: %ju", counters->limits[index].name, (uintmax_t)counters->limits[index].count);
    if (tail->written)
        return;
    if (tail->read)
        log_line("none of the daemon's %ju %ss of that time matches", (uintmax_t)tail->read, tail_noun(tail->settings));
    else if (tail->following)
        log_line("no call was sampled");
    else if (tail->settings->trace_format)
        log_line("the daemon holds no trace of that time; " HOW_TO_KEEP_TRACES);
    else if (has_any)
        log_line("the daemon holds no sample of that time");
    else
        log_line(REMOTE_NO_SAMPLES);
}

static bool print_samples(struct tail *tail)
{
    bool whole = tail->settings->remote.since_ns ? read_history(tail) : follow(tail);
    bool has_any = !whole || tail->read || tail->following || sample_feed_has_any(&tail->feed);

    if (!whole && is_cancelled(tail))
        error_set(tail->error, "stopped before the daemon had given every %s", tail_noun(tail->settings));
    if ((!whole && !tail->stream) || !begin_output(tail))
        return false;
    if (tail->format->end)
        tail->format->end(tail->stream);
    if (!output_file_finish(tail->output, tail->error))
        return false;
    if (whole && !output_file_reader_left(tail->output))
        log_summary(tail, has_any);
    return whole;
}

enum exit_status tail_daemon(const struct tail_settings *settings, const struct operands *operands, struct error *error)
{
    struct tail tail = {.settings = settings, .format = tail_sample_format(settings), .error = error};
    struct client_options hook = {.is_cancelled = is_cancelled, .listener = &tail};
    enum exit_status status = STATUS_USAGE;

    tail.feed = (struct sample_feed){.counters = &tail.counters, .on_sample = print_sample, .listener = &tail};
    if (remote_verify(&settings->remote, operands, true, error) &&
        filter_init(&tail.filter, &settings->filter, &tail.counters, error))
        status = remote_load_rules(&settings->rules, &tail.rules, error);
    if (status == STATUS_DONE)
        status = remote_open(&settings->remote, ROLE_VIEWER, hook, &tail.feed.client, error);
    tail.traces = (struct trace_feed){.client = tail.feed.client,
                                      .on_trace = print_trace,
                                      .listener = &tail,
                                      .from_ns = settings->remote.since_ns,
                                      .to_ns = settings->remote.until_ns};
    if (status == STATUS_DONE) {
        tail.output = output_file_open(settings->output, true, error);
        status = tail.output && stop_open(&tail.stop, error) && print_samples(&tail) ? STATUS_DONE : STATUS_FAILED;
    }
    stop_close(&tail.stop);
    output_file_destroy(tail.output);
    sample_feed_release(&tail.feed);
    client_destroy(tail.feed.client);
    filter_release(&tail.filter);
    rules_destroy(tail.rules);
    return status;
}
