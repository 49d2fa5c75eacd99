/* Follows which request each thread and goroutine is working for. A call belongs to the request behind the last message
 * that its thread read; on a new socket, as of when the socket was made. */
#include "base/hash.h"
#include "trace/model.h"

#define MAX_WORKERS 16384

enum worker_kind {
    WORKER_THREAD,
    WORKER_GOROUTINE,
    WORKER_CONNECT, /* no worker, but kept alike: what a thread was doing as it made a socket */
};

struct worker {
    struct table_link link; /* the seeded 64-bit hash is the whole key */
    struct list by_age;
    uint64_t used_ns;
    struct visit *own;     /* the last request that it read itself */
    struct visit *current; /* the one behind the last message that it read */
    bool reads_requests;
};

static void worker_destroy(struct linker *linker, struct worker *worker)
{
    visit_replace(linker, &worker->own, NULL);
    visit_replace(linker, &worker->current, NULL);
    table_remove(&linker->workers, &worker->link);
    list_remove(&worker->by_age);
    pool_give(linker->state_pool, worker, sizeof *worker);
}

static struct worker *oldest_worker(const struct linker *linker)
{
    return CONTAINER_OF(linker->workers_by_age.next, struct worker, by_age);
}

void workers_expire(struct linker *linker, uint64_t before_ns)
{
    while (linker->workers.count && oldest_worker(linker)->used_ns < before_ns)
        worker_destroy(linker, oldest_worker(linker));
}

static uint64_t hash_of(const struct linker *linker, enum worker_kind kind, uint64_t key)
{
    return hash_word(linker->workers.seed + kind, key);
}

static struct worker *find_worker(const struct linker *linker, enum worker_kind kind, uint64_t key)
{
    return table_item(table_find(&linker->workers, hash_of(linker, kind, key)), offsetof(struct worker, link));
}

/* NULL at the cap on memory. */
static struct worker *take_worker(struct linker *linker, enum worker_kind kind, uint64_t key, uint64_t time_ns)
{
    struct worker *worker = find_worker(linker, kind, key);

    if (!worker && linker->workers.count == MAX_WORKERS) {
        counters_hit_limit(linker->options.counters, LIMIT_TRACE_THREADS,
                           visit_is_live(oldest_worker(linker)->current));
        worker_destroy(linker, oldest_worker(linker));
    }
    if (!worker && (worker = pool_take_zeroed(linker->state_pool, sizeof *worker))) {
        list_init(&worker->by_age);
        table_insert(&linker->workers, &worker->link, hash_of(linker, kind, key));
    }
    if (worker) {
        worker->used_ns = time_ns;
        list_move_to_end(&linker->workers_by_age, &worker->by_age);
    }
    return worker;
}

/* Who acts: `self` is the goroutine if there is one, and else the thread again. */
struct actor {
    struct worker *thread;
    struct worker *self;
    uint64_t key;
};

static bool find_actor(struct linker *linker, const struct activity *activity, struct actor *actor)
{
    actor->key = activity->goroutine ? activity->goroutine : activity->thread;
    actor->self = actor->thread = take_worker(linker, WORKER_THREAD, activity->thread, activity->time_ns);
    if (activity->goroutine)
        actor->self = take_worker(linker, WORKER_GOROUTINE, activity->goroutine, activity->time_ns);
    return actor->thread && actor->self;
}

static struct visit *latest_visit(const struct line *line)
{
    return line->visit_count ? CONTAINER_OF(line->visits.previous, struct visit, by_line) : NULL;
}

static void read_request(struct line *line, const struct actor *actor, const struct activity *activity)
{
    struct linker *linker = line->linker;
    struct visit *visit = latest_visit(line);
    struct visit *earlier = actor->self->own;

    line_follow_callee(line);
    /* Go's server may read a request's first byte in a goroutine that then ends, and whose place a stranger gets. */
    if (visit && visit->reader != actor->key && !visit->answered && !line->multiplexed)
        visit->handed_on = true;
    if (visit && visit->reader == actor->key && !visit->answered && !line->multiplexed)
        visit_hold(visit);
    else if ((visit = visit_create(linker, actor->key, activity)))
        visit_join_line(visit, line);
    if (visit && visit_is_live(earlier) && earlier != visit && !earlier->answered && earlier->line &&
        earlier->line->callee)
        earlier->shared = visit->shared = true;
    actor->self->reads_requests = true;
    visit_replace(linker, &actor->self->own, visit);
    visit_replace(linker, &actor->thread->current, visit);
    visit_replace(linker, &visit, NULL);
}

