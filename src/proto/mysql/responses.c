/* What the server sends: where each response ends, how it went, and its summary for a sample. */
#include <inttypes.h>
#include <stdio.h>

#include "base/macros.h"
#include "proto/mysql/connection.h"
#include "proto/mysql/shapes.h"

#define PROGRESS_REPORT 0xffffU
#define MAX_COLUMNS 0xffffU
#define STATE_LENGTH 5
#define NUMBER_SIZE sizeof "65535"

enum error_number {
    SERVER_SHUTDOWN = 1053,
    FIRST_NETWORK_ERROR = 1152,
    LAST_NETWORK_ERROR = 1161,
    CONNECTION_KILLED = 1927,
    CLIENT_TIMEOUT = 4031,
};

/* One packet of the response to `call`. */
struct turn {
    struct mysql_connection *connection;
    struct parse_context *context;
    struct mysql_response *response;
    struct exchange *call;
    const struct mysql_packet *packet;
    int marker;
};

static void say(const struct turn *turn, struct slice text)
{
    kept_message_append(exchange_message(turn->call, FROM_SERVER), turn->context->pool, text);
}

static void respond(const struct turn *turn, struct slice status, bool error)
{
    if (!turn->call->answered)
        pairing_begin_response(&turn->connection->pairing, turn->context, CAUSE_REQUEST);
    exchange_set_status(turn->call, status, error);
}

static void begin_line(const struct turn *turn)
{
    if (turn->call->kept[FROM_SERVER].body_size)
        say(turn, SLICE("\n"));
}

static void summarize(const struct turn *turn, uint64_t rows, const char *suffix)
{
    char text[64];

    if (!turn->call->kept)
        return;
    begin_line(turn);
    snprintf(text, sizeof text, "%" PRIu64 " row%s%s", rows, rows == 1 ? "" : "s", suffix);
    say(turn, slice_of(text));
}

/* The errors whose messages quote names, and never values. */
static bool quotes_only_names(uint32_t number)
{
    static const uint16_t NUMBERS[] = {1007, 1008, 1046, 1048, 1049, 1050, 1051, 1052, 1054, 1060, 1136,
                                       1146, 1205, 1213, 1243, 1305, 1317, 1364, 1406, 1451, 1452};

    for (size_t index = 0; index < ARRAY_LENGTH(NUMBERS); index++) {
        if (NUMBERS[index] == number)
            return true;
    }
    return false;
}

/* The slices lie in the packet, but for the status. */
struct error {
    uint32_t number; /* 0 if the packet is no error */
    struct slice status;
    struct slice state;
    struct slice message;
};

static struct error read_error(const struct mysql_packet *packet, char digits[NUMBER_SIZE])
{
    struct error error = {.message = slice_skip(packet->head, 3)};

    if (mysql_byte_at(packet->head, 0) == MYSQL_ERROR && packet->length >= 3)
        error.number = mysql_integer_at(packet->head, 1, 2);
    snprintf(digits, NUMBER_SIZE, "%u", (uint16_t)error.number);
    error.status = slice_of(digits);
    if (mysql_byte_at(error.message, 0) == '#') {
        error.state = slice_head(slice_skip(error.message, 1), STATE_LENGTH);
        error.message = slice_skip(error.message, 1 + STATE_LENGTH);
    }
    return error;
}

static void describe_error(const struct turn *turn, const struct error *error)
{
    begin_line(turn);
    say(turn, SLICE("ERROR "));
    say(turn, error->status);
    if (error->state.length) {
        say(turn, SLICE(" ("));
        say(turn, error->state);
        say(turn, SLICE(")"));
    }
    /* Bound values stay out even of samples that are not redacted. */
    if (turn->call->tag & MYSQL_TAG_BOUND && !quotes_only_names(error->number))
        return;
    say(turn, SLICE(": "));
    say(turn, error->message);
}

static bool take_error(const struct turn *turn)
{
    char digits[NUMBER_SIZE];
    struct error error = read_error(turn->packet, digits);

    if (!error.number || error.number == PROGRESS_REPORT)
        return error.number;
    respond(turn, error.status, true);
    if (mysql_reply_to(turn->call) == MYSQL_REPLY_LOGIN)
        pairing_refuse_login(&turn->connection->pairing, turn->context, turn->call, error.status, error.message);
    else if (turn->call->kept)
        describe_error(turn, &error);
    turn->response->stage = MYSQL_AT_END;
    return true;
}

static bool take_login_reply(const struct turn *turn)
{
    if (turn->marker == MYSQL_ERROR)
        return take_error(turn);
    if (turn->marker != MYSQL_OK) {
        exchange_give_turn(turn->call, turn->context, FROM_CLIENT);
        return true;
    }
    respond(turn, SLICE("OK"), false);
    exchange_pass(turn->call);
    turn->response->stage = MYSQL_AT_END;
    return true;
}

