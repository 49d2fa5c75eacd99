/* Adds snapshots up by pairs of services, within caps. */
#include "output/metrics/metrics.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/histogram.h"
#include "base/list.h"
#include "base/macros.h"
#include "base/table.h"
#include "output/grpc_names.h"
#include "output/metrics/status_classes.h"
#include "output/metrics/totals.h"
#include "output/topology/topology.h"
#include "proto/protocols.h"

/* Stands for the unowned end of a Unix socket, whose own name is a path. */
#define UNIX_SOCKET_NAME "unix"

const uint64_t METRICS_BOUNDS_NS[METRICS_BOUNDS] = {
    25 * MICROSECOND_NS,   50 * MICROSECOND_NS,   100 * MICROSECOND_NS, 250 * MICROSECOND_NS, 500 * MICROSECOND_NS,
    1 * MILLISECOND_NS,    2500 * MICROSECOND_NS, 5 * MILLISECOND_NS,   10 * MILLISECOND_NS,  25 * MILLISECOND_NS,
    50 * MILLISECOND_NS,   100 * MILLISECOND_NS,  250 * MILLISECOND_NS, 500 * MILLISECOND_NS, 1 * SECOND_NS,
    2500 * MILLISECOND_NS, 5 * SECOND_NS,         10 * SECOND_NS,       30 * SECOND_NS,       60 * SECOND_NS,
};

/* Each class has a cap of its own, so that many outside clients cannot crowd out a pair of local services. */
enum pair_class {
    PAIR_CLASS_LOCAL,
    PAIR_CLASS_OUTBOUND,
    PAIR_CLASS_INBOUND,
    PAIR_CLASS_FOLDED,
    PAIR_CLASS_LAST_RESORT,
    PAIR_CLASSES,
};

static const size_t CLASS_CAPS[PAIR_CLASSES] = {METRICS_MAX_LOCAL_PAIRS, METRICS_MAX_OUTBOUND_PAIRS,
                                                METRICS_MAX_INBOUND_PAIRS, METRICS_MAX_FOLDED_PAIRS, SEEN_AT_KINDS};

/* The hash table and recency links of the pair at the same index. */
struct place {
    struct table_link link;
    struct list recency;
    enum pair_class category;
    uint64_t active_ns;
};

struct metrics {
    pthread_mutex_t lock;
    uint64_t now_ns;
    bool may_evict;
    struct table index;
    struct list recency[PAIR_CLASSES]; /* the longest idle first */
    size_t counts[PAIR_CLASSES];
    struct place places[METRICS_MAX_PAIRS];
    struct metrics_totals totals;
};

struct pair_key {
    struct pair_end client;
    struct pair_end server;
    enum seen_at seen_at;
};

struct metrics *metrics_create(void)
{
    struct metrics *metrics = calloc(1, sizeof *metrics);

    if (!metrics || !table_init(&metrics->index)) {
        free(metrics);
        return NULL;
    }
    pthread_mutex_init(&metrics->lock, NULL);
    for (size_t index = 0; index < PAIR_CLASSES; index++)
        list_init(&metrics->recency[index]);
    return metrics;
}

void metrics_destroy(struct metrics *metrics)
{
    if (!metrics)
        return;
    pthread_mutex_destroy(&metrics->lock);
    table_destroy(&metrics->index);
    free(metrics);
}

static struct pair_totals *pair_at(struct metrics *metrics, const struct place *place)
{
    return &metrics->totals.pairs[place - metrics->places];
}

static void name_end(struct pair_end *end, const char *name, const char *service)
{
    prometheus_set_label(&end->name, name);
    prometheus_set_label(&end->service, service);
}

static uint64_t hash_end(uint64_t hash, const struct pair_end *end)
{
    hash = hash_bytes(hash, end->name.text, strlen(end->name.text));
    return hash_bytes(hash, end->service.text, strlen(end->service.text));
}

static bool ends_equal(const struct pair_end *one, const struct pair_end *other)
{
    return !strcmp(one->name.text, other->name.text) && !strcmp(one->service.text, other->service.text);
}

static struct place *find_place(struct metrics *metrics, const struct pair_key *key, uint64_t hash)
{
    table_for_each_match (struct place, place, link, &metrics->index, hash) {
        const struct pair_totals *pair = pair_at(metrics, place);
        if (pair->seen_at == key->seen_at && ends_equal(&pair->client, &key->client) &&
            ends_equal(&pair->server, &key->server))
            return place;
    }
    return NULL;
}

