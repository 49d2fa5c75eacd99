/* Chooses each call's parent among the requests that its caller was serving as it began. */
#include "base/hash.h"
#include "graph/graph.h"
#include "talkmap/snapshot.h"
#include "trace/model.h"

/* Of the calls that wait with one key. More than this share an id that tells nothing. */
#define MAX_NAMESAKES (2 * TRACE_MAX_SPANS)
#define MAX_SAME_REQUESTS 64

enum score {
    SCORE_NONE,
    SCORE_INFERRED,
    SCORE_HEADER,
    SCORE_HEADER_AND_VISIT,
    SCORE_FINAL, /* no other request could do better */
};

static uint64_t hash_key(const struct linker *linker, uint64_t party, uint64_t key)
{
    return hash_word(hash_word(linker->waiting_by_key.seed, party), key);
}

static uint64_t waiting_key(const struct span *span)
{
    return span->keys.id ? span->keys.id : span->keys.request;
}

void span_wait(struct linker *linker, struct span *span)
{
    span->waits = true;
    span->due_ns = linker->now_ns + linker->options.request_timeout_ns + PATIENCE_NS;
    list_move_to_end(&linker->waiting, &span->place);
    if (span->cause.visit)
        list_move_to_end(&span->cause.visit->callers, &span->by_visit);
    if (waiting_key(span))
        table_insert(&linker->waiting_by_key, &span->by_key, hash_key(linker, span->caller, waiting_key(span)));
}

bool call_may_find_parent(const struct linker *linker, const struct visit *visit, const struct call_keys *keys,
                          uint64_t caller, uint64_t start_ns)
{
    if (visit && visit->line && visit->line->callee)
        return true;
    return (keys->id || keys->request || (visit && visit->unclaimed)) && callee_is_busy_since(linker, caller, start_ns);
}

static void count_call(struct linker *linker, const struct span *parent, struct span *child)
{
    const struct call *request = &parent->call;
    uint64_t start_ns = MAX(request->start_ns, child->call.start_ns);
    struct call_out out = {child->site.edge_id, child->call.endpoint, 1,
                           time_between(start_ns, MIN(request->end_ns, child->call.end_ns))};

    if (parent->edge && request->answered && !child->counted)
        graph_add_call_out(linker->options.graph, parent->edge, request->endpoint, &out);
    child->counted = true;
}

/* False if the tree has no room for it. */
static bool attach(struct linker *linker, struct span *parent, struct span *child)
{
    struct span *root = span_root(parent);
    struct list *after = parent->children.previous;

    count_call(linker, parent, child);
    if (root->tree_size + child->tree_size > TRACE_MAX_SPANS) {
        counters_hit_limit(linker->options.counters, LIMIT_TRACE_SPANS, child->tree_size);
        root->truncated = child->truncated = true;
        return false;
    }
    root->tree_size += child->tree_size;
    root->truncated |= child->truncated;
    while (after != &parent->children && SPAN_OF(after, place)->call.start_ns > child->call.start_ns)
        after = after->previous;
    list_move_to_end(after->next, &child->place);
    child->parent = parent;
    return true;
}

void span_settle(struct linker *linker, struct span *span)
{
    struct span *parent = span->parent;

    if (waiting_key(span))
        table_remove(&linker->waiting_by_key, &span->by_key);
    list_remove(&span->by_visit);
    list_remove(&span->place);
    visit_replace(linker, &span->cause.visit, NULL);
    span->waits = false;
    span->parent = NULL;
    if (parent) {
        parent->claims--;
        span->certain &= span->score == SCORE_FINAL || span->namesakes == 1;
        if (span_root(parent) != span && attach(linker, parent, span))
            return;
    }
    span->link = LINK_NONE;
    span->certain = true;
    span->due_ns = linker->now_ns;
    list_move_to_end(&linker->roots, &span->place);
}

/* Where only packets are seen, a call must also end within the request, and go to another place. */
static bool may_have_caused(const struct linker *linker, const struct span *request, const struct span *call,
                            enum trace_link link)
{
    if (request == call || call->call.start_ns + SKEW_NS < request->call.start_ns ||
        call->call.start_ns > request->call.end_ns)
        return false;
    if (link == LINK_HEADER || link == LINK_THREAD || link == LINK_GOROUTINE)
        return true;
    if (request->keys.trace && call->keys.trace && request->keys.trace != call->keys.trace)
        return false;
    if (linker->sees_activity && link != LINK_SAME_REQUEST)
        return true;
    bool is_elsewhere = strcmp(call->site.target_name, request->site.target_name) != 0 ||
                        memcmp(&call->server, &request->server, sizeof call->server) != 0;
    return is_elsewhere && call->call.start_ns >= request->call.start_ns &&
           (call->call.end_ns <= request->call.end_ns || call_has_failed(&call->call));
}