/* A row can begin like one too, with a value of 16 MiB. */
static bool is_terminator(const struct mysql_packet *packet)
{
    return mysql_byte_at(packet->head, 0) == MYSQL_EOF && packet->length < MYSQL_FULL_PACKET;
}

static bool is_plain_eof(const struct mysql_packet *packet)
{
    return mysql_byte_at(packet->head, 0) == MYSQL_EOF && packet->length < MYSQL_MIN_OK_LENGTH;
}

/* Reads an OK or an EOF. */
static bool read_status(const struct mysql_packet *packet, uint64_t *affected, uint32_t *status)
{
    struct slice rest = slice_skip(packet->head, 1);
    uint64_t inserted;

    *affected = 0;
    if (is_plain_eof(packet))
        rest = slice_skip(rest, 2);
    else if (!mysql_take_number(&rest, affected) || !mysql_take_number(&rest, &inserted))
        return false;
    *status = mysql_integer_at(rest, 0, 2);
    return true;
}

static bool end_result(const struct turn *turn)
{
    struct mysql_response *response = turn->response;
    uint64_t affected;
    uint32_t status;

    if (!read_status(turn->packet, &affected, &status))
        return false;
    if (response->stage == MYSQL_AT_RESULT)
        summarize(turn, affected, " affected");
    else
        summarize(turn, response->rows, "");
    bool more = status & MYSQL_STATUS_MORE_RESULTS && mysql_reply_to(turn->call) == MYSQL_REPLY_RESULTS;

    response->stage = more ? MYSQL_AT_RESULT : MYSQL_AT_END;
    response->rows = 0;
    return true;
}

static bool take_row(const struct turn *turn)
{
    turn->response->stage = MYSQL_AT_ROWS;
    if (is_terminator(turn->packet))
        return end_result(turn);
    turn->response->rows++;
    return turn->packet->length > 0;
}

static bool take_after_columns(const struct turn *turn)
{
    uint32_t status = mysql_integer_at(turn->packet->head, 3, 2);
    bool opens_cursor = turn->call->tag & MYSQL_TAG_CURSOR && status & MYSQL_STATUS_CURSOR_EXISTS;

    if (!is_plain_eof(turn->packet) || opens_cursor || turn->connection->capabilities & MYSQL_CAN_OMIT_EOF)
        return take_row(turn);
    turn->response->stage = MYSQL_AT_ROWS;
    return true;
}

/* Some servers that speak the protocol leave the catalog's name empty, so it is asked for only as evidence. */
static bool fits_as_column(const struct turn *turn)
{
    return turn->connection->pairing.in_doubt ? mysql_is_column(turn->packet) : !is_terminator(turn->packet);
}

static bool take_column_count(const struct turn *turn)
{
    struct slice rest = turn->packet->head;
    uint64_t count;

    /* A further byte says whether the columns follow, where the client may have them already. */
    if (!mysql_take_number(&rest, &count) || !count || count > MAX_COLUMNS || rest.length > 1 ||
        mysql_byte_at(rest, 0) > 1)
        return false;
    turn->response->columns_left = (uint32_t)count;
    turn->response->stage = mysql_byte_at(rest, 0) == 0 ? MYSQL_AFTER_COLUMNS : MYSQL_AT_COLUMNS;
    return true;
}

static bool take_prepared(const struct turn *turn)
{
    struct slice head = turn->packet->head;
    bool omitted = turn->packet->length > 12 && mysql_byte_at(head, 12) == 0;

    /* The id, the counts of columns and of parameters, a 0, the warnings, and perhaps whether definitions follow. */
    if (turn->marker != MYSQL_OK || turn->packet->length < 9 || turn->packet->length > 13 || mysql_byte_at(head, 9) > 0)
        return false;
    mysql_prepared(turn->connection, turn->context, turn->call, mysql_integer_at(head, 1, 4));
    turn->response->columns_left = omitted ? 0 : mysql_integer_at(head, 5, 2) + mysql_integer_at(head, 7, 2);
    turn->response->stage = turn->response->columns_left ? MYSQL_AT_DEFINITIONS : MYSQL_AT_END;
    say(turn, SLICE("OK"));
    return true;
}

static bool take_result(const struct turn *turn)
{
    switch (mysql_reply_to(turn->call)) {
    case MYSQL_REPLY_PREPARED:
        return take_prepared(turn);
    case MYSQL_REPLY_ROWS:
        return take_row(turn);
    case MYSQL_REPLY_TEXT:
        turn->response->stage = MYSQL_AT_END;
        say(turn, SLICE("OK"));
        return true;
    default:
        return turn->marker == MYSQL_OK || is_terminator(turn->packet) ? end_result(turn) : take_column_count(turn);
    }
}

