#include "task/network/saver.h"

#include <stdlib.h>

#include "client/exporter.h"
#include "output/sample/json.h"
#include "output/trace/json.h"
#include "output/trace/traces.h"
#include "store/traces.h"
#include "trace/linker.h"

/* The listener of one set of rules. Its index is its bit in a trace's audience. */
struct recipient {
    struct saver *saver;
    struct saver_user user;
};

struct saver {
    struct saver_options options;
    struct sampler *sampler;
    struct linker *linker;
    struct recipient recipients[SAMPLER_MAX_SETS];
    FILE *stream; /* in memory; it keeps its buffer when it is rewound */
    char *text;
    size_t text_length;
};

static bool is_wanted(void *listener, const struct call_site *site, const struct call *call)
{
    return !own_api_has_call(&((struct saver *)listener)->options.own_api, site, call);
}

static bool has_party(const struct node_filter *filter, const struct party *party, const char *name,
                      const char *service)
{
    if (filter->pid)
        return party->process && party->process->pid == filter->pid;
    return !*filter->name || !strcmp(name, filter->name) || !strcmp(service, filter->name);
}

static bool is_in_scope(void *listener, const struct call_site *site, const struct call *call)
{
    const struct saver_user *user = &((struct recipient *)listener)->user;
    const struct node_filter *filter = &user->task.filter;
    bool is_callee = has_party(filter, &site->conversation->server, site->target_name, site->target_service);

    if (user->hunt)
        return is_callee && call->start_ns >= user->since_ns && hunt_wants(user->hunt, call);
    return is_callee || has_party(filter, &site->conversation->client, site->source_name, site->source_service);
}

/* Makes `text` what was written since the stream was rewound. */
static bool end_text(struct saver *saver)
{
    if (!fflush(saver->stream) && !ferror(saver->stream))
        return true;
    counters_hit_limit(saver->options.counters, LIMIT_SAMPLE_MEMORY, 1);
    return false;
}

static uint32_t bit_of(const struct recipient *recipient)
{
    return UINT32_C(1) << (recipient - recipient->saver->recipients);
}

static void save_sample(void *listener, const struct sample *sample)
{
    const struct recipient *recipient = listener;
    struct saver *saver = recipient->saver;

    if (recipient->user.hunt || saver->options.keeps_traces)
        linker_select(saver->linker, bit_of(recipient), sample);
    if (recipient->user.hunt)
        return;
    rewind(saver->stream);
    sample_json_write(&(struct json_writer){.stream = saver->stream}, NULL, sample);
    if (!end_text(saver))
        return;
    struct stored_sample stored = {
        .time_ns = sample->start_ns,
        .edge_id = sample->site->edge_id,
        .reason = sample->reason,
        .task_id = recipient->user.task.id,
        .json = {saver->text, saver->text_length},
    };
    store_add_sample(saver->options.store, &stored);
}

/* A tree may be finished after the task that selected it has ended, and another has got its place. */
static bool has_selected(const struct recipient *recipient, const struct trace *trace)
{
    for (const struct trace_span *span = trace->spans; span < trace->spans + trace->span_count; span++) {
        if (span->audience & bit_of(recipient) &&
            span->sample.start_ns + span->sample.duration_ns >= recipient->user.since_ns)
            return true;
    }
    return false;
}

static void store_trace(struct saver *saver, const struct trace *trace, const char *const *task_ids, size_t task_count)
{
    rewind(saver->stream);
    trace_json_write_summary(&(struct json_writer){.stream = saver->stream}, trace);
    size_t summary_length = (size_t)ftell(saver->stream);
    trace_json_write(&(struct json_writer){.stream = saver->stream}, trace);
    if (!end_text(saver))
        return;
    struct slice both = {saver->text, saver->text_length};
    const struct stored_trace texts = {.summary = slice_head(both, summary_length),
                                       .json = slice_skip(both, summary_length)};
    store_add_trace(saver->options.store, trace, &texts, task_ids, task_count);
}

static void export_trace(struct saver *saver, const struct trace *trace)
{
    rewind(saver->stream);
    TRACE_FORMAT_OTLP.write(saver->stream, trace, 0, 0);
    if (end_text(saver) && !exporter_add(saver->options.exporter, (struct slice){saver->text, saver->text_length}))
        counters_hit_limit(saver->options.counters, LIMIT_OTLP_QUEUE, 1);
}

void saver_take_trace(struct saver *saver, struct trace *trace)
{
    const char *task_ids[SAMPLER_MAX_SETS];
    size_t task_count = 0;
    uint32_t takers = 0;

    for (const struct recipient *recipient = saver->recipients; recipient < saver->recipients + SAMPLER_MAX_SETS;
         recipient++) {
        const struct saver_user *user = &recipient->user;
        if (!recipient->saver || !(trace->audience & bit_of(recipient)) || !has_selected(recipient, trace) ||
            !(user->hunt ? hunt_take(user->hunt, trace, bit_of(recipient)) : saver->options.keeps_traces))
            continue;
        takers |= bit_of(recipient);
        if (*user->task.id)
            task_ids[task_count++] = user->task.id;
    }
    if (!takers && !saver->options.keeps_traces)
        return;
    store_trace(saver, trace, task_ids, task_count);
    if (saver->options.exporter)
        export_trace(saver, trace);
    for (size_t index = 0; index < SAMPLER_MAX_SETS; index++) {
        if (takers >> index & 1 && saver->recipients[index].user.hunt)
            hunt_publish(saver->recipients[index].user.hunt);
    }
}

struct saver *saver_create(const struct saver_options *options)
{
    struct saver *saver = calloc(1, sizeof *saver);

    if (!saver)
        return NULL;
    saver->options = *options;
    saver->stream = open_memstream(&saver->text, &saver->text_length);
    saver->sampler = sampler_create(&(struct sampler_options){
        .counters = options->counters,
        .redact = options->redact,
        .metadata_only = options->metadata_only,
        .is_wanted = is_wanted,
        .listener = saver,
    });
    if (saver->stream && saver->sampler)
        return saver;
    saver_destroy(saver);
    return NULL;
}

void saver_destroy(struct saver *saver)
{
    if (!saver)
        return;
    sampler_destroy(saver->sampler);
    if (saver->stream)
        fclose(saver->stream);
    free(saver->text);
    free(saver);
}

void saver_use_linker(struct saver *saver, struct linker *linker)
{
    saver->linker = linker;
}

bool saver_put_rules(struct saver *saver, size_t index, struct rules *rules, const struct saver_user *user)
{
    struct recipient *recipient = &saver->recipients[index];

    if (!sampler_put_set(saver->sampler, index, &(struct sampler_set){rules, is_in_scope, save_sample, recipient}))
        return false;
    /* A NETWORK task that has ended still gets the trees that were open then. */
    if (user || recipient->user.hunt)
        *recipient = (struct recipient){saver, user ? *user : (struct saver_user){.hunt = NULL}};
    recipient->saver = saver;
    return true;
}

void saver_offer(struct saver *saver, const struct call_site *site, const struct call *call)
{
    sampler_offer(saver->sampler, site, call);
}

struct sample saver_redact(struct saver *saver, const struct call *call)
{
    return sampler_redact(saver->sampler, call);
}
