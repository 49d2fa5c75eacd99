/* The flow's memory and its timer. */
#include <stdlib.h>

#include "base/macros.h"
#include "flow/connection.h"
#include "proto/tls/keylog.h"
#include "talkmap/time.h"
#include "trace/linker.h"

#define CONNECTION_MEMORY (64 * MIB)
#define REORDER_MEMORY (32 * MIB)
#define PARSER_MEMORY (52 * MIB)

/* How long a connection's owners may take to be known before its figures go to an edge. */
#define HOLD_BACK_NS SECOND_NS
/* How long a caller's reset may take to follow the response that it no longer wants. */
#define RESET_WAIT_NS SECOND_NS

struct flow *flow_create(const struct flow_options *options)
{
    struct flow *flow = calloc(1, sizeof *flow);

    if (!flow)
        return NULL;
    flow->options = *options;
    flow->tick_ns = MIN(SECOND_NS, MAX(options->request_timeout_ns / 4, 10 * MILLISECOND_NS));
    flow->alarm_ns = FLOW_NO_ALARM;
    list_init(&flow->active);
    flow->connection_pool = pool_create(CONNECTION_MEMORY, options->counters, LIMIT_CONNECTIONS);
    flow->reorder_pool = pool_create(REORDER_MEMORY, options->counters, LIMIT_REORDER_MEMORY);
    flow->parser_pool = pool_create(PARSER_MEMORY, options->counters, LIMIT_PARSER_MEMORY);
    if (flow->connection_pool && flow->reorder_pool && flow->parser_pool)
        return flow;
    flow_destroy(flow);
    return NULL;
}

void flow_destroy(struct flow *flow)
{
    if (!flow)
        return;
    keylog_destroy(flow->keylog);
    pool_destroy(flow->connection_pool);
    pool_destroy(flow->reorder_pool);
    pool_destroy(flow->parser_pool);
    free(flow);
}

void flow_keep_messages(struct flow *flow, struct message_limits limits)
{
    flow->messages = limits;
}

struct message_limits flow_message_limits(const struct flow *flow)
{
    struct message_limits limits = flow->messages;

    limits.keep |= flow->linking; /* ids are in the heads */
    return limits;
}

void flow_set_alarm(struct flow *flow, uint64_t time_ns)
{
    flow->alarm_ns = time_ns;
}

uint64_t flow_alarm(const struct flow *flow)
{
    return flow->alarm_ns;
}

static bool is_held_back(const struct connection *connection, uint64_t now_ns)
{
    return !connection->edge && time_between(connection->opened_ns, now_ns) < HOLD_BACK_NS;
}

static void tick_connection(struct connection *connection, uint64_t now_ns)
{
    reassembly_expire(connection, now_ns);
    /* A held segment may be the answer to a request that would otherwise time out. */
    bool waiting = reassembly_is_waiting(connection);
    if (!waiting)
        parsing_expire(connection, now_ns);
    waiting |= decryption_tick(connection, now_ns);
    late_calls_release(connection, time_between(RESET_WAIT_NS, now_ns));
    if (is_held_back(connection, now_ns))
        return;
    connection_settle(connection, false);

    bool may_time_out =
        connection->parsing.stage == PARSING_CALLS &&
        time_between(connection->active_ns, now_ns) <= connection->flow->options.request_timeout_ns + 2 * SECOND_NS;
    bool is_idle =
        !waiting && !may_time_out && !connection->has_requests && !connection->late_calls && !connection->round_trip_ns;
    linking_tick(connection, now_ns, is_idle);
    if (is_idle)
        list_remove(&connection->active_link);
}

void flow_advance(struct flow *flow, uint64_t now_ns)
{
    if (now_ns >= flow->alarm_ns && flow->alarm_ns != FLOW_NO_ALARM) {
        flow->alarm_ns = FLOW_NO_ALARM;
        flow->options.on_alarm(flow->options.listener, now_ns);
    }
    if (flow->options.linker)
        linker_advance(flow->options.linker, now_ns);
    /* In joined files, time can step far back. */
    if (now_ns < flow->next_tick_ns && flow->next_tick_ns - now_ns < 60 * SECOND_NS)
        return;
    flow->next_tick_ns = now_ns + flow->tick_ns;
    list_for_each (link, &flow->active)
        tick_connection(CONTAINER_OF(link, struct connection, active_link), now_ns);
}

void flow_release_calls(struct flow *flow, uint64_t now_ns)
{
    list_for_each (link, &flow->active) {
        struct connection *connection = CONTAINER_OF(link, struct connection, active_link);
        parsing_release(connection, now_ns);
        late_calls_release(connection_outermost(connection), UINT64_MAX);
    }
}

void flow_settle(struct flow *flow)
{
    list_for_each (link, &flow->active)
        connection_settle(CONTAINER_OF(link, struct connection, active_link), true);
}

/* A socket's owner is known once it has written. */
static bool ends_are_known(const struct connection *connection)
{
    const struct stream *streams = connection->streams;

    return connection->client_is_certain && streams[0].end > streams[0].first && streams[1].end > streams[1].first;
}

void flow_settle_known(struct flow *flow, uint64_t now_ns)
{
    list_for_each (link, &flow->active) {
        struct connection *connection = CONTAINER_OF(link, struct connection, active_link);
        if (!is_held_back(connection, now_ns) || ends_are_known(connection))
            connection_settle(connection, true);
    }
}
