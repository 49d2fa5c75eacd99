#include "graph/lineage.h"

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "graph/model.h"

/* Tells a key from a serial. */
#define KEY_BIT (UINT64_C(1) << 63)
#define REPLACEMENT_CHARACTER 0xfffd

/* A byte that is not UTF-8 counts as the character that JSON shows for it, so that a client can name any endpoint. */
uint64_t lineage_key(const char *edge_id, bool statement, struct slice name)
{
    uint64_t key = hash_bytes(statement, edge_id, strlen(edge_id));

    while (name.length) {
        uint32_t code;
        size_t length = text_decode_utf8(name, &code);
        key = hash_word(key, length ? code : REPLACEMENT_CHARACTER);
        name = slice_skip(name, length ? length : 1);
    }
    return key | KEY_BIT;
}

uint64_t lineage_find(const struct lineage *lineage, uint64_t mark)
{
    while (!(mark & KEY_BIT))
        mark = lineage->fates[mark];
    return mark;
}

void lineage_release(struct lineage *lineage)
{
    free(lineage->fates);
}

/* A list's `other` has none until it is needed here. */
static uint64_t serial_of(struct graph *graph, struct endpoint *endpoint)
{
    if (!endpoint->serial)
        endpoint->serial = ++graph->endpoint_serial;
    return endpoint->serial;
}

static void note_fate(struct graph *graph, struct endpoint *endpoint, uint64_t fate)
{
    struct lineage *lineage = graph->lineage;
    uint64_t serial = serial_of(graph, endpoint);

    if (array_reserve(&lineage->fates, &lineage->capacity, serial + 1, sizeof *lineage->fates))
        lineage->fates[serial] = fate;
    else
        lineage->failed = true;
}

void lineage_note_added(struct graph *graph, struct endpoint *holder)
{
    if (graph->lineage)
        *graph->lineage->marks++ = serial_of(graph, holder);
}

void lineage_note_folded(struct graph *graph, struct endpoint *endpoint, struct endpoint *heir)
{
    if (graph->lineage)
        note_fate(graph, endpoint, serial_of(graph, heir));
}

static void settle_list(struct graph *graph, const struct edge *edge, struct endpoint_list *list)
{
    bool statement = list == &edge->figures.statements;

    endpoints_tidy(graph, list);
    for (struct endpoint *endpoint = list->first; endpoint; endpoint = endpoint->next)
        note_fate(graph, endpoint, lineage_key(edge->id, statement, endpoint->name));
    if (list->other.serial)
        note_fate(graph, &list->other, lineage_key(edge->id, statement, SLICE(SNAPSHOT_OTHER)));
}

void lineage_settle(struct graph *graph)
{
    for (struct table_link *link = table_next(&graph->edges, NULL); link; link = table_next(&graph->edges, link)) {
        struct edge *edge = CONTAINER_OF(link, struct edge, link);
        settle_list(graph, edge, &edge->figures.endpoints);
        settle_list(graph, edge, &edge->figures.statements);
    }
}
