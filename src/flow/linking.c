/* Tells the linker what it needs of each connection. Plaintext shares the line of the connection that carries it. */
#include "flow/connection.h"
#include "trace/linker.h"

void flow_link_calls(struct flow *flow, bool linking)
{
    flow->linking = linking && flow->options.linker;
}

bool flow_is_linking(const struct flow *flow)
{
    return flow->linking;
}

void flow_expect_activity(struct flow *flow)
{
    if (flow->options.linker)
        linker_expect_activity(flow->options.linker);
}

void flow_add_connect(struct flow *flow, const struct activity *activity)
{
    if (flow->linking)
        linker_add_connect(flow->options.linker, activity);
}

static struct line *line_of(struct connection *connection)
{
    connection = connection_outermost(connection);
    if (!connection->line && !connection->discarded)
        connection->line = line_open(connection->flow->options.linker, &connection->conversation);
    return connection->line;
}

void connection_add_activity(struct connection *connection, unsigned side, const struct activity *activity)
{
    const struct connection *parsed = connection->plaintext ? connection->plaintext : connection;
    unsigned client = parsed->parsing.stage == PARSING_CALLS ? parsed->parsing.client_side : connection->client_side;

    if (!connection->flow->linking || !line_of(connection))
        return;
    connection_touch(connection, 0);
    line_add_activity(connection->line, side == client, activity);
}

void linking_add_bytes(struct connection *connection, unsigned side, uint64_t time_ns)
{
    const struct protocol *protocol = connection->parsing.protocol;
    struct line *line = protocol->family == FAMILY_ENCRYPTED ? NULL : line_of(connection);

    if (line)
        line_add_bytes(line, protocol, side == connection->parsing.client_side, time_ns);
}

void linking_add_call(struct connection *connection, const struct call_site *site, const struct call *call)
{
    line_add_call(connection->flow->options.linker, connection->line, connection->edge, site, call);
}

void linking_tick(struct connection *connection, uint64_t now_ns, bool is_idle)
{
    struct connection *outermost = connection_outermost(connection);

    if (!outermost->line || connection->plaintext)
        return;
    if (is_idle)
        linking_close(outermost);
    else if (!connection->has_requests && !outermost->late_calls)
        line_note_no_requests(outermost->line, now_ns);
}

void linking_close(struct connection *connection)
{
    line_close(connection->line);
    connection->line = NULL;
}
