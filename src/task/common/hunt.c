#include "task/common/hunt.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "base/macros.h"
#include "sample/rules/rules.h"

struct hunt {
    struct hunt_options options;
    uint32_t taken; /* these two are the capture thread's own */
    struct list unpublished;
    pthread_mutex_t lock;
    struct list catches;
    bool is_full;
};

struct hunt *hunt_create(const struct hunt_options *options)
{
    struct hunt *hunt = malloc(sizeof *hunt);

    if (!hunt)
        return NULL;
    *hunt = (struct hunt){.options = *options, .lock = PTHREAD_MUTEX_INITIALIZER};
    list_init(&hunt->unpublished);
    list_init(&hunt->catches);
    return hunt;
}

void hunt_destroy(struct hunt *hunt)
{
    if (!hunt)
        return;
    list_for_each (link, &hunt->catches)
        free(CONTAINER_OF(link, struct catch, link));
    free(hunt);
}

/* An endpoint may be named as on the map, or without its method, or by a path. */
bool hunt_wants(const struct hunt *hunt, const struct call *call)
{
    struct slice wanted = slice_of(hunt->options.endpoint);

    return hunt->taken < hunt->options.max_traces &&
           (!wanted.length || slice_equals(wanted, call->endpoint) || slice_equals(wanted, rules_subject(call)) ||
            slice_equals(wanted, slice_skip(call->endpoint, ascii_find(call->endpoint, 0, " ") + 1)));
}

static void add_time_alone(struct catch *catch, uint64_t start_ns, uint64_t end_ns)
{
    end_ns = MIN(end_ns, catch->whole.end_ns);
    if (start_ns < end_ns)
        catch->alone[catch->alone_count++] = (struct time_range){start_ns, end_ns};
}

/* NULL if memory ran out. */
static struct catch *make_catch(const struct trace *trace, size_t index)
{
    const struct trace_span *span = &trace->spans[index];
    struct catch *catch = malloc(sizeof *catch + (trace->span_count - index) * sizeof *catch->alone);
    uint64_t until_ns = span->sample.start_ns;

    if (!catch)
        return NULL;
    *catch = (struct catch){.pid = span->sample.site->conversation->server.process->pid,
                            .tid = span->tid,
                            .own_thread = span->own_thread,
                            .whole = {until_ns, until_ns + span->sample.duration_ns}};
    list_init(&catch->link);
    snprintf(catch->trace_id, sizeof catch->trace_id, "%.*s", (int)trace->id.length, trace->id.data);
    snprintf(catch->span_id, sizeof catch->span_id, "%016" PRIx64, span->id);
    for (const struct trace_span *child = span + 1; child < trace->spans + trace->span_count; child++) {
        if (child->parent != index)
            continue;
        add_time_alone(catch, until_ns, child->sample.start_ns);
        until_ns = MAX(until_ns, child->sample.start_ns + child->sample.duration_ns);
    }
    add_time_alone(catch, until_ns, catch->whole.end_ns);
    return catch;
}

bool hunt_take(struct hunt *hunt, struct trace *trace, uint32_t audience)
{
    if (hunt->taken == hunt->options.max_traces)
        return false;
    hunt->taken++;
    for (size_t index = 0, left = HUNT_MAX_REQUESTS; index < trace->span_count && left; index++) {
        struct trace_span *span = &trace->spans[index];
        bool is_served_here = span->tid && span->sample.site->conversation->server.process;
        struct catch *catch = span->audience & audience && is_served_here ? make_catch(trace, index) : NULL;
        if (!catch)
            continue;
        span->profiled = true;
        list_move_to_end(&hunt->unpublished, &catch->link);
        left--;
    }
    return true;
}

static void move_all(struct list *from, struct list *to)
{
    list_for_each (link, from)
        list_move_to_end(to, link);
}

void hunt_publish(struct hunt *hunt)
{
    pthread_mutex_lock(&hunt->lock);
    move_all(&hunt->unpublished, &hunt->catches);
    hunt->is_full = hunt->taken == hunt->options.max_traces;
    pthread_mutex_unlock(&hunt->lock);
}

bool hunt_collect(struct hunt *hunt, struct list *catches)
{
    pthread_mutex_lock(&hunt->lock);
    move_all(&hunt->catches, catches);
    bool is_full = hunt->is_full;
    pthread_mutex_unlock(&hunt->lock);
    return is_full;
}
