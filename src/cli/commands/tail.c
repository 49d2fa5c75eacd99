#include <inttypes.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"
#include "cli/files.h"
#include "cli/rule_settings.h"
#include "cli/watch.h"
#include "graph/graph.h"
#include "output/file.h"
#include "output/sample/samples.h"
#include "output/writer.h"
#include "sample/sampler.h"
#include "talkmap/time.h"

#define QUEUE_BATCH_BYTES (8 * MIB)
/* The graph only names edges here. Emptying it now and then keeps a long run from reaching its caps. */
#define GRAPH_LIFETIME_NS (10 * SECOND_NS)

struct tail_settings {
    struct watch_settings watch;
    const char *output;
    size_t format;
    struct rule_settings rules;
};

struct tail {
    const struct sample_format *format;
    struct rules *rules;
    struct output_file *output;
    struct sampler *sampler;
    FILE *stream;          /* NULL until the output is begun */
    struct writer *writer; /* NULL until then, and after the run */
    bool shut;             /* the output takes no more: it failed to begin, or the run is over */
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

static void offer_call(void *listener, const struct call_site *site, const struct call *call)
{
    struct tail *tail = listener;

    if (begin_output(tail))
        sampler_offer(tail->sampler, site, call);
}

static void queue_sample(void *listener, const struct sample *sample)
{
    struct tail *tail = listener;
    FILE *record = writer_record(tail->writer);

    if (record)
        tail->format->write(record, sample, tail->written++);
    else
        counters_hit_limit(&tail->watch.counters, LIMIT_OUTPUT_QUEUE, 1);
}

static bool end_turn(void *listener)
{
    struct tail *tail = listener;
    uint64_t now_ns = tail->watch.source->now_ns;

    if (time_between(tail->graph_reset_ns, now_ns) >= GRAPH_LIFETIME_NS) {
        graph_reset(tail->watch.graph);
        tail->graph_reset_ns = now_ns;
    }
    return tail->writer ? writer_flush(tail->writer) : !tail->shut;
}

static bool start(struct tail *tail, const struct tail_settings *settings, struct error *error)
{
    tail->output = output_file_open(settings->output, true, error);
    if (!tail->output)
        return false;
    tail->sampler = sampler_create(&(struct sampler_options){
        .rules = tail->rules,
        .counters = &tail->watch.counters,
        .redact = !settings->watch.no_redact,
        .metadata_only = settings->watch.metadata_only,
        .on_sample = queue_sample,
        .listener = tail,
    });
    if (!tail->sampler)
        return error_set(error, "out of memory");
    struct watch_hooks hooks = {
        .listener = tail,
        .on_call = offer_call,
        .messages = sampler_message_limits(tail->sampler),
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
        log_line("the output was read too slowly: %" PRIu64 " of %" PRIu64 " samples were dropped", dropped,
                 dropped + tail->written);
    else if (!tail->written)
        log_line("no call was sampled");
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

static enum exit_status run_tail(void *argument, const struct operands *operands, struct error *error)
{
    const struct tail_settings *settings = argument;
    const struct file_list *captures = &settings->watch.backend.source.files;
    struct tail tail = {.format = SAMPLE_FORMATS[settings->format], .error = error};

    (void)operands;
    if (!files_keep_all_apart(settings->output, captures, error) ||
        !files_keep_apart(settings->output, settings->rules.path, error))
        return STATUS_USAGE;
    enum exit_status status = rule_settings_load(&settings->rules, &tail.rules, error);
    if (status == STATUS_DONE)
        status = backend_verify(&settings->watch.backend, error);
    if (status == STATUS_DONE && !(start(&tail, settings, error) && print_samples(&tail, !captures->count, error)))
        status = STATUS_FAILED;
    watch_close(&tail.watch);
    sampler_destroy(tail.sampler);
    output_file_destroy(tail.output);
    rules_destroy(tail.rules);
    return status;
}

static const struct flag_group TAIL_GROUPS[] = {
    {"Which calls (with none of these, every call)", RULE_FLAGS, offsetof(struct tail_settings, rules)},
    {"Output", FORMAT_FLAGS, 0},
    {NULL, OUTPUT_FLAGS, offsetof(struct tail_settings, output)},
    WATCH_FLAG_GROUPS(offsetof(struct tail_settings, watch)),
    {0},
};

static const struct example TAIL_EXAMPLES[] = {
    {"sudo talkmap tail --5xx", "Each failing call, with its headers and bodies"},
    {"sudo talkmap tail --port 8080 --uri '^/checkout' --min-duration 200ms", "The slow calls to one endpoint"},
    {"sudo talkmap tail --rules rules.yaml --format jsonl -o samples.jsonl", "Samples by rules, into a file"},
    {"talkmap tail -r capture.pcap --format har -o calls.har", "A capture file, for a browser's network panel"},
    {0},
};

const struct command TAIL_COMMAND = {
    .name = "tail",
    .summary = "Print sampled calls as they end",
    .description = "Prints sampled calls as they end, with headers and decoded bodies, and with secrets redacted.\n"
                   "A call is sampled if any of --5xx, --4xx and --min-duration holds. At the end it says on\n"
                   "standard error what was lost or skipped.\n",
    .groups = TAIL_GROUPS,
    .examples = TAIL_EXAMPLES,
    .settings_size = sizeof(struct tail_settings),
    .run = run_tail,
};
