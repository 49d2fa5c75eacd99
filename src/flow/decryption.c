/* Gives a TLS connection its plaintext from a key log. */
#include "flow/connection.h"
#include "proto/tls/session.h"

static bool has_keylog(struct flow *flow)
{
    if (!flow->keylog)
        flow->keylog = keylog_create(flow->options.counters);
    return flow->keylog != NULL;
}

bool flow_follow_keylog(struct flow *flow, const char *path, struct error *error)
{
    return has_keylog(flow) ? keylog_follow(flow->keylog, path, error) : error_set(error, "out of memory");
}

void flow_add_secrets(struct flow *flow, struct slice lines)
{
    if (has_keylog(flow))
        keylog_add(flow->keylog, lines);
}

static bool take_plaintext(void *taker, enum direction from, struct slice plain, uint64_t time_ns)
{
    struct connection *connection = taker;
    unsigned side = from == FROM_CLIENT ? connection->parsing.client_side : !connection->parsing.client_side;

    if (!connection->is_decrypted)
        plaintext_begin(connection, true);
    connection->is_decrypted = true;
    if (!connection->plaintext)
        return false;
    connection_add_segment(connection->plaintext, side,
                           &(struct segment){.time_ns = time_ns,
                                             .sequence = (uint32_t)connection->plaintext->streams[side].next,
                                             .length = (uint32_t)plain.length,
                                             .flags = SEGMENT_ORDERED,
                                             .payload = plain});
    return connection_appetite(connection->plaintext) != APPETITE_NONE;
}

void decryption_end(struct connection *connection, const char *obstacle)
{
    session_destroy(connection->decryption);
    connection->decryption = NULL;
    connection->decryption_obstacle = obstacle;
}

/* What waits in the plaintext may have been answered unseen. */
static void break_off(struct connection *connection, const char *obstacle, uint64_t time_ns)
{
    decryption_end(connection, obstacle);
    if (!obstacle || !connection->plaintext)
        return;
    parsing_close(connection->plaintext, CLOSE_RUN_OVER, time_ns);
    connection->waiting = 0;
}

void decryption_feed(struct connection *connection, unsigned side, struct slice bytes, uint64_t time_ns)
{
    struct flow *flow = connection->flow;

    if (!connection->met_ciphertext && flow->keylog && !connection->outer && !connection->began_plaintext)
        connection->decryption =
            session_create(&(struct session_options){flow->keylog, flow->parser_pool, take_plaintext, connection});
    connection->met_ciphertext = true;
    if (connection->decryption &&
        !session_feed(connection->decryption, side == connection->parsing.client_side ? FROM_CLIENT : FROM_SERVER,
                      bytes, time_ns)) {
        /* In mid-stream, nothing is a record for sure. */
        const char *obstacle = session_obstacle(connection->decryption);
        break_off(connection, obstacle && connection->parsing.joined_late ? TLS_REASON_NO_HELLO : obstacle, time_ns);
    }
}

void decryption_gap(struct connection *connection, uint64_t time_ns)
{
    session_tick(connection->decryption, time_ns);
    connection->flow->options.counters->gaps += !connection->discarded && connection->parsing.stage == PARSING_OVER;
    break_off(connection, TLS_REASON_GAP, time_ns);
}

bool decryption_tick(struct connection *connection, uint64_t now_ns)
{
    if (connection->decryption && !session_tick(connection->decryption, now_ns))
        break_off(connection, session_obstacle(connection->decryption), now_ns);
    return connection->decryption && session_is_waiting(connection->decryption);
}

const char *decryption_obstacle(const struct connection *connection)
{
    return connection->decryption ? session_obstacle(connection->decryption) : connection->decryption_obstacle;
}
