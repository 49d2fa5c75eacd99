#include "tui/shelves.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/list.h"
#include "base/table.h"
#include "graph/model.h"
#include "output/sample/text.h"
#include "talkmap/time.h"

#define KINDS (SAMPLE_ORDINARY + 1)

struct pace {
    size_t depth;
    uint64_t interval_ns; /* between samples, once the shelf is full */
};

static const struct pace PACES[KINDS] = {
    [SAMPLE_FAILING] = {SHELVES_DEPTH, 250 * MILLISECOND_NS},
    [SAMPLE_REFUSED] = {4, SECOND_NS},
    [SAMPLE_ORDINARY] = {3, 2 * SECOND_NS},
};

/* Never empty. Its samples say what it is for. */
struct shelf {
    struct table_link link;
    struct list age;
    size_t count;
    struct shared_sample *samples[SHELVES_DEPTH]; /* oldest first */
};

/* The shelves of failing calls, or all the others. */
struct aisle {
    struct list shelves; /* the one that has gone longest without a sample first */
    size_t count;
    size_t bytes;
};

struct shelves {
    struct shelves_options options;
    struct table table;
    struct aisle failing;
    struct aisle others;
    uint64_t serial;
    uint64_t second;
    unsigned taken[KINDS][2]; /* in that second */
};

struct shelves *shelves_create(const struct shelves_options *options)
{
    struct shelves *shelves = calloc(1, sizeof *shelves);

    if (!shelves || !table_init(&shelves->table)) {
        free(shelves);
        return NULL;
    }
    shelves->options = *options;
    list_init(&shelves->failing.shelves);
    list_init(&shelves->others.shelves);
    return shelves;
}

static struct aisle *aisle_of(struct shelves *shelves, enum sample_kind kind)
{
    return kind == SAMPLE_FAILING ? &shelves->failing : &shelves->others;
}

static void drop_oldest(struct shelves *shelves, struct shelf *shelf)
{
    struct shared_sample *sample = shelf->samples[0];
    struct aisle *aisle = aisle_of(shelves, sample->kind);

    aisle->count--;
    aisle->bytes -= sample->text.length;
    shared_sample_release(sample);
    memmove(shelf->samples, shelf->samples + 1, --shelf->count * sizeof(struct shared_sample *));
}

static void drop_from_aisle(struct shelves *shelves, struct aisle *aisle)
{
    struct shelf *shelf = CONTAINER_OF(aisle->shelves.next, struct shelf, age);

    drop_oldest(shelves, shelf);
    if (shelf->count)
        return;
    list_remove(&shelf->age);
    table_remove(&shelves->table, &shelf->link);
    free(shelf);
}

void shelves_destroy(struct shelves *shelves)
{
    if (!shelves)
        return;
    while (shelves->table.count)
        drop_from_aisle(shelves, shelves->failing.count ? &shelves->failing : &shelves->others);
    table_destroy(&shelves->table);
    free(shelves);
}

static enum sample_kind kind_of(const struct call *call)
{
    if (call->error || !call->answered)
        return SAMPLE_FAILING;
    return call->http_status >= 400 ? SAMPLE_REFUSED : SAMPLE_ORDINARY;
}

static struct slice endpoint_of(const struct call *call)
{
    return call->endpoint.length ? slice_head(call->endpoint, GRAPH_MAX_ENDPOINT_NAME) : SLICE(SNAPSHOT_OTHER);
}

static struct shelf *find_shelf(const struct shelves *shelves, const char *edge_id, const struct call *call,
                                uint64_t *hash)
{
    struct slice endpoint = endpoint_of(call);
    enum sample_kind kind = kind_of(call);

    *hash =
        hash_bytes(hash_bytes(shelves->table.seed + kind, edge_id, strlen(edge_id)), endpoint.data, endpoint.length);
    for (struct table_link *link = table_find(&shelves->table, *hash); link; link = table_find_next(link)) {
        struct shelf *shelf = CONTAINER_OF(link, struct shelf, link);
        const struct shared_sample *first = shelf->samples[0];
        if (first->kind == kind && !strcmp(first->edge_id, edge_id) && slice_equals(first->endpoint, endpoint))
            return shelf;
    }
    return NULL;
}

