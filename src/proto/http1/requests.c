#include "base/ascii.h"
#include "base/headers.h"
#include "proto/http1/connection.h"

static enum method_kind kind_of(struct slice method)
{
    if (slice_equals(method, SLICE("HEAD")))
        return METHOD_HEAD;
    return slice_equals(method, SLICE("CONNECT")) ? METHOD_CONNECT : METHOD_PLAIN;
}

/* Go's net/http/pprof answers after the seconds that it is asked for. */
static uint32_t patience_of(struct slice target)
{
    const struct slice key = SLICE("?seconds=");
    uint32_t seconds = 0;

    if (!slice_starts_with(target, SLICE("/debug/pprof/")))
        return 0;
    struct slice digits = slice_head(slice_skip(target, ascii_search(target, 0, key) + key.length), 5);
    for (size_t at = 0; ascii_is_digit(ascii_at(digits, at)); at++)
        seconds = 10 * seconds + (uint32_t)(digits.data[at] - '0');
    return seconds * 1000;
}

static void queue_request(struct http1_connection *connection, struct parse_context *context, const struct head *head)
{
    struct request_side *side = &connection->requests;

    if (side->queued)
        return;
    side->queued = true;
    responses_end_unframed(connection, context);

    const struct start_line *line = &head->line;
    enum method_kind kind = kind_of(line->method);
    struct request request = {.start_ns = side->start_ns,
                              .method = line->method,
                              .name = line->target,
                              .patience_ms = patience_of(line->target),
                              .shapes_response = kind != METHOD_PLAIN};
    struct http1_exchange *own = (struct http1_exchange *)pairing_add(&connection->pairing, context, &request);
    if (!own)
        return;
    own->exchange.id = side->start_segment;
    own->kind = (uint8_t)kind;
    own->version_length = (uint8_t)line->version.length;
    if (line->version.length)
        memcpy(own->version, line->version.data, sizeof own->version);
    exchange_begin_message(&own->exchange, context, FROM_CLIENT, head->headers, head->body_length);
}

void requests_queue_partial(struct http1_connection *connection, struct parse_context *context)
{
    struct request_side *side = &connection->requests;
    struct head head;

    if (side->queued || !reader_partial_head(&side->reader, FROM_CLIENT, &head))
        return;
    if (side->guessing && !(head.line.version.length && start_line_method_is_credible(head.line.method)))
        return;
    /* Any two words begin as a request line does. */
    if (!head.line.version.length && head.line.target.data[0] != '/' &&
        !slice_starts_with(head.line.target, SLICE("http")))
        return;
    queue_request(connection, context, &head);
    if (connection->pairing.sending)
        connection->pairing.sending->last_ns = side->last_ns;
}

static void lose_place(struct http1_connection *connection, struct parse_context *context, enum loss loss)
{
    struct request_side *side = &connection->requests;

    if (loss == LOSS_GAP) {
        side->needs_turn = true;
    } else if (!side->guessing) {
        side->needs_turn = false;
        if (!side->may_upgrade)
            counters_hit_limit(context->counters, LIMIT_HTTP_BAD_MESSAGES, 1);
    }
    /* A wrong guess changes nothing: the place was lost already. */
    if (loss == LOSS_GAP || !side->guessing)
        pairing_lose_requests(&connection->pairing, context, loss);
    side->guessing = false;
    side->expectation = EXPECT_NOTHING;
    buffer_release(&side->undecided, context->pool);
    reader_reset(&side->reader, context->pool, PHASE_LOST);
}

static bool take_head(struct http1_connection *connection, struct parse_context *context, const struct head *head,
                      bool more_follows)
{
    struct request_side *side = &connection->requests;
    bool has_body = head->body_length || head->framing == FRAMING_CHUNKED;

    if (side->guessing && !start_line_method_is_credible(head->line.method))
        return false;
    side->guessing = false;
    queue_request(connection, context, head);
    side->may_upgrade = head->upgrade || kind_of(head->line.method) == METHOD_CONNECT;
    if (has_body && !more_follows && headers_find(head->headers, SLICE("expect")).length)
        side->expectation = EXPECT_WAITING;
    if (head->framing == FRAMING_BROKEN)
        return false;
    reader_begin_body(&side->reader, context->pool, has_body ? head : NULL);
    return true;
}