/* An evicted pair's series just end. Adding its totals to `other` would show as a burst of calls. */
static struct place *free_place(struct metrics *metrics, enum pair_class category)
{
    if (metrics->counts[category] < CLASS_CAPS[category]) {
        struct place *place = &metrics->places[metrics->totals.pair_count++];
        metrics->counts[category]++;
        place->category = category;
        list_init(&place->recency);
        return place;
    }
    struct place *idlest = CONTAINER_OF(metrics->recency[category].next, struct place, recency);
    if (!metrics->may_evict || time_between(idlest->active_ns, metrics->now_ns) < METRICS_IDLE_NS)
        return NULL;
    table_remove(&metrics->index, &idlest->link);
    return idlest;
}

static bool is_other(const struct pair_end *end)
{
    return !strcmp(end->name.text, SNAPSHOT_OTHER);
}

/* NULL if the pair is new and its class is full. */
static struct pair_totals *take_pair(struct metrics *metrics, const struct pair_key *key, enum pair_class category)
{
    uint64_t hash = hash_end(hash_end(metrics->index.seed + key->seen_at, &key->client), &key->server);
    struct place *place = find_place(metrics, key, hash);

    if (!place) {
        if (is_other(&key->client) || is_other(&key->server))
            category = is_other(&key->client) && is_other(&key->server) ? PAIR_CLASS_LAST_RESORT : PAIR_CLASS_FOLDED;
        place = free_place(metrics, category);
        if (!place)
            return NULL;
        *pair_at(metrics, place) =
            (struct pair_totals){.client = key->client, .server = key->server, .seen_at = key->seen_at};
        table_insert(&metrics->index, &place->link, hash);
    }
    place->active_ns = metrics->now_ns;
    list_move_to_end(&metrics->recency[place->category], &place->recency);
    return pair_at(metrics, place);
}

/* With no known process at either end, as in a file, no other talkmap is known to count the call. */
static enum seen_at seen_at_of(const struct snapshot_edge *edge)
{
    if (edge->source->kind == edge->target->kind)
        return SEEN_AT_BOTH;
    return edge->source->kind == NODE_PROCESS ? SEEN_AT_CLIENT : SEEN_AT_SERVER;
}

static enum pair_class class_of(const struct snapshot_edge *edge)
{
    if (edge->source->kind == NODE_ADDRESS)
        return PAIR_CLASS_INBOUND;
    return edge->target->kind == NODE_ADDRESS ? PAIR_CLASS_OUTBOUND : PAIR_CLASS_LOCAL;
}

static void name_server(struct pair_end *end, const struct snapshot_edge *edge)
{
    bool named_by_path = edge->transport == TRANSPORT_UNIX && edge->target->kind == NODE_ADDRESS &&
                         strcmp(edge->target->id, SNAPSHOT_OTHER) != 0;
    const char *name = named_by_path ? UNIX_SOCKET_NAME : edge->target->name;

    name_end(end, name, strcmp(edge->target->service, edge->target->name) ? edge->target->service : name);
}

/* Past a cap the caller becomes `other`, or the callee if it is only an address; failing that, both do. */
static struct pair_totals *pair_of(struct metrics *metrics, const struct snapshot_edge *edge)
{
    struct pair_key key = {.seen_at = seen_at_of(edge)};
    enum pair_class category = class_of(edge);

    name_end(&key.client, edge->source->name, edge->source->service);
    name_server(&key.server, edge);
    struct pair_totals *pair = take_pair(metrics, &key, category);
    if (pair)
        return pair;
    counters_hit_limit(&metrics->totals.counters, LIMIT_METRIC_PAIRS, 1);
    name_end(category == PAIR_CLASS_OUTBOUND ? &key.server : &key.client, SNAPSHOT_OTHER, SNAPSHOT_OTHER);
    pair = take_pair(metrics, &key, category);
    if (pair)
        return pair;
    name_end(category == PAIR_CLASS_OUTBOUND ? &key.client : &key.server, SNAPSHOT_OTHER, SNAPSHOT_OTHER);
    return take_pair(metrics, &key, category);
}

static size_t bucket_of(uint64_t duration_ns)
{
    size_t bucket = 0;

    while (bucket < METRICS_BOUNDS && duration_ns > METRICS_BOUNDS_NS[bucket])
        bucket++;
    return bucket;
}

static void add_latency(struct request_totals *totals, const struct latency *latency)
{
    uint64_t binned = 0;

    for (size_t index = 0; index < latency->bin_count; index++) {
        const struct latency_bin *bin = &latency->bins[index];
        uint64_t middle_ns = histogram_bucket_ns(bin->bucket);
        totals->buckets[bucket_of(MIN(MAX(middle_ns, latency->min_ns), latency->max_ns))] += bin->count;
        binned += bin->count;
    }
    /* For durations that the graph's histograms had no room for, only the sum is known. */
    if (binned < latency->count)
        totals->buckets[bucket_of((uint64_t)MIN(latency_mean_ns(latency), 0x1p63))] += latency->count - binned;
    totals->sum_ns += latency->sum_ns;
}