static bool take_part(const struct turn *turn)
{
    struct mysql_response *response = turn->response;

    switch (response->stage) {
    case MYSQL_AT_RESULT:
        return take_result(turn);
    case MYSQL_AT_COLUMNS:
        if (!--response->columns_left)
            response->stage = MYSQL_AFTER_COLUMNS;
        return fits_as_column(turn);
    case MYSQL_AFTER_COLUMNS:
        return take_after_columns(turn);
    case MYSQL_AT_DEFINITIONS:
        if (is_plain_eof(turn->packet))
            return true;
        if (!--response->columns_left)
            response->stage = MYSQL_AT_END;
        return fits_as_column(turn);
    default:
        return take_row(turn);
    }
}

static bool is_in_sequence(const struct turn *turn)
{
    const struct mysql_response *response = turn->response;

    /* Within compressed frames the numbers jump; and a server gives up on a request at any packet of it. */
    if (turn->connection->compressed || response->any_sequence ||
        (turn->marker == MYSQL_ERROR && !turn->connection->pairing.in_doubt))
        return true;
    if (response->numbered)
        return turn->packet->sequence == response->next_sequence;
    return turn->packet->sequence == 1 || turn->call->tag & MYSQL_TAG_LONG;
}

static bool take_reply(const struct turn *turn)
{
    struct mysql_response *response = turn->response;

    if (mysql_reply_to(turn->call) == MYSQL_REPLY_LOGIN)
        return take_login_reply(turn);
    /* A response that is under way can have lost its call to a timeout in the pairing. */
    if (!is_in_sequence(turn) || (!turn->call->answered && response->stage != MYSQL_AT_RESULT))
        return false;
    response->numbered = true;
    if (turn->marker == MYSQL_ERROR)
        return take_error(turn);
    response->any_sequence = turn->marker == MYSQL_LOCAL_INFILE && response->stage == MYSQL_AT_RESULT &&
                             mysql_reply_to(turn->call) == MYSQL_REPLY_RESULTS;
    if (response->any_sequence) {
        turn->connection->uploading = true;
        turn->connection->upload_sequence = (uint8_t)(turn->packet->sequence + 1);
        return true;
    }
    if (!take_part(turn))
        return false;
    if (!turn->call->answered)
        respond(turn, SLICE("OK"), false);
    return true;
}

/* What a server says unasked as it closes a connection. False for any other packet. */
static bool take_farewell(const struct turn *turn)
{
    const struct mysql_connection *connection = turn->connection;
    char digits[NUMBER_SIZE];
    struct error error = read_error(turn->packet, digits);
    bool timed_out =
        error.number == CLIENT_TIMEOUT || (error.number >= FIRST_NETWORK_ERROR && error.number <= LAST_NETWORK_ERROR);

    if (!error.number)
        return false;
    if (error.number == SERVER_SHUTDOWN || error.number == CONNECTION_KILLED) {
        pairing_fail_idle(&connection->pairing, turn->context, error.status, error.message);
        return true;
    }
    if (!timed_out && !turn->packet->sequence && connection->server_mode == MYSQL_SERVER_FRESH) /* for a greeting */
        pairing_refuse_login(&connection->pairing, turn->context, NULL, error.status, error.message);
    return timed_out || !turn->packet->sequence;
}

enum mysql_verdict mysql_take_response(struct mysql_connection *connection, struct parse_context *context,
                                       const struct mysql_packet *packet)
{
    struct mysql_response *response = &connection->response;
    struct turn turn = {.connection = connection,
                        .context = context,
                        .response = response,
                        .call = pairing_current(&connection->pairing),
                        .packet = packet,
                        .marker = mysql_byte_at(packet->head, 0)};
    bool trailing = response->eof_may_follow && is_plain_eof(packet) &&
                    (packet->sequence == response->next_sequence || connection->compressed);
    uint32_t capabilities;

    response->eof_may_follow = false;
    if (trailing)
        return MYSQL_GO_ON;
    if (turn.call)
        return take_reply(&turn) ? MYSQL_GO_ON : MYSQL_MISFIT;
    if (connection->server_mode != MYSQL_SERVER_FRESH || !mysql_is_greeting(packet, &capabilities))
        return take_farewell(&turn) ? MYSQL_GO_ON : MYSQL_MISFIT;
    connection->offered = capabilities;
    connection->server_mode = MYSQL_SERVER_READ;
    connection->awaits_login = connection->client_in_step = true;
    return MYSQL_GO_ON;
}

void mysql_end_response(struct mysql_connection *connection, struct parse_context *context)
{
    struct exchange *call = connection->pairing.answering;
    struct mysql_response *response = &connection->response;

    if (call && response->stage == MYSQL_AT_END) {
        enum mysql_reply reply = mysql_reply_to(call);

        if (reply == MYSQL_REPLY_LOGIN)
            mysql_end_login(connection);
        call->last_ns = context->time_ns;
        kept_message_end(exchange_message(call, FROM_SERVER));
        pairing_end_response(&connection->pairing, context);
        *response = (struct mysql_response){.eof_may_follow = reply == MYSQL_REPLY_PREPARED};
    }
    response->next_sequence = (uint8_t)(mysql_sequence(&connection->streams[FROM_SERVER]) + 1);
}
