#include "cli/commands/tail.h"

#include <inttypes.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"
#include "cli/files.h"
#include "graph/graph.h"
#include "output/file.h"
#include "output/writer.h"
#include "sample/call_decoder.h"
#include "sample/sampler.h"
#include "talkmap/time.h"
#include "trace/linker.h"

#define QUEUE_BATCH_BYTES (8 * MIB)
/* The graph only names edges here. Emptying it now and then keeps a long run from reaching its caps. */
#define GRAPH_LIFETIME_NS (10 * SECOND_NS)

struct tail {
    const struct tail_settings *settings;
    const struct sample_format *format;
    struct rules *rules;
    struct output_file *output;
    struct sampler *sampler;
    struct filter filter;
    struct call_decoder *previewer; /* for --grep */
    FILE *stream;                   /* NULL until the output is begun */
    struct writer *writer;          /* NULL until then, and after the run */
    bool shut;                      /* the output takes no more: it failed to begin, or the run is over */
    struct error *error;
    struct watch watch;
    uint64_t graph_reset_ns;
    uint64_t written;
};

static const char *format_choice(size_t index)
{
    return SAMPLE_FORMATS[index] ? SAMPLE_FORMATS[index]->name : NULL;
}

static const struct flag FORMAT_FLAGS[] = {
    {.name = "--format",
     .choice = format_choice,
     .offset = offsetof(struct tail_settings, format),
     .help = "How to print samples; the first is the default"},
    {0},
};

static bool begin_output(struct tail *tail)
{
    if (tail->writer || tail->shut)
        return !tail->shut;
    tail->stream = output_file_begin(tail->output, tail->error);
    struct writer_options options = {
        .stream = tail->stream,
        .batch_bytes = QUEUE_BATCH_BYTES,
        .lossless = tail->watch.settings->backend.source.files.count > 0,
    };
    tail->writer = tail->stream ? writer_create(&options, tail->error) : NULL;
    tail->shut = !tail->writer;
    if (tail->writer && tail->format->begin)
        tail->format->begin(writer_record(tail->writer));
    return !tail->shut;
}

static bool has_enough(const struct tail *tail)
{
    return tail->filter.settings->count && tail->written >= tail->filter.settings->count;
}

/* Asked before a call counts against its rule's max_per_second, so that unwanted calls can't use that up. */
static bool is_wanted(void *listener, const struct call_site *site, const struct call *call)
{
    struct tail *tail = listener;
    const char *reason = NULL;

    if (has_enough(tail) || !filter_may_take(tail->filter.settings, site, call))
        return false;
    const struct rule *rule = tail->previewer ? rules_select(tail->rules, call, &tail->watch.counters, &reason) : NULL;
    if (!rule || rule->max_per_second == UINT32_MAX)
        return true;
    struct sample preview =
        call_decode(tail->previewer, call, tail->watch.settings->metadata_only ? &(struct rule){0} : rule);
    preview.site = site;
    return filter_takes(&tail->filter, &preview);
}

static void offer_call(void *listener, const struct call_site *site, const struct call *call)
{
    struct tail *tail = listener;

    if (begin_output(tail))
        sampler_offer(tail->sampler, site, call);
}

/* NULL if the queue is full. */
static FILE *begin_record(struct tail *tail)
{
    FILE *record = writer_record(tail->writer);

    if (!record)
        counters_hit_limit(&tail->watch.counters, LIMIT_OUTPUT_QUEUE, 1);
    return record;
}

static void take_sample(void *listener, const struct sample *sample)
{
    struct tail *tail = listener;

    if (!filter_takes(&tail->filter, sample))
        return;
    FILE *record = tail->settings->trace_format ? NULL : begin_record(tail);
    if (record)
        tail->format->write(record, sample, tail->written++);
    if (tail->settings->trace_format)
        linker_select(tail->watch.linker, 1, sample);
}

static struct sample redact(void *listener, const struct call *call)
{
    return sampler_redact(((struct tail *)listener)->sampler, call);
}

static void take_trace(void *listener, struct trace *trace)
{
    struct tail *tail = listener;
    FILE *record = tail->writer && !has_enough(tail) ? begin_record(tail) : NULL;

    if (record)
        tail->settings->trace_format->write(record, trace, tail->written++, output_file_columns(tail->output));
}

static bool end_turn(void *listener)
{
    struct tail *tail = listener;
    uint64_t now_ns = tail->watch.source->now_ns;

    if (time_between(tail->graph_reset_ns, now_ns) >= GRAPH_LIFETIME_NS) {
        graph_reset(tail->watch.graph);
        tail->graph_reset_ns = now_ns;
    }
    return tail->writer ? writer_flush(tail->writer) && !has_enough(tail) : !tail->shut;
}

