#include "tui/sample_cache.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/list.h"
#include "base/table.h"
#include "graph/graph.h"
#include "output/sample/text.h"
#include "talkmap/time.h"

#define KINDS (SAMPLE_ORDINARY + 1)

struct thinning {
    size_t depth;
    uint64_t interval_ns; /* between samples, once the bucket is full */
};

static const struct thinning THINNING[KINDS] = {
    [SAMPLE_FAILING] = {SAMPLE_CACHE_DEPTH, 250 * MILLISECOND_NS},
    [SAMPLE_4XX] = {4, SECOND_NS},
    [SAMPLE_ORDINARY] = {3, 2 * SECOND_NS},
};

/* Never empty, since its first sample serves as its key. */
struct bucket {
    struct table_link link;
    struct list age;
    size_t count;
    struct shared_sample *samples[SAMPLE_CACHE_DEPTH]; /* oldest first */
};

/* Failing calls have a partition of their own, so that other calls cannot evict them all. */
struct partition {
    struct list buckets; /* least recently added to first */
    size_t count;
    size_t bytes;
};

struct sample_cache {
    struct sample_cache_options options;
    struct table table;
    struct partition failing;
    struct partition others;
    uint64_t serial;
    uint64_t second;
    unsigned taken[KINDS][2]; /* in that second, for existing and for new buckets */
};

struct sample_cache *sample_cache_create(const struct sample_cache_options *options)
{
    struct sample_cache *cache = calloc(1, sizeof *cache);

    if (!cache || !table_init(&cache->table)) {
        free(cache);
        return NULL;
    }
    cache->options = *options;
    list_init(&cache->failing.buckets);
    list_init(&cache->others.buckets);
    return cache;
}

static struct partition *partition_of(struct sample_cache *cache, enum sample_kind kind)
{
    return kind == SAMPLE_FAILING ? &cache->failing : &cache->others;
}

static void drop_oldest(struct sample_cache *cache, struct bucket *bucket)
{
    struct shared_sample *sample = bucket->samples[0];
    struct partition *partition = partition_of(cache, sample->kind);

    partition->count--;
    partition->bytes -= sample->text.length;
    shared_sample_release(sample);
    memmove(bucket->samples, bucket->samples + 1, --bucket->count * sizeof(struct shared_sample *));
}

static void drop_from_partition(struct sample_cache *cache, struct partition *partition)
{
    struct bucket *bucket = CONTAINER_OF(partition->buckets.next, struct bucket, age);

    drop_oldest(cache, bucket);
    if (bucket->count)
        return;
    list_remove(&bucket->age);
    table_remove(&cache->table, &bucket->link);
    free(bucket);
}

void sample_cache_destroy(struct sample_cache *cache)
{
    if (!cache)
        return;
    while (cache->table.count)
        drop_from_partition(cache, cache->failing.count ? &cache->failing : &cache->others);
    table_destroy(&cache->table);
    free(cache);
}

static enum sample_kind kind_of(const struct call *call)
{
    if (call_has_failed(call))
        return SAMPLE_FAILING;
    return call->http_status >= 400 ? SAMPLE_4XX : SAMPLE_ORDINARY;
}

static struct slice endpoint_of(const struct call *call)
{
    return call->endpoint.length ? slice_head(call->endpoint, GRAPH_MAX_ENDPOINT_NAME) : SLICE(SNAPSHOT_OTHER);
}

static struct bucket *find_bucket(const struct sample_cache *cache, const char *edge_id, const struct call *call,
                                  uint64_t *hash)
{
    struct slice endpoint = endpoint_of(call);
    enum sample_kind kind = kind_of(call);

    *hash = hash_bytes(hash_bytes(cache->table.seed + kind, edge_id, strlen(edge_id)), endpoint.data, endpoint.length);
    table_for_each_match (struct bucket, bucket, link, &cache->table, *hash) {
        const struct shared_sample *first = bucket->samples[0];
        if (first->kind == kind && !strcmp(first->edge_id, edge_id) && slice_equals(first->endpoint, endpoint))
            return bucket;
    }
    return NULL;
}

