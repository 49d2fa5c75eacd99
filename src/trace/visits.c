/* The requests that a line's server has read, and the writes of its client. */
#include "trace/model.h"

#define MAX_VISITS 256 /* of one line, as of sends */
#define MAX_SENDS 256

static struct send *send_of(struct list *link)
{
    return CONTAINER_OF(link, struct send, by_line);
}

struct visit *visit_hold(struct visit *visit)
{
    if (visit)
        visit->references++;
    return visit;
}

void visit_replace(struct linker *linker, struct visit **held, struct visit *visit)
{
    struct visit *old = *held;

    *held = visit_hold(visit);
    if (!old || --old->references)
        return;
    list_remove(&old->by_line);
    pool_give(linker->state_pool, old, sizeof *old);
}

struct visit *visit_create(struct linker *linker, uint64_t reader, const struct activity *activity)
{
    struct visit *visit = pool_take(linker->state_pool, sizeof *visit);

    if (!visit)
        return NULL;
    *visit = (struct visit){.references = 1,
                            .tid = activity->tid,
                            .reader = reader,
                            .read_ns = activity->time_ns,
                            .by_goroutine = activity->goroutine,
                            .blocks = activity->blocks,
                            .polled = activity->polled};
    list_init(&visit->by_line);
    list_init(&visit->sends);
    list_init(&visit->callers);
    return visit;
}

void visit_join_line(struct visit *visit, struct line *line)
{
    /* Reads that no call follows, as of ciphertext, would pile up. */
    if (line->visit_count >= (line->has_calls ? MAX_VISITS : 1)) {
        counters_hit_limit(line->linker->options.counters, LIMIT_TRACE_REQUESTS, line->callee && !line->multiplexed);
        visit_end(line->linker, CONTAINER_OF(line->visits.next, struct visit, by_line), NULL);
    }
    visit_hold(visit)->line = line;
    visit->earlier_ns = line->read_ns;
    visit->unclaimed = false;
    line->read_ns = visit->read_ns;
    line->visit_count++;
    list_move_to_end(&line->visits, &visit->by_line);
}

/* Many requests share a multiplexed line, and each has only the first read after its start. A server's TLS library has
 * the plaintext just after that read. */
bool visit_has_read(const struct visit *visit, const struct call *request, bool tls)
{
    if (!visit->line->multiplexed)
        return visit->read_ns <= request->end_ns;
    if (visit->read_ns >= request->start_ns)
        return visit->earlier_ns < request->start_ns;
    return tls && request->start_ns - visit->read_ns < SKEW_NS / 4;
}

void visit_end(struct linker *linker, struct visit *visit, struct span *span)
{
    visit->line->visit_count--;
    visit->line = NULL;
    visit->over = true;
    visit->span = span;
    list_remove(&visit->by_line);
    if (span)
        list_move_to_end(&span->visits, &visit->by_line);
    visit_replace(linker, &visit, NULL);
}

static void send_destroy(struct send *send)
{
    struct linker *linker = send->line->linker;

    send->line->send_count--;
    list_remove(&send->by_line);
    list_remove(&send->by_visit);
    visit_replace(linker, &send->cause.visit, NULL);
    pool_give(linker->state_pool, send, sizeof *send);
}

void send_add(struct line *line, struct cause cause, uint64_t time_ns)
{
    struct send *latest = send_of(line->sends.previous);

    visit_replace(line->linker, &line->resume, cause.visit);
    if (line->send_count && !latest->answered_ns && latest->cause.visit == cause.visit && !line->multiplexed)
        return;
    while (line->send_count >= (line->has_calls ? MAX_SENDS : 1)) {
        counters_hit_limit(line->linker->options.counters, LIMIT_TRACE_REQUESTS, line->has_calls && !line->multiplexed);
        send_destroy(send_of(line->sends.next));
    }
    struct send *send = pool_take(line->linker->state_pool, sizeof *send);
    if (!send)
        return;
    *send = (struct send){.line = line, .cause = cause, .time_ns = time_ns};
    list_init(&send->by_line);
    list_init(&send->by_visit);
    list_move_to_end(&line->sends, &send->by_line);
    line->send_count++;
    if (visit_hold(cause.visit))
        list_move_to_end(&cause.visit->sends, &send->by_visit);
}

/* A call's start is its write's own time, except where the bytes are taken from a TLS library or by a reader. */
static struct send *find_send(struct line *line, const struct call *call)
{
    struct send *after = NULL;

    for (struct list *link = line->sends.previous; link != &line->sends; link = link->previous) {
        struct send *send = send_of(link);
        if (send->time_ns > call->start_ns) {
            after = send->time_ns <= call->end_ns ? send : NULL;
            continue;
        }
        if (send->time_ns == call->start_ns || !send->answered_ns || send->answered_ns > call->start_ns)
            return send;
        return after || !line->multiplexed ? after : send;
    }
    return after;
}

struct cause sends_take(struct line *line, const struct call *call)
{
    struct send *send = find_send(line, call);

    if (!send)
        return (struct cause){0};
    list_remove(&send->by_visit);
    while (!line->multiplexed && line->sends.next != &send->by_line)
        send_destroy(send_of(line->sends.next));
    if (call->one_way)
        send->answered_ns = MAX(call->end_ns, send->time_ns);
    struct cause cause = send->cause;
    /* One write may carry the requests of other threads. */
    cause.proof &= !line->multiplexed;
    return cause;
}

void sends_clear(struct line *line)
{
    while (line->send_count)
        send_destroy(send_of(line->sends.next));
    visit_replace(line->linker, &line->resume, NULL);
}
