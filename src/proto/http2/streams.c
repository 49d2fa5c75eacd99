#include "proto/http2/streams.h"

static struct http2_stream *find(const struct http2_streams *streams, uint32_t id)
{
    return (struct http2_stream *)pairing_find(&streams->pairing, id, NULL, NULL);
}

/* The alternative is the trailers of a request that was missed, or that has been answered already. */
static bool is_request(const struct http2_streams *streams, uint32_t id, const struct http2_fields *fields, bool ends)
{
    return id % 2 && !fields->status &&
           (fields->has_pseudo || (fields->incomplete && (!ends || id > streams->newest_id)));
}

void http2_streams_take_fields(struct http2_streams *streams, struct parse_context *context, enum direction from,
                               uint32_t id, const struct http2_fields *fields, uint64_t start_ns, bool ends)
{
    struct http2_stream *stream = find(streams, id);

    if (stream) {
        http2_stream_take_fields(stream, context, from, fields, ends);
        if (from == FROM_SERVER && ends)
            pairing_finish(&streams->pairing, context, &stream->exchange, CLOSE_ENDED);
    } else if (from == FROM_CLIENT && is_request(streams, id, fields, ends)) {
        streams->newest_id = id;
        stream = http2_stream_open(&streams->pairing, context, id, fields, start_ns, ends);
        if (stream)
            stream->exchange.unsure = streams->losing;
    }
}

void http2_streams_take_body(struct http2_streams *streams, struct parse_context *context, enum direction from,
                             uint32_t id, struct slice body, uint64_t missed, bool ends)
{
    struct http2_stream *stream = find(streams, id);

    if (!stream)
        return;
    http2_stream_take_body(stream, context, from, body, missed, ends);
    if (from == FROM_SERVER && ends)
        pairing_finish(&streams->pairing, context, &stream->exchange, CLOSE_ENDED);
}

void http2_streams_break_bodies(struct http2_streams *streams, enum direction from)
{
    for (const struct exchange *exchange = streams->pairing.waiting.first; exchange; exchange = exchange->next) {
        struct kept_message *kept = exchange_message(exchange, from);

        /* How much of each is missing can't be known; a byte is enough to make it a truncated one. */
        if (kept && !kept->ended && kept->wants_body)
            kept_message_skip(kept, 1);
    }
}

void http2_streams_reset(struct http2_streams *streams, struct parse_context *context, enum direction from, uint32_t id,
                         uint32_t code)
{
    struct http2_stream *stream = find(streams, id);

    if (!stream)
        return;
    if (from == FROM_CLIENT) {
        pairing_cancel(&streams->pairing, context, &stream->exchange);
        return;
    }
    /* A server's reset often follows trailers, which may be the loss. */
    if (!stream->exchange.unsure && !stream->exchange.abandoned)
        http2_stream_take_reset(stream, context, code);
    pairing_finish(&streams->pairing, context, &stream->exchange, CLOSE_ENDED);
}

void http2_streams_refuse(struct http2_streams *streams, struct parse_context *context, uint32_t last_id)
{
    for (struct exchange *exchange = streams->pairing.waiting.first, *next; exchange; exchange = next) {
        next = exchange->next;
        if (exchange->id > last_id)
            pairing_finish(&streams->pairing, context, exchange, CLOSE_ENDED);
    }
}
