/* The linker's memory and its timer, and the way of a call that has ended. */
#include <stdlib.h>

#include "graph/graph.h"
#include "sample/trace_id.h"
#include "trace/model.h"

#define STATE_MEMORY (8 * MIB)
#define SPAN_MEMORY (16 * MIB)
/* Beyond this the oldest traces are finished early. The rest is for the next call, with its messages. */
#define SPAN_ROOM (SPAN_MEMORY / 4 * 3)
#define TICK_NS (100 * MILLISECOND_NS)

struct linker *linker_create(const struct linker_options *options)
{
    struct linker *linker = calloc(1, sizeof *linker);

    if (!linker)
        return NULL;
    linker->options = *options;
    list_init(&linker->workers_by_age);
    list_init(&linker->waiting);
    list_init(&linker->roots);
    linker->state_pool = pool_create(STATE_MEMORY, options->counters, LIMIT_TRACE_MEMORY);
    linker->span_pool = pool_create(SPAN_MEMORY, options->counters, LIMIT_TRACE_MEMORY);
    if (linker->state_pool && linker->span_pool && table_init(&linker->workers) && table_init(&linker->callees) &&
        table_init(&linker->waiting_by_key))
        return linker;
    linker_destroy(linker);
    return NULL;
}

static void settle_all(struct linker *linker)
{
    while (!list_is_empty(&linker->waiting))
        span_settle(linker, SPAN_OF(linker->waiting.next, place));
}

void linker_destroy(struct linker *linker)
{
    if (!linker)
        return;
    settle_all(linker);
    list_for_each (link, &linker->roots)
        span_destroy_tree(linker, SPAN_OF(link, place));
    workers_expire(linker, UINT64_MAX);
    selection_destroy(linker, linker->selection);
    table_destroy(&linker->workers);
    table_destroy(&linker->callees);
    table_destroy(&linker->waiting_by_key);
    pool_destroy(linker->state_pool);
    pool_destroy(linker->span_pool);
    free(linker);
}

void linker_expect_activity(struct linker *linker)
{
    linker->sees_activity = true;
}

void linker_flush(struct linker *linker)
{
    settle_all(linker);
    list_for_each (link, &linker->roots)
        tree_finish(linker, SPAN_OF(link, place));
}

static bool may_find_parent(const struct linker *linker, const struct span *span)
{
    return call_may_find_parent(linker, span->cause.visit, &span->keys, span->caller, span->call.start_ns);
}

static void finish_what_is_due(struct linker *linker)
{
    list_for_each (link, &linker->waiting) {
        struct span *span = SPAN_OF(link, place);
        if (span->due_ns <= linker->now_ns || !may_find_parent(linker, span))
            span_settle(linker, span);
    }
    list_for_each (link, &linker->roots) {
        if (tree_is_complete(linker, SPAN_OF(link, place)))
            tree_finish(linker, SPAN_OF(link, place));
    }
}

void linker_advance(struct linker *linker, uint64_t now_ns)
{
    /* In joined files, time can step far back. */
    if (now_ns - linker->advanced_ns < TICK_NS)
        return;
    linker->now_ns = linker->advanced_ns = now_ns;
    finish_what_is_due(linker);
    workers_expire(linker, time_between(linker->options.request_timeout_ns + PATIENCE_NS, now_ns));
}

static bool has_claims(const struct span *root)
{
    for (const struct span *span = root; span; span = span_next(root, span)) {
        if (span->claims)
            return true;
    }
    return false;
}

/* It frees a quarter of the room, so that it is seldom needed. */
static void finish_oldest(struct linker *linker)
{
    const size_t goal = SPAN_ROOM / 4 * 3;

    for (size_t batch = 64; pool_used(linker->span_pool) > goal; batch *= 2) {
        list_for_each (link, &linker->roots) {
            struct span *root = SPAN_OF(link, place);
            if (pool_used(linker->span_pool) <= goal || has_claims(root))
                continue;
            counters_hit_limit(linker->options.counters, LIMIT_TRACE_MEMORY, 1);
            root->truncated = true;
            tree_finish(linker, root);
        }
        if (list_is_empty(&linker->waiting))
            return;
        for (size_t count = 0; count < batch && !list_is_empty(&linker->waiting); count++) {
            struct span *span = SPAN_OF(linker->waiting.next, place);
            if (span->cause.visit)
                span->cause.visit->lost_calls = true;
            span_settle(linker, span);
        }
    }
}

static void make_room(struct linker *linker)
{
    if (pool_used(linker->span_pool) <= SPAN_ROOM)
        return;
    finish_what_is_due(linker);
    finish_oldest(linker);
}

/* Whether a span for this request could gain a child. */
static bool may_have_calls(const struct linker *linker, const struct line *line)
{
    if (!list_is_empty(&linker->waiting))
        return true;
    list_for_each (link, &line->visits) {
        if (!list_is_empty(&CONTAINER_OF(link, struct visit, by_line)->sends))
            return true;
    }
    return false;
}

static void end_visits(struct line *line, const struct call *call, bool tls)
{
    list_for_each (link, &line->visits) {
        struct visit *visit = CONTAINER_OF(link, struct visit, by_line);
        if (visit_has_read(visit, call, tls))
            visit_end(line->linker, visit, NULL);
    }
}

static void place_span(struct linker *linker, struct span *span, struct line *line)
{
    struct span *request = span->cause.visit ? span->cause.visit->span : NULL;

    span_adopt_calls(linker, span, line);
    if (line)
        line_note_call(line, &span->call);
    span_wait(linker, span);
    if (request)
        span_adopt_late(linker, request, span);
    if (span->waits && !may_find_parent(linker, span))
        span_settle(linker, span);
    if (!span->waits && !span->parent && tree_is_complete(linker, span))
        tree_finish(linker, span);
}

void line_add_call(struct linker *linker, struct line *line, struct graph_edge *edge, const struct call_site *site,
                   const struct call *call)
{
    struct cause cause = line ? sends_take(line, call) : (struct cause){0};
    char storage[TRACE_ID_SIZE];
    struct slice trace_id;
    struct call_keys keys = call_keys_of(call, &trace_id, storage);
    struct span *span = NULL;

    linker->now_ns = MAX(linker->now_ns, call->end_ns);
    /* Most calls stand alone and are selected by nobody. */
    if (!call->one_way &&
        (linker->audience || cause.visit || call_has_failed(call) || (line && may_have_calls(linker, line)) ||
         call_may_find_parent(linker, NULL, &keys, party_key(&site->conversation->client), call->start_ns)))
        span = span_create(linker, edge, site, call, trace_id);
    if (span) {
        span->keys = keys;
        span->cause = cause;
        visit_hold(cause.visit);
        span->audience = linker->audience;
        span->selection = linker->selection;
        place_span(linker, span, line);
    } else {
        selection_destroy(linker, linker->selection);
        if (line && !call->one_way)
            end_visits(line, call, site->tls);
        if (line)
            line_note_call(line, call);
    }
    linker->audience = 0;
    linker->selection = NULL;
    make_room(linker);
}
