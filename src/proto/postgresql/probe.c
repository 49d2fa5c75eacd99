/* Tells PostgreSQL from other traffic, at the start of a connection or at any message. */
#include "proto/postgresql/wire.h"
#include "proto/sql/name.h"

/* This many messages with a strict shape, one behind the other, are no accident. */
#define CONVINCING_RUN 3

static bool is_text(struct slice text)
{
    for (size_t at = 0; at < text.length; at++) {
        unsigned char byte = (unsigned char)text.data[at];
        if (byte < '\t' || (byte > '\r' && byte < ' '))
            return false;
    }
    return true;
}

/* The version alone would also match a Kafka request, so the settings must name a user. */
static enum probe_result probe_opening(const struct pg_message *message)
{
    struct slice rest = slice_skip(message->body, 4);
    struct slice name;
    struct slice value;

    if (message->body.length < 4)
        return PROBE_MORE;
    uint32_t code = read_big_32(message->body.data);
    if (code == PG_SSL_REQUEST || code == PG_GSS_REQUEST)
        return message->size == 4 ? PROBE_FROM_CLIENT : PROBE_NO;
    if (code == PG_CANCEL_REQUEST)
        return message->size >= 12 ? PROBE_FROM_CLIENT : PROBE_NO;
    if (code >> 16 != 3)
        return PROBE_NO;
    while (rest.length) {
        bool whole = pg_take_string(&rest, &name);
        if (whole && slice_equals(name, SLICE("user")))
            return PROBE_FROM_CLIENT;
        pg_take_string(&rest, &value);
        if (!name.length || !is_text(name) || !is_text(value))
            return PROBE_NO;
    }
    if (message->body.length == message->size)
        return PROBE_NO;
    return message->body.length + 4 >= PROBE_MAX_BYTES ? PROBE_FROM_CLIENT : PROBE_MORE;
}

static bool carries_sql(const struct pg_message *message)
{
    struct slice rest = message->body;
    struct slice sql;
    char text[ENDPOINT_MAX_LENGTH];

    if (message->type == PG_PARSE && (!pg_take_string(&rest, &sql) || !is_text(sql)))
        return false;
    if (message->type != PG_PARSE && message->type != PG_QUERY)
        return false;
    bool whole = pg_take_string(&rest, &sql);
    return sql.length && is_text(slice_head(sql, PROBE_MAX_BYTES)) &&
           !slice_equals(sql_name_of(sql, !whole, SQL_POSTGRESQL, text).method, SLICE("OTHER"));
}

static bool convinces(enum direction from, const struct pg_message *message, size_t run)
{
    if (from == FROM_SERVER)
        return run >= CONVINCING_RUN || (run > 1 && message->type == PG_READY);
    return run >= CONVINCING_RUN || (run > 1 && (message->type == PG_EXECUTE || message->type == PG_SYNC)) ||
           carries_sql(message);
}

static enum probe_result probe_side(enum direction from, struct slice head)
{
    enum probe_result found = from == FROM_CLIENT ? PROBE_FROM_CLIENT : PROBE_FROM_SERVER;
    bool last_chance = head.length >= PROBE_MAX_BYTES;
    struct pg_message message;

    for (size_t run = 0; head.length;) {
        size_t header_size = pg_header_size(*head.data);
        if (!pg_is_type(from, *head.data) || (head.length > 1 && head.data[1]))
            return PROBE_NO;
        if (head.length < header_size)
            break;
        if (!pg_read_header(from, head.data, &message))
            return PROBE_NO;
        message.body = slice_head(slice_skip(head, header_size), message.size);
        if (message.type == PG_OPENING)
            return run ? PROBE_NO : probe_opening(&message);
        if (message.type == PG_COPY_DATA || message.type == PG_PASSWORD || !pg_is_well_formed(from, &message))
            return PROBE_NO;
        if (message.body.length < message.size)
            return !last_chance ? PROBE_MORE : from == FROM_CLIENT && !run && carries_sql(&message) ? found : PROBE_NO;
        if (convinces(from, &message, ++run))
            return found;
        if (from == FROM_CLIENT && (message.type == PG_QUERY || message.type == PG_PARSE))
            return PROBE_NO;
        head = slice_skip(head, header_size + message.size);
    }
    return last_chance ? PROBE_NO : PROBE_MORE;
}

enum probe_result pg_probe(const struct probe_input *input)
{
    if (input->transport == TRANSPORT_UDP)
        return PROBE_NO;
    enum probe_result client = probe_side(FROM_CLIENT, input->head);

    /* The server never speaks first. */
    if (client == PROBE_FROM_CLIENT || input->stream_start)
        return client;
    enum probe_result server = probe_side(FROM_SERVER, input->head);
    return server == PROBE_NO ? client : server;
}