/* Only a shelf that gets no sample at all counts as a loss. */
static bool take_ration(struct shelves *shelves, const struct call *call, bool first)
{
    unsigned *taken = &shelves->taken[kind_of(call)][first];

    if (call->end_ns / SECOND_NS > shelves->second || call->end_ns / SECOND_NS + 1 < shelves->second) {
        shelves->second = call->end_ns / SECOND_NS;
        memset(shelves->taken, 0, sizeof shelves->taken);
    }
    if (*taken < SHELVES_PER_SECOND) {
        ++*taken;
        return true;
    }
    if (first)
        counters_hit_limit(shelves->options.counters, LIMIT_TOP_SAMPLE_RATE, 1);
    return false;
}

bool shelves_want(struct shelves *shelves, const char *edge_id, const struct call *call)
{
    uint64_t hash = 0;
    const struct shelf *shelf = find_shelf(shelves, edge_id, call, &hash);
    const struct pace *pace = &PACES[kind_of(call)];

    if (shelves->options.paced && shelf && shelf->count >= pace->depth &&
        time_between(shelf->samples[shelf->count - 1]->end_ns, call->end_ns) < pace->interval_ns)
        return false;
    return !shelves->options.rationed || take_ration(shelves, call, !shelf);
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
        atomic_init(&copy->holders, 1);
        snprintf(copy->edge_id, sizeof copy->edge_id, "%s", sample->site->edge_id);
        copy->endpoint = (struct slice){memcpy(bytes, endpoint.data, endpoint.length), endpoint.length};
        copy->text = (struct slice){memcpy(bytes + endpoint.length, text, length), length};
        copy->kind = kind_of(call);
        copy->answered = call->answered;
        copy->end_ns = call->end_ns;
    }
    free(text);
    return copy;
}

/* Takes from the aisle that has more than its half. */
static void keep_within_caps(struct shelves *shelves)
{
    struct aisle *failing = &shelves->failing;
    struct aisle *others = &shelves->others;

    while (failing->count + others->count > 1) {
        if (failing->count + others->count > SHELVES_MAX_SAMPLES)
            drop_from_aisle(shelves, failing->count > others->count ? failing : others);
        else if (failing->bytes + others->bytes > SHELVES_MAX_BYTES)
            drop_from_aisle(shelves, failing->bytes > others->bytes ? failing : others);
        else
            return;
        counters_hit_limit(shelves->options.counters, LIMIT_TOP_SAMPLES, 1);
    }
}

void shelves_add(struct shelves *shelves, const struct call *call, const struct sample *sample)
{
    uint64_t hash = 0;
    struct shelf *shelf = find_shelf(shelves, sample->site->edge_id, call, &hash);
    struct shared_sample *copy = copy_sample(call, sample);

    if (copy && !shelf && (shelf = calloc(1, sizeof *shelf))) {
        list_init(&shelf->age);
        table_insert(&shelves->table, &shelf->link, hash);
    }
    if (!copy || !shelf) {
        free(copy);
        counters_hit_limit(shelves->options.counters, LIMIT_TOP_SAMPLES, 1);
        return;
    }
    if (shelf->count == (shelves->options.paced ? PACES[copy->kind].depth : SHELVES_DEPTH))
        drop_oldest(shelves, shelf);
    struct aisle *aisle = aisle_of(shelves, copy->kind);
    copy->serial = ++shelves->serial;
    shelf->samples[shelf->count++] = copy;
    aisle->count++;
    aisle->bytes += copy->text.length;
    list_move_to_end(&aisle->shelves, &shelf->age);
    keep_within_caps(shelves);
}

struct reading *shelves_share(const struct shelves *shelves)
{
    size_t count = shelves->failing.count + shelves->others.count;
    struct reading *reading = calloc(1, sizeof *reading + count * sizeof(struct shared_sample *));

    for (struct table_link *link = NULL; reading && (link = table_next(&shelves->table, link));) {
        struct shelf *shelf = CONTAINER_OF(link, struct shelf, link);
        for (size_t index = 0; index < shelf->count; index++) {
            atomic_fetch_add(&shelf->samples[index]->holders, 1);
            reading->samples[reading->sample_count++] = shelf->samples[index];
        }
    }
    return reading;
}