/* A refusal counts as a loss only if it leaves an endpoint with no sample of this kind. */
static bool is_within_rate(struct sample_cache *cache, const struct call *call, bool first)
{
    unsigned *taken = &cache->taken[kind_of(call)][first];

    if (call->end_ns / SECOND_NS > cache->second || call->end_ns / SECOND_NS + 1 < cache->second) {
        cache->second = call->end_ns / SECOND_NS;
        memset(cache->taken, 0, sizeof cache->taken);
    }
    if (*taken < SAMPLE_CACHE_PER_SECOND) {
        ++*taken;
        return true;
    }
    if (first)
        counters_hit_limit(cache->options.counters, LIMIT_TOP_SAMPLE_RATE, 1);
    return false;
}

bool sample_cache_want(struct sample_cache *cache, const char *edge_id, const struct call *call)
{
    uint64_t hash = 0;
    const struct bucket *bucket = find_bucket(cache, edge_id, call, &hash);
    const struct thinning *thinning = &THINNING[kind_of(call)];

    if (cache->options.thinned && bucket && bucket->count >= thinning->depth &&
        time_between(bucket->samples[bucket->count - 1]->end_ns, call->end_ns) < thinning->interval_ns)
        return false;
    return !cache->options.rate_limited || is_within_rate(cache, call, !bucket);
}

static struct shared_sample *copy_sample(const struct call *call, const struct sample *sample)
{
    struct slice endpoint = endpoint_of(call);
    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);

    if (!stream)
        return NULL;
    sample_text_write_page(stream, sample);
    struct shared_sample *copy = fclose(stream) == 0 ? calloc(1, sizeof *copy + endpoint.length + length) : NULL;
    if (copy) {
        char *bytes = (char *)(copy + 1);
        atomic_init(&copy->references, 1);
        snprintf(copy->edge_id, sizeof copy->edge_id, "%s", sample->site->edge_id);
        copy->endpoint = (struct slice){memcpy(bytes, endpoint.data, endpoint.length), endpoint.length};
        copy->text = (struct slice){memcpy(bytes + endpoint.length, text, length), length};
        copy->kind = kind_of(call);
        copy->answered = call->answered;
        copy->abandoned = call->abandoned;
        copy->refused_login = call->refused_login;
        copy->end_ns = call->end_ns;
    }
    free(text);
    return copy;
}

/* Evicts from the larger partition. */
static void keep_within_caps(struct sample_cache *cache)
{
    struct partition *failing = &cache->failing;
    struct partition *others = &cache->others;

    while (failing->count + others->count > 1) {
        if (failing->count + others->count > SAMPLE_CACHE_MAX_SAMPLES)
            drop_from_partition(cache, failing->count > others->count ? failing : others);
        else if (failing->bytes + others->bytes > SAMPLE_CACHE_MAX_BYTES)
            drop_from_partition(cache, failing->bytes > others->bytes ? failing : others);
        else
            return;
        counters_hit_limit(cache->options.counters, LIMIT_TOP_SAMPLES, 1);
    }
}

void sample_cache_add(struct sample_cache *cache, const struct call *call, const struct sample *sample)
{
    uint64_t hash = 0;
    struct bucket *bucket = find_bucket(cache, sample->site->edge_id, call, &hash);
    struct shared_sample *copy = copy_sample(call, sample);

    if (copy && !bucket && (bucket = calloc(1, sizeof *bucket))) {
        list_init(&bucket->age);
        table_insert(&cache->table, &bucket->link, hash);
    }
    if (!copy || !bucket) {
        free(copy);
        counters_hit_limit(cache->options.counters, LIMIT_TOP_SAMPLES, 1);
        return;
    }
    if (bucket->count == (cache->options.thinned ? THINNING[copy->kind].depth : SAMPLE_CACHE_DEPTH))
        drop_oldest(cache, bucket);
    struct partition *partition = partition_of(cache, copy->kind);
    copy->serial = ++cache->serial;
    bucket->samples[bucket->count++] = copy;
    partition->count++;
    partition->bytes += copy->text.length;
    list_move_to_end(&partition->buckets, &bucket->age);
    keep_within_caps(cache);
}

struct view_data *sample_cache_share(const struct sample_cache *cache)
{
    size_t count = cache->failing.count + cache->others.count;
    struct view_data *data = calloc(1, sizeof *data + count * sizeof(struct shared_sample *));

    for (struct table_link *link = NULL; data && (link = table_next(&cache->table, link));) {
        struct bucket *bucket = CONTAINER_OF(link, struct bucket, link);
        for (size_t index = 0; index < bucket->count; index++) {
            atomic_fetch_add(&bucket->samples[index]->references, 1);
            data->samples[data->sample_count++] = bucket->samples[index];
        }
    }
    return data;
}