/* Of two with one score the earlier stays, since the request that ends first after a call has most likely waited for
 * it. */
static void offer(struct linker *linker, struct span *request, struct span *call, enum trace_link link,
                  enum score score, bool certain)
{
    if (score <= call->score)
        return;
    if (call->parent)
        call->parent->claims--;
    request->claims++;
    call->parent = request;
    call->link = link;
    call->score = (uint8_t)score;
    call->certain = certain;
    call->due_ns = linker->now_ns + PATIENCE_NS;
    /* It belongs in the same step of the history as its request, and settling may take a while yet. */
    if (score >= SCORE_HEADER)
        count_call(linker, request, call);
    if (score == SCORE_FINAL)
        span_settle(linker, call);
}

/* For a call whose thread was working for the request. */
static void offer_by_visit(struct linker *linker, struct span *request, struct span *call)
{
    const struct cause *cause = &call->cause;
    bool has_id = call->keys.id && call->keys.id == request->keys.id;
    bool is_same = call->keys.request && call->keys.request == request->keys.request;
    bool is_proof = cause->proof && request->own_thread && !cause->visit->handed_on;
    enum trace_link link = has_id ? LINK_HEADER : cause->link;

    if (!may_have_caused(linker, request, call, link))
        return;
    /* Concurrent requests may share an id, which then proves nothing; `span_settle` counts them. */
    if (has_id && !is_proof)
        offer(linker, request, call, link, SCORE_HEADER_AND_VISIT, true);
    else if (is_proof || (!request->proxied && (is_same || !call->keys.id)))
        offer(linker, request, call, link, SCORE_FINAL, is_proof);
    else
        offer(linker, request, call, link, SCORE_INFERRED, false);
}

static void adopt_by_id(struct linker *linker, struct span *request)
{
    uint64_t hash = hash_key(linker, request->callee, request->keys.id);
    size_t count = 0;

    table_for_each_match (struct span, call, by_key, &linker->waiting_by_key, hash) {
        if (++count > MAX_NAMESAKES)
            return;
        if (call->caller != request->callee || call->keys.id != request->keys.id ||
            !may_have_caused(linker, request, call, LINK_HEADER))
            continue;
        call->namesakes++;
        offer(linker, request, call, LINK_HEADER, SCORE_HEADER, true);
    }
}

/* A proxy that reads several sockets before it acts on any still passes each request on as it came. */
static struct span *find_same_request(const struct linker *linker, const struct span *request)
{
    uint64_t hash = hash_key(linker, request->callee, request->keys.request);
    struct span *best = NULL;
    size_t count = 0;

    table_for_each_match (struct span, call, by_key, &linker->waiting_by_key, hash) {
        if (++count > MAX_SAME_REQUESTS)
            break;
        if (call->caller != request->callee || call->keys.request != request->keys.request || call->cause.proof ||
            !may_have_caused(linker, request, call, LINK_SAME_REQUEST))
            continue;
        if (call->cause.visit && call->cause.visit->span == request)
            return call;
        if (!best || call->call.end_ns < best->call.end_ns)
            best = call;
    }
    return best;
}

static void take_visits(struct linker *linker, struct span *request, struct line *line)
{
    request->own_thread = !line->multiplexed;
    list_for_each (link, &line->visits) {
        struct visit *visit = CONTAINER_OF(link, struct visit, by_line);
        if (!visit_has_read(visit, &request->call, request->site.tls))
            continue;
        request->tid = visit->tid;
        request->truncated |= visit->lost_calls;
        request->connect_failed |= visit->connect_failed;
        request->own_thread = !line->multiplexed && !visit->shared;
        request->keeps_thread = !visit->by_goroutine && (visit->blocks || !visit->polled);
        visit_end(linker, visit, request);
    }
}

void span_adopt_calls(struct linker *linker, struct span *request, struct line *line)
{
    if (line)
        take_visits(linker, request, line);
    struct span *same = request->keys.request && !request->keys.id ? find_same_request(linker, request) : NULL;
    if (same) {
        request->proxied = true;
        bool agrees = same->cause.visit && same->cause.visit->span == request;
        offer(linker, request, same, agrees ? same->cause.link : LINK_SAME_REQUEST, SCORE_FINAL, false);
    }
    /* Settling a call may free its visit, which leaves the list. */
    list_for_each (link, &request->visits) {
        struct visit *visit = visit_hold(CONTAINER_OF(link, struct visit, by_line));
        list_for_each (caller, &visit->callers)
            offer_by_visit(linker, request, SPAN_OF(caller, by_visit));
        visit_replace(linker, &visit, NULL);
    }
    if (request->keys.id)
        adopt_by_id(linker, request);
}

void span_adopt_late(struct linker *linker, struct span *request, struct span *call)
{
    call->namesakes = 1;
    offer_by_visit(linker, request, call);
}
