#include "task/network/saver.h"

#include <stdlib.h>

#include "output/sample/json.h"

/* The listener of one set of rules. */
struct recipient {
    struct saver *saver;
    const struct task_scope *task; /* NULL for the daemon's own rules */
};

struct saver {
    struct saver_options options;
    struct sampler *sampler;
    struct recipient recipients[SAMPLER_MAX_SETS];
    FILE *stream; /* in memory; it keeps its buffer when it is rewound */
    char *json;
    size_t json_length;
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

static bool is_in_scope(void *listener, const struct call_site *site)
{
    const struct task_scope *task = ((struct recipient *)listener)->task;

    return !task || has_party(&task->filter, &site->conversation->client, site->source_name, site->source_service) ||
           has_party(&task->filter, &site->conversation->server, site->target_name, site->target_service);
}

static void save_sample(void *listener, const struct sample *sample)
{
    const struct recipient *recipient = listener;
    struct saver *saver = recipient->saver;

    rewind(saver->stream);
    sample_json_write(&(struct json_writer){.stream = saver->stream}, NULL, sample);
    if (fflush(saver->stream) || ferror(saver->stream)) {
        counters_hit_limit(saver->options.counters, LIMIT_SAMPLE_MEMORY, 1);
        return;
    }
    struct stored_sample stored = {
        .time_ns = sample->start_ns,
        .edge_id = sample->site->edge_id,
        .reason = sample->reason,
        .task_id = recipient->task ? recipient->task->id : NULL,
        .json = {saver->json, saver->json_length},
    };
    store_add_sample(saver->options.store, &stored);
}

struct saver *saver_create(const struct saver_options *options)
{
    struct saver *saver = calloc(1, sizeof *saver);

    if (!saver)
        return NULL;
    saver->options = *options;
    saver->stream = open_memstream(&saver->json, &saver->json_length);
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
    free(saver->json);
    free(saver);
}

bool saver_put_rules(struct saver *saver, size_t index, struct rules *rules, const struct task_scope *task)
{
    struct recipient *recipient = &saver->recipients[index];

    if (!sampler_put_set(saver->sampler, index, &(struct sampler_set){rules, is_in_scope, save_sample, recipient}))
        return false;
    *recipient = (struct recipient){saver, task};
    return true;
}

void saver_offer(struct saver *saver, const struct call_site *site, const struct call *call)
{
    sampler_offer(saver->sampler, site, call);
}