static void write_response(struct line *line, const struct actor *actor, const struct activity *activity)
{
    struct visit *visit = latest_visit(line);
    struct visit *own = actor->self->own;

    if (visit && visit->reader != actor->key && !visit->answered) {
        visit->shared = true;
        visit->tid = activity->tid;
    }
    if (own && own->unclaimed && !line->multiplexed) {
        own->tid = activity->tid;
        own->answered = true;
        visit_join_line(own, line);
    }
}

/* A thread that waits in a socket's own calls can't be running an event loop. */
static bool serves_nothing_else(const struct visit *own, const struct activity *activity)
{
    return !own->unclaimed && (own->by_goroutine || own->blocks || (activity->blocks && !own->polled));
}

/* `current` stands in for the thread's own. */
static struct cause find_cause(struct linker *linker, const struct actor *actor, const struct activity *activity,
                               struct visit *current)
{
    struct worker *self = actor->self;

    if (self->own && self->own->handed_on)
        visit_replace(linker, &self->own, NULL);
    if (!linker->sees_activity)
        return (struct cause){visit_is_live(current) ? current : NULL, LINK_TIMING, false};
    if (visit_is_live(self->own) && serves_nothing_else(self->own, activity))
        return (struct cause){self->own, activity->goroutine ? LINK_GOROUTINE : LINK_THREAD, true};
    if (!self->reads_requests && !activity->goroutine && !activity->polled) {
        if (!visit_is_live(self->own) || !self->own->unclaimed) {
            visit_replace(linker, &self->own, NULL);
            if ((self->own = visit_create(linker, actor->key, activity)))
                self->own->unclaimed = true;
        }
        return (struct cause){self->own, LINK_THREAD, false};
    }
    bool is_alone = visit_is_live(self->own) && !self->own->shared && !self->own->polled && !activity->polled;
    if (is_alone && (!visit_is_live(current) || current == self->own))
        return (struct cause){self->own, LINK_THREAD, false};
    return (struct cause){visit_is_live(current) ? current : NULL, LINK_EVENT_LOOP, false};
}

static void write_request(struct line *line, const struct actor *actor, const struct activity *activity)
{
    struct linker *linker = line->linker;
    struct worker *connect = activity->connect ? find_worker(linker, WORKER_CONNECT, activity->connect) : NULL;
    struct cause cause = find_cause(linker, actor, activity, connect ? connect->current : actor->thread->current);

    send_add(line, cause, activity->time_ns);
    if (cause.visit)
        cause.visit->connect_failed = false; /* it has tried another address, or done without */
    if (cause.proof)
        visit_replace(linker, &actor->thread->current, cause.visit);
    if (connect)
        worker_destroy(linker, connect);
}

void line_add_activity(struct line *line, bool by_client, const struct activity *activity)
{
    struct actor actor;

    if (!find_actor(line->linker, activity, &actor))
        return;
    if (by_client && activity->wrote)
        write_request(line, &actor, activity);
    else if (by_client)
        visit_replace(line->linker, &actor.thread->current, line->resume);
    else if (activity->wrote)
        write_response(line, &actor, activity);
    else
        read_request(line, &actor, activity);
}

static void note_failed_connect(struct linker *linker, uint64_t key)
{
    struct worker *connect = find_worker(linker, WORKER_CONNECT, key);

    if (connect && connect->current)
        connect->current->connect_failed = true;
    if (connect)
        worker_destroy(linker, connect);
}

void linker_add_connect(struct linker *linker, const struct activity *activity)
{
    if (activity->failed) {
        note_failed_connect(linker, activity->connect);
        return;
    }
    const struct worker *thread = find_worker(linker, WORKER_THREAD, activity->thread);
    struct visit *current = visit_hold(thread ? thread->current : NULL);
    struct worker *connect = take_worker(linker, WORKER_CONNECT, activity->connect, activity->time_ns);

    if (connect)
        visit_replace(linker, &connect->current, current);
    visit_replace(linker, &current, NULL);
}
