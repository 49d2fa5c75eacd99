/* What a TLS connection carries. It is parsed as a connection of its own, whose calls go to the outer one's edge. */
#include "flow/connection.h"

void flow_explain_tls(struct flow *flow, const char *(*explain)(void *source, const struct conversation *conversation),
                      void *source)
{
    flow->explain_tls = explain;
    flow->tls_source = source;
}

void plaintext_end(struct connection *connection, enum connection_end end, uint64_t time_ns)
{
    struct connection *inner = connection->plaintext;

    if (!inner)
        return;
    bool ending = connection->over || connection->streams[0].fin_seen || connection->streams[1].fin_seen;
    connection->plaintext_protocol = inner->parsing.protocol;
    connection_close(inner, end == CONNECTION_WATCH_OVER && ending ? CONNECTION_ENDED : end, time_ns);
    connection->plaintext = NULL;
}

void plaintext_begin(struct connection *connection, bool from_start)
{
    /* Plaintext shows that the handshake is over. */
    if (connection->parsing.stage == PARSING_CALLS && connection->parsing.protocol->family == FAMILY_ENCRYPTED)
        parsing_close(connection, CLOSE_RUN_OVER, connection->active_ns);
    if (connection->plaintext)
        connection_close(connection->plaintext, CONNECTION_WATCH_OVER, connection->plaintext->active_ns);
    struct connection *inner =
        connection_open(connection->flow, connection->conversation.transport, NULL, connection->opened_ns);
    connection->plaintext = inner;
    connection->began_plaintext = true;
    connection->waiting = 0;
    if (!inner)
        return;
    inner->outer = connection;
    connection_set_client(inner, connection->client_side, connection->client_is_certain);
    stream_start(&inner->streams[0], 0, from_start);
    stream_start(&inner->streams[1], 0, from_start);
}

void connection_start_plaintext(struct connection *connection, uint64_t seen_since_ns)
{
    if (connection->is_decrypted)
        return;
    decryption_end(connection, NULL);
    plaintext_begin(connection, !connection->began_plaintext && seen_since_ns &&
                                    seen_since_ns <= connection->opened_ns && connection->streams[0].from_start &&
                                    connection->streams[1].from_start);
}

bool connection_add_plaintext(struct connection *connection, unsigned side, const struct segment *segment)
{
    if (!connection->plaintext || connection->is_decrypted)
        return false;
    connection_add_segment(connection->plaintext, side, segment);
    return connection_appetite(connection->plaintext) != APPETITE_NONE;
}

void plaintext_describe(struct connection *connection, struct traffic *traffic)
{
    const struct connection *inner = connection->plaintext;
    const struct flow *flow = connection->flow;

    if (connection->began_plaintext) {
        const struct protocol *protocol = inner ? inner->parsing.protocol : connection->plaintext_protocol;
        traffic->tls = true;
        traffic->protocol = protocol ? protocol->name : NULL;
    } else if (traffic->tls && flow->explain_tls && (traffic->request_bytes || traffic->response_bytes)) {
        traffic->tls_unread = flow->explain_tls(flow->tls_source, &connection->conversation);
    }
    if (decryption_obstacle(connection))
        traffic->tls_unread = decryption_obstacle(connection);
}