static bool start(struct tail *tail, const struct tail_settings *settings, struct error *error)
{
    tail->output = output_file_open(settings->output, true, error);
    if (!tail->output || !watch_prepare(&settings->watch, settings->output, error))
        return false;
    tail->sampler = sampler_create(&(struct sampler_options){
        .rules = tail->rules,
        .counters = &tail->watch.counters,
        .redact = !settings->watch.no_redact,
        .metadata_only = settings->watch.metadata_only,
        .is_wanted = is_wanted,
        .on_sample = take_sample,
        .listener = tail,
    });
    if (tail->sampler && settings->filter.grep)
        tail->previewer = call_decoder_create(settings->watch.no_redact ? NULL : rules_redacted_names(tail->rules),
                                              sampler_message_limits(tail->sampler), &tail->watch.counters);
    if (!tail->sampler || (settings->filter.grep && !tail->previewer))
        return error_set(error, "out of memory");
    struct watch_hooks hooks = {
        .listener = tail,
        .on_call = offer_call,
        .messages = sampler_message_limits(tail->sampler),
        .redact = settings->trace_format ? redact : NULL,
        .on_trace = settings->trace_format ? take_trace : NULL,
        .links_always = settings->trace_format,
        .on_turn = end_turn,
        .wake = {.fd = output_file_descriptor(tail->output)},
        .uses_terminal = isatty(output_file_descriptor(tail->output)),
    };
    return watch_open(&tail->watch, &settings->watch, &hooks, error);
}

static void log_summary(const struct tail *tail)
{
    uint64_t dropped = counters_limit(&tail->watch.counters, limit_name(LIMIT_OUTPUT_QUEUE));

    watch_log_losses(&tail->watch);
    if (dropped)
        log_line("the output was read too slowly: %" PRIu64 " of %" PRIu64 " %ss were dropped", dropped,
                 dropped + tail->written, tail_noun(tail->settings));
    else if (!tail->written)
        log_line("no call was sampled%s", filter_is_set(tail->filter.settings) ? " that the filters match" : "");
}

static bool print_samples(struct tail *tail, bool live, struct error *error)
{
    /* Input from a pipe may turn out not to be a capture, so for a file the output begins at the first call. */
    if (live && !begin_output(tail))
        return false;
    bool whole = watch_run(&tail->watch, error) && begin_output(tail);
    tail->shut = true;
    if (!tail->writer)
        return false;
    whole = writer_finish(tail->writer, error) && whole;
    tail->writer = NULL;
    if (tail->format->end)
        tail->format->end(tail->stream);
    if (!output_file_finish(tail->output, error))
        return false;
    if (!output_file_reader_left(tail->output))
        log_summary(tail);
    return whole;
}

enum exit_status tail_run(void *argument, const struct operands *operands, struct error *error)
{
    const struct tail_settings *settings = argument;
    const struct file_list *captures = &settings->watch.backend.source.files;
    struct tail tail = {.settings = settings, .format = tail_sample_format(settings), .error = error};

    if (!files_keep_all_apart(settings->output, captures, error) ||
        !files_keep_apart(settings->output, settings->rules.path, error) ||
        !files_keep_apart(settings->output, settings->watch.keylog_path, error) ||
        !files_keep_apart(settings->output, settings->remote.token_path, error))
        return STATUS_USAGE;
    if (remote_is_wanted(&settings->remote))
        return tail_daemon(settings, operands, error);
    enum exit_status status = filter_init(&tail.filter, &settings->filter, &tail.watch.counters, error)
                                  ? rule_settings_load(&settings->rules, &tail.rules, error)
                                  : STATUS_USAGE;
    if (status == STATUS_DONE)
        status = backend_verify(&settings->watch.backend, error);
    if (status == STATUS_DONE && !(start(&tail, settings, error) && print_samples(&tail, !captures->count, error)))
        status = STATUS_FAILED;
    watch_close(&tail.watch);
    sampler_destroy(tail.sampler);
    call_decoder_destroy(tail.previewer);
    filter_release(&tail.filter);
    output_file_destroy(tail.output);
    rules_destroy(tail.rules);
    return status;
}

static const struct flag_group TAIL_GROUPS[] = {TAIL_FLAG_GROUPS(FORMAT_FLAGS), {0}};

static const struct example TAIL_EXAMPLES[] = {
    {"sudo talkmap tail --5xx", "Each failing call, with its headers and bodies"},
    {"sudo talkmap tail --port 8080 --uri '^/checkout' --min-duration 200ms", "The slow calls to one endpoint"},
    {"sudo talkmap tail --rules rules.yaml --format jsonl -o samples.jsonl", "Samples by rules, into a file"},
    {"talkmap tail -r capture.pcap --format har -o calls.har", "A capture file, for a browser's network panel"},
    {"sudo talkmap tail --since 1h --service orders --status 503", "What the daemon kept in the last hour"},
    {"sudo talkmap tail --method POST --grep 'timed out' --count 1", "Wait for one call that says this"},
    {0},
};

const struct command TAIL_COMMAND = {
    .name = "tail",
    .summary = "Print sampled calls as they end",
    .description = "Prints sampled calls as they end, with headers and decoded bodies, and with secrets redacted.\n"
                   "A call is sampled if any of --5xx, --4xx and --min-duration holds. At the end it says on\n"
                   "standard error what was lost or skipped. With --since it prints the daemon's samples, oldest\n"
                   "first; with --daemon alone, those that the daemon keeps from now on.\n",
    .groups = TAIL_GROUPS,
    .examples = TAIL_EXAMPLES,
    .settings_size = sizeof(struct tail_settings),
    .run = tail_run,
};
