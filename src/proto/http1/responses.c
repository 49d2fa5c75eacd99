#include "base/headers.h"
#include "proto/http1/connection.h"

#define SWITCHING_PROTOCOLS 101
#define REQUEST_TIMEOUT 408

static bool is_interim(int status)
{
    return status < 200 && status != SWITCHING_PROTOCOLS;
}

static void begin_response(struct http1_connection *connection, struct parse_context *context)
{
    /* A server may answer a head that is too long or too slow before it ends. */
    if (!connection->pairing.waiting.first)
        requests_queue_partial(connection, context);
    connection->responses.client_segment = connection->pairing.segment;
    connection->responses.cause = (uint8_t)pairing_find_cause(&connection->pairing, context);
}

/* Returns the exchange that this final response belongs to, or NULL. */
static struct exchange *pair_response(struct http1_connection *connection, struct parse_context *context,
                                      const struct head *head)
{
    struct pairing *pairing = &connection->pairing;
    int status = head->line.status;
    char digits[3];

    /* Its own request may have been given up while its head was coming, and a later one queued. */
    if (pairing->waiting.first && (int32_t)(pairing->waiting.first->id - connection->responses.client_segment) > 0)
        connection->responses.cause = CAUSE_NONE;
    connection->requests.has_turn = true;
    /* A server sends 408 unasked when it closes an idle connection. */
    bool unasked = status == REQUEST_TIMEOUT && connection->responses.cause != CAUSE_REQUEST;
    struct exchange *exchange = unasked ? NULL : pairing_begin_response(pairing, context, connection->responses.cause);
    if (connection->requests.expectation == EXPECT_WAITING && !pairing->waiting.first)
        connection->requests.expectation = EXPECT_REFUSED;
    if (exchange) {
        exchange->last_ns = connection->responses.last_ns;
        exchange->tag = (uint32_t)status;
        exchange_set_status(exchange, status_of_number(status, digits), status >= 500);
    }
    return exchange;
}

/* A head that will never end still makes a call, if it got as far as a final status. */
static bool pair_partial_head(struct http1_connection *connection, struct parse_context *context)
{
    struct head head;

    if (!reader_partial_head(&connection->responses.reader, FROM_SERVER, &head) || is_interim(head.line.status))
        return false;
    exchange_begin_message(pair_response(connection, context, &head), context, FROM_SERVER, head.headers, 0);
    return true;
}

static void begin_search(struct response_side *side, struct pool *pool)
{
    reader_reset(&side->reader, pool, PHASE_LOST);
    side->search = (struct status_search){0};
    side->guessing = false;
}

static void take_bad_bytes(struct http1_connection *connection, struct parse_context *context)
{
    if (!connection->responses.guessing)
        counters_hit_limit(context->counters, LIMIT_HTTP_BAD_MESSAGES, 1);
    pairing_lose_responses(&connection->pairing, context, LOSS_BAD_BYTES, false);
    begin_search(&connection->responses, context->pool);
}

static void take_interim_head(struct http1_connection *connection, struct pool *pool, int status)
{
    if (status == 100 && connection->requests.expectation == EXPECT_WAITING && connection->pairing.waiting.count <= 1)
        connection->requests.expectation = EXPECT_NOTHING;
    connection->requests.has_turn = false; /* what follows is a body */
    reader_reset(&connection->responses.reader, pool, PHASE_IDLE);
}

static bool switches_to_http2(const struct head *head)
{
    return head->line.status == SWITCHING_PROTOCOLS &&
           slice_equals_folded(headers_find(head->headers, SLICE("upgrade")), SLICE("h2c"));
}

static void take_final_head(struct http1_connection *connection, struct parse_context *context, const struct head *head)
{
    struct response_side *side = &connection->responses;
    struct exchange *exchange = pair_response(connection, context, head);
    enum method_kind kind = exchange ? ((struct http1_exchange *)exchange)->kind : METHOD_PLAIN;
    int status = head->line.status;

    if (!exchange && connection->pairing.in_doubt) { /* it may answer a HEAD, so its length means nothing */
        begin_search(side, context->pool);
        return;
    }
    connection->opaque = status == SWITCHING_PROTOCOLS || (kind == METHOD_CONNECT && status / 100 == 2);
    bool bodiless = connection->opaque || kind == METHOD_HEAD || status == 204 || status == 304;

    connection->becomes_http2 = switches_to_http2(head);
    exchange_begin_message(exchange, context, FROM_SERVER, head->headers, bodiless ? 0 : head->body_length);
    if (!bodiless && head->framing == FRAMING_BROKEN)
        take_bad_bytes(connection, context);
    else
        reader_begin_body(&side->reader, context->pool, bodiless ? NULL : head);
}

static void take_body(struct http1_connection *connection, struct parse_context *context, struct slice body)
{
    struct exchange *exchange = connection->pairing.answering;

    if (!exchange)
        return;
    kept_message_append(exchange_message(exchange, FROM_SERVER), context->pool, body);
    if (exchange->unsure && status_search_next(&connection->responses.search, &body))
        connection->responses.suspect = true;
}