/* `first_ns` is the time of the first byte; the others are of the present. */
static void read_requests(struct http1_connection *connection, struct parse_context *context, struct slice bytes,
                          uint64_t first_ns)
{
    struct request_side *side = &connection->requests;
    struct pairing *pairing = &connection->pairing;
    struct reader_item item;

    while (side->reader.phase != PHASE_LOST) {
        switch (reader_next(&side->reader, context, FROM_CLIENT, &bytes, &item)) {
        case READ_NOTHING:
            return;
        case READ_BEGIN:
            side->start_ns = first_ns;
            side->start_segment = pairing->segment;
            side->queued = false;
            first_ns = context->time_ns;
            break;
        case READ_HEAD:
            if (!take_head(connection, context, &item.head, bytes.length))
                lose_place(connection, context, LOSS_BAD_BYTES);
            break;
        case READ_BODY:
            kept_message_append(exchange_message(pairing->sending, FROM_CLIENT), context->pool, item.body);
            break;
        case READ_END:
            kept_message_end(exchange_message(pairing->sending, FROM_CLIENT));
            pairing->sending = NULL;
            break;
        case READ_BAD:
            lose_place(connection, context, LOSS_BAD_BYTES);
            break;
        }
    }
}

/* Tells the body of a refused request from the request after it, and reads the bytes as what they are. */
static void read_after_refusal(struct http1_connection *connection, struct parse_context *context, struct slice bytes)
{
    struct request_side *side = &connection->requests;
    struct slice taken = slice_head(bytes, PROBE_MAX_BYTES - side->undecided.length);

    if (!side->undecided.length)
        side->start_ns = context->time_ns;
    if (!buffer_append(&side->undecided, context->pool, taken)) {
        lose_place(connection, context, LOSS_GAP);
        return;
    }
    struct buffer gathered = side->undecided;
    enum probe_result result =
        start_line_probe(&(struct probe_input){.head = buffer_slice(&gathered), .transport = context->transport});
    if (result == PROBE_MORE)
        return;
    side->undecided = (struct buffer){0};
    side->expectation = EXPECT_NOTHING;
    if (result == PROBE_FROM_CLIENT) {
        connection->pairing.sending = NULL;
        reader_reset(&side->reader, context->pool, PHASE_IDLE);
    }
    read_requests(connection, context, buffer_slice(&gathered),
                  result == PROBE_FROM_CLIENT ? side->start_ns : context->time_ns);
    buffer_release(&gathered, context->pool);
    if (bytes.length > taken.length) {
        side->expectation = EXPECT_NOTHING;
        read_requests(connection, context, slice_skip(bytes, taken.length), context->time_ns);
    }
}

/* A client that waits for each answer begins its next request with a segment, after the server's turn. */
static void try_to_resume(struct request_side *side, struct pool *pool)
{
    bool lost = side->reader.phase == PHASE_LOST;
    bool stale_guess = side->guessing && side->has_turn && !side->reader.line_start;

    if (stale_guess || (lost && (side->has_turn || !side->needs_turn))) {
        reader_reset(&side->reader, pool, PHASE_IDLE);
        side->guessing = true;
    }
}

/* A request times out from its last byte, so that a long upload is not taken for an unanswered one. */
static void note_activity(struct http1_connection *connection, const struct parse_context *context)
{
    struct exchange *sending = connection->pairing.sending;

    pairing_note_segment(&connection->pairing);
    connection->requests.last_ns = context->time_ns;
    if (sending && !sending->answered)
        sending->last_ns = context->time_ns;
}

void requests_feed(struct http1_connection *connection, struct parse_context *context, struct slice bytes)
{
    struct request_side *side = &connection->requests;

    note_activity(connection, context);
    try_to_resume(side, context->pool);
    side->has_turn = false;
    if (side->expectation == EXPECT_REFUSED) {
        read_after_refusal(connection, context, bytes);
        return;
    }
    side->expectation = EXPECT_NOTHING;
    read_requests(connection, context, bytes, context->time_ns);
}

enum parse_result requests_gap(struct http1_connection *connection, struct parse_context *context, uint64_t length)
{
    struct request_side *side = &connection->requests;
    /* After a refusal, only a gap of just the body's length is known to be the body. */
    bool unplaced =
        side->expectation == EXPECT_REFUSED && side->undecided.length + length != reader_remaining(&side->reader);
    uint64_t skipped = unplaced ? 0 : reader_skip(&side->reader, side->undecided.length + length);

    note_activity(connection, context);
    kept_message_skip(exchange_message(connection->pairing.sending, FROM_CLIENT), skipped);
    if (skipped >= length) {
        side->expectation = EXPECT_NOTHING;
        side->has_turn = false;
        buffer_release(&side->undecided, context->pool);
        read_requests(connection, context, SLICE(""), context->time_ns);
        return PARSE_OK;
    }
    if (side->reader.line_start)
        requests_queue_partial(connection, context);
    responses_end_unframed(connection, context);
    lose_place(connection, context, LOSS_GAP);
    /* The lost bytes may be older than the server's turn, if that was lost too or answered no known request. */
    side->has_turn = side->has_turn && (connection->responses.after_gap || connection->responses.cause == CAUSE_NONE);
    return PARSE_LOST;
}