static enum connection_type type_of(const char *protocol)
{
    enum protocol_family family = protocol_family(protocol);

    return family == FAMILY_DATABASE    ? CONNECTION_DATABASE
           : family == FAMILY_MESSAGING ? CONNECTION_MESSAGING
                                        : CONNECTION_PLAIN;
}

/* No more than the errors that were not aborted: an aborted or abandoned call has failed whatever its code. */
static uint64_t caller_errors(const struct snapshot_edge *edge)
{
    uint64_t blamed = 0;

    for (size_t index = 0; index < edge->grpc_status_count; index++) {
        if (grpc_status_blames_caller(slice_of(edge->grpc_statuses[index].code)))
            blamed += edge->grpc_statuses[index].calls;
    }
    return MIN(blamed, edge->totals.errors - edge->totals.aborted);
}

static void add_edge(struct pair_totals *pair, const struct snapshot_edge *edge)
{
    const struct edge_totals *step = &edge->totals;
    struct request_totals *requests = &pair->types[type_of(edge->protocol)];

    pair->figures[PAIR_REQUEST_BYTES] += step->request_bytes;
    pair->figures[PAIR_RESPONSE_BYTES] += step->response_bytes;
    pair->figures[PAIR_CONNECTIONS] += step->connections;
    pair->figures[PAIR_OPEN_CONNECTIONS] += step->open_connections;
    pair->figures[PAIR_FAILED_CONNECTS] += step->failed_connects;
    pair->figures[PAIR_RETRANSMITS] += step->retransmits;
    pair->figures[PAIR_UNANSWERED] += step->unanswered;
    pair->figures[PAIR_ONE_WAY] += step->one_way;
    pair->figures[PAIR_ABORTED] += step->aborted;
    pair->figures[PAIR_ABANDONED] += step->abandoned;
    pair->figures[PAIR_REFUSED_LOGINS] += step->refused_logins;
    pair->figures[PAIR_WAITING] += step->waiting;
    pair->figures[PAIR_RESETS] += step->resets;
    pair->figures[PAIR_SLOW_CONNECTS] += step->slow_connects;
    pair->figures[PAIR_CALLER_ERRORS] += caller_errors(edge);
    status_classes_add(pair->calls, edge);
    pair->timed_connects += edge->connect_latency.count;
    pair->connect_sum_ns += edge->connect_latency.sum_ns;
    requests->requests += step->calls + step->unanswered + step->refused_logins;
    requests->failed += step->errors + step->unanswered + step->abandoned + step->refused_logins;
    add_latency(requests, &edge->latency);
}

static void add_counters(struct counters *totals, const struct counters *step)
{
    totals->lost_events += step->lost_events;
    totals->gaps += step->gaps;
    counters_add_limits(totals, step);
    for (size_t index = 0; index < step->unseen_count; index++)
        counters_note_unseen(totals, step->unseen[index]);
}

void metrics_add(struct metrics *metrics, const struct snapshot *step)
{
    struct metrics_totals *totals = &metrics->totals;

    pthread_mutex_lock(&metrics->lock);
    metrics->now_ns = step->end_ns;
    /* A file is read faster than it is scraped, so evicting its idle pairs would lose them unseen. */
    metrics->may_evict = strcmp(step->backend, "file") != 0;
    snprintf(totals->backend, sizeof totals->backend, "%s", step->backend);
    totals->watched_ns += step->watched_ns;
    add_counters(&totals->counters, &step->counters);
    for (size_t index = 0; index < totals->pair_count; index++)
        totals->pairs[index].figures[PAIR_OPEN_CONNECTIONS] = totals->pairs[index].figures[PAIR_WAITING] = 0;
    for (size_t index = 0; index < step->edge_count; index++)
        add_edge(pair_of(metrics, &step->edges[index]), &step->edges[index]);
    pthread_mutex_unlock(&metrics->lock);
}

bool metrics_write(struct metrics *metrics, FILE *stream)
{
    const struct metrics_totals *totals = &metrics->totals;
    struct metrics_totals *copy = malloc(sizeof *copy);

    if (!copy)
        return false;
    pthread_mutex_lock(&metrics->lock);
    memcpy(copy, totals, offsetof(struct metrics_totals, pairs) + totals->pair_count * sizeof *totals->pairs);
    pthread_mutex_unlock(&metrics->lock);
    metrics_write_totals(stream, copy);
    free(copy);
    return true;
}

bool topology_write_prometheus(FILE *stream, const struct snapshot *snapshot)
{
    struct metrics *metrics = metrics_create();

    if (!metrics)
        return false;
    metrics_add(metrics, snapshot);
    bool written = metrics_write(metrics, stream);
    metrics_destroy(metrics);
    return written;
}