static void end_response(struct http1_connection *connection, struct parse_context *context)
{
    struct pairing *pairing = &connection->pairing;

    /* If a response was misframed, its body may hold the very responses that are owed, and no surplus would show it. */
    if (connection->responses.suspect && pairing->in_doubt && pairing_pipelines(pairing))
        pairing_refute(pairing, context);
    kept_message_end(exchange_message(pairing->answering, FROM_SERVER));
    pairing_end_response(pairing, context);
    connection->responses.suspect = false;
}

/* Reads until the bytes end, the place is lost or the connection leaves HTTP. */
static void read_responses(struct http1_connection *connection, struct parse_context *context, struct slice *bytes)
{
    struct response_side *side = &connection->responses;
    struct reader_item item;

    while (side->reader.phase != PHASE_LOST) {
        switch (reader_next(&side->reader, context, FROM_SERVER, bytes, &item)) {
        case READ_NOTHING:
            return;
        case READ_BEGIN:
            begin_response(connection, context);
            break;
        case READ_HEAD:
            side->guessing = false;
            if (is_interim(item.head.line.status))
                take_interim_head(connection, context->pool, item.head.line.status);
            else
                take_final_head(connection, context, &item.head);
            break;
        case READ_BODY:
            take_body(connection, context, item.body);
            break;
        case READ_END:
            end_response(connection, context);
            if (connection->opaque)
                return;
            break;
        case READ_BAD:
            take_bad_bytes(connection, context);
            break;
        }
    }
}

void responses_end_unframed(struct http1_connection *connection, struct parse_context *context)
{
    if (connection->responses.reader.phase == PHASE_LOST)
        pairing_end_response(&connection->pairing, context);
}

/* Every status line counts, wherever it lies: one that was missed would shift later responses to earlier requests,
 * which nothing would reveal, while a false one shows later as a surplus. */
static void search_for_response(struct http1_connection *connection, struct parse_context *context, struct slice *bytes)
{
    struct response_side *side = &connection->responses;
    struct pairing *pairing = &connection->pairing;

    side->search.passed_over = false;
    bool found = status_search_next(&side->search, bytes);
    if (side->search.passed_over && pairing->waiting.first)
        side->suspect = true;
    if (pairing->answering && (side->search.passed_over || !found))
        pairing->answering->last_ns = context->time_ns;
    if (!found)
        return;

    struct status_search match = side->search;
    struct slice prefix = {match.seen, sizeof match.seen};
    struct start_line line;
    if (start_line_parse(prefix, FROM_SERVER, &line) == START_LINE_BAD)
        return;
    begin_response(connection, context);
    if (side->cause == CAUSE_REQUEST) {
        reader_reset(&side->reader, context->pool, PHASE_HEAD);
        side->guessing = true;
        read_responses(connection, context, &prefix);
    } else if (is_interim(line.status)) {
        connection->requests.has_turn = false;
    } else if (pairing->answering) { /* text in its body */
        connection->requests.has_turn = true;
    } else {
        pair_response(connection, context, &(struct head){.line = line});
    }
}

static void note_activity(struct http1_connection *connection, const struct parse_context *context)
{
    connection->responses.last_ns = context->time_ns;
    if (connection->pairing.answering && connection->responses.reader.phase != PHASE_LOST)
        connection->pairing.answering->last_ns = context->time_ns;
}

void responses_feed(struct http1_connection *connection, struct parse_context *context, struct slice bytes)
{
    connection->requests.has_turn = true;
    connection->responses.after_gap = false;
    note_activity(connection, context);
    while (bytes.length && !connection->opaque) {
        if (connection->responses.reader.phase == PHASE_LOST)
            search_for_response(connection, context, &bytes);
        else
            read_responses(connection, context, &bytes);
    }
    if (connection->becomes_http2) {
        context->successor = "http2";
        context->unread = bytes;
    }
}

enum parse_result responses_gap(struct http1_connection *connection, struct parse_context *context, uint64_t length)
{
    struct response_side *side = &connection->responses;
    uint64_t skipped = reader_skip(&side->reader, length);
    struct slice nothing = SLICE("");

    connection->requests.has_turn = true;
    side->after_gap = skipped < length;
    if (skipped == length) /* a longer gap's time may be that of a much later response */
        note_activity(connection, context);
    kept_message_skip(exchange_message(connection->pairing.answering, FROM_SERVER), skipped);
    read_responses(connection, context, &nothing);
    if (skipped == length)
        return PARSE_OK;
    if (side->suspect && connection->pairing.in_doubt)
        pairing_refute(&connection->pairing, context);
    side->suspect = false;

    bool at_boundary = side->reader.phase <= PHASE_HEAD && !pair_partial_head(connection, context);
    requests_queue_partial(connection, context); /* the rest of it may be lost too, along with its response */
    pairing_lose_responses(&connection->pairing, context, LOSS_GAP, at_boundary);
    begin_search(side, context->pool);
    return PARSE_LOST;
}

void responses_close(struct http1_connection *connection, struct parse_context *context, enum close_reason reason)
{
    struct response_side *side = &connection->responses;
    struct pairing *pairing = &connection->pairing;

    pair_partial_head(connection, context);
    if (pairing->answering && pairing->answering->unsure && side->suspect)
        pairing_refute(pairing, context);
    if (side->reader.phase == PHASE_BODY_TO_CLOSE && reason == CLOSE_ENDED && !context->server_reset)
        end_response(connection, context);
    reader_reset(&side->reader, context->pool, PHASE_IDLE);
}
