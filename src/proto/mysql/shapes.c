#include "proto/mysql/shapes.h"

#include "base/macros.h"
#include "proto/mysql/compression.h"
#include "proto/sql/name.h"

#define MAX_GREETING_LENGTH 255
#define MAX_LOGIN_LENGTH (128 * KIB)
#define MAX_ERROR_LENGTH 1024
#define MAX_NAME_LENGTH 256
#define TEXT_CHECKED 32
/* Enough of a packet for any test here but that of a statement. */
#define PROBED_HEAD 128

/* The types of parameters whose values have no length before them. */
enum value_type {
    TYPE_TINY = 1,
    TYPE_SHORT = 2,
    TYPE_LONG = 3,
    TYPE_FLOAT = 4,
    TYPE_DOUBLE = 5,
    TYPE_NULL = 6,
    TYPE_LONGLONG = 8,
    TYPE_INT24 = 9,
    TYPE_YEAR = 13,
};

static bool take_string(struct slice *bytes)
{
    uint64_t length;

    return mysql_take_number(bytes, &length) && mysql_take_bytes(bytes, length);
}

static bool take_value(struct slice *bytes, int type)
{
    switch (type) {
    case TYPE_NULL:
        return true;
    case TYPE_TINY:
        return mysql_take_bytes(bytes, 1);
    case TYPE_SHORT:
    case TYPE_YEAR:
        return mysql_take_bytes(bytes, 2);
    case TYPE_LONG:
    case TYPE_INT24:
    case TYPE_FLOAT:
        return mysql_take_bytes(bytes, 4);
    case TYPE_LONGLONG:
    case TYPE_DOUBLE:
        return mysql_take_bytes(bytes, 8);
    default:
        return take_string(bytes);
    }
}

/* A bit for each that is NULL, a 1, the type and name of each, and then their values. */
static bool take_attributes(struct slice *bytes, uint64_t count)
{
    struct slice nulls = *bytes;

    if (count > bytes->length || !mysql_take_bytes(bytes, (count + 7) / 8 + 1))
        return false;
    struct slice types = *bytes;
    for (uint64_t index = 0; index < count; index++) {
        if (!mysql_take_bytes(bytes, 2) || !take_string(bytes))
            return false;
    }
    for (uint64_t index = 0; index < count; index++) {
        bool null = mysql_integer_at(nulls, index / 8, 1) >> index % 8 & 1;
        if (!null && !take_value(bytes, mysql_byte_at(types, 0)))
            return false;
        types = slice_skip(types, 2);
        take_string(&types);
    }
    return true;
}

bool mysql_find_statement(const struct mysql_packet *packet, struct slice *text)
{
    struct slice rest = slice_skip(packet->head, 1);
    uint64_t count;

    *text = rest;
    /* The count of attributes is followed by a 1, which no statement has there. So the handshake isn't needed. */
    if (mysql_byte_at(packet->head, 0) != COM_QUERY || !mysql_take_number(&rest, &count) || mysql_byte_at(rest, 0) != 1)
        return true;
    *text = slice_skip(rest, 1);
    return !count || take_attributes(text, count);
}

static bool is_text(struct slice bytes)
{
    for (size_t at = 0; at < MIN(bytes.length, TEXT_CHECKED); at++) {
        int byte = mysql_byte_at(bytes, at);
        if (byte < ' ' && (byte < '\t' || byte > '\r'))
            return false;
    }
    return bytes.length > 0;
}

static bool is_zeros(struct slice bytes, size_t at, size_t count)
{
    while (count && mysql_byte_at(bytes, at + count - 1) == 0)
        count--;
    return !count;
}

bool mysql_is_greeting(const struct mysql_packet *packet, uint32_t *capabilities)
{
    if (packet->sequence || packet->length > MAX_GREETING_LENGTH || mysql_byte_at(packet->head, 0) != MYSQL_GREETING)
        return false;
    struct slice version = slice_skip(packet->head, 1);

    version.length = strnlen(version.data, version.length);
    /* The connection's id, 8 bytes of challenge, a 0, half of the capabilities, the character set, the status, the
     * other half, the challenge's length, and zeros. */
    struct slice rest = slice_skip(packet->head, version.length + 2);
    *capabilities = mysql_integer_at(rest, 13, 2) | mysql_integer_at(rest, 18, 2) << 16;
    return is_text(version) && is_zeros(rest, 12, 1) && is_zeros(rest, 21, 6);
}

bool mysql_is_login(const struct mysql_packet *packet)
{
    uint32_t capabilities = mysql_integer_at(packet->head, 0, 4);
    bool tls = capabilities & MYSQL_CAN_TLS;

    if (packet->length > MAX_LOGIN_LENGTH || !(capabilities & MYSQL_CAN_PROTOCOL_41) || !is_zeros(packet->head, 9, 19))
        return false;
    if (packet->length == MYSQL_LOGIN_FIXED_LENGTH)
        return packet->sequence == 1 && tls;
    struct slice user = slice_skip(packet->head, MYSQL_LOGIN_FIXED_LENGTH);

    user.length = strnlen(user.data, user.length);
    return packet->sequence == 1 + tls && MYSQL_LOGIN_FIXED_LENGTH + user.length < packet->length &&
           (!user.length || is_text(user));
}

bool mysql_is_column(const struct mysql_packet *packet)
{
    return slice_starts_with(packet->head, SLICE("\003def"));
}

static bool is_execute(const struct mysql_packet *packet)
{
    /* The id, the flags, and a count that is always 1. */
    return mysql_integer_at(packet->head, 1, 4) && mysql_integer_at(packet->head, 5, 1) < 0x10 &&
           packet->head.length >= 10 && mysql_integer_at(packet->head, 6, 4) == 1;
}

bool mysql_is_command(const struct mysql_packet *packet)
{
    struct slice text = slice_skip(packet->head, 1);

    switch (packet->sequence ? -1 : mysql_byte_at(packet->head, 0)) {
    case COM_QUERY:
    case COM_STMT_PREPARE:
        return mysql_find_statement(packet, &text) && is_text(slice_head(text, 6));
    case COM_INIT_DB:
        return packet->length <= MAX_NAME_LENGTH && is_text(text);
    case COM_QUIT:
    case COM_PING:
    case COM_STATISTICS:
    case COM_RESET_CONNECTION:
        return packet->length == 1;
    case COM_SET_OPTION:
        return packet->length == 3;
    case COM_STMT_CLOSE:
    case COM_STMT_RESET:
        return packet->length == 5;
    case COM_STMT_FETCH:
        return packet->length == 9;
    case COM_STMT_EXECUTE:
        return is_execute(packet);
    case COM_STMT_BULK_EXECUTE:
        return packet->length > 7 && !(mysql_integer_at(packet->head, 5, 2) & ~0xc0U);
    default:
        return false;
    }
}

static bool has_sql_command(const struct mysql_packet *packet)
{
    char room[ENDPOINT_MAX_LENGTH];
    struct slice text;

    if (!mysql_find_statement(packet, &text))
        return false;
    struct slice method = sql_name_of(text, packet->head.length < packet->length, SQL_MYSQL, room).method;
    if (slice_equals(method, SLICE("unknown")))
        return slice_starts_with(text, SLICE("/*")) && is_text(text);
    return !slice_equals(method, SLICE("OTHER")) && !slice_equals(method, SLICE("EMPTY"));
}

/* The short commands are a length and a byte or two, as in any binary protocol. Only these say more. */
static bool is_telling_command(const struct mysql_packet *packet)
{
    int code = mysql_byte_at(packet->head, 0);

    if (!mysql_is_command(packet))
        return false;
    return code == COM_STMT_EXECUTE || ((code == COM_QUERY || code == COM_STMT_PREPARE) && has_sql_command(packet));
}

bool mysql_is_framed_command(struct slice bytes)
{
    struct mysql_packet packet = mysql_packet_at(slice_skip(bytes, MYSQL_FRAME_HEADER_SIZE));

    return is_zeros(bytes, 3, 4) && mysql_integer_at(bytes, 0, 3) == packet.length + MYSQL_HEADER_SIZE &&
           is_telling_command(&packet);
}

static bool is_error(const struct mysql_packet *packet)
{
    return mysql_byte_at(packet->head, 0) == MYSQL_ERROR && packet->length <= MAX_ERROR_LENGTH &&
           mysql_integer_at(packet->head, 1, 2) >= 1000 && is_text(slice_skip(packet->head, 3));
}

/* In place of the greeting: no connection, memory or thread is left, the host is blocked or not allowed, or a router
 * has no server. */
static bool is_refusal(const struct mysql_packet *packet)
{
    uint32_t number = mysql_integer_at(packet->head, 1, 2);

    return !packet->sequence && is_error(packet) &&
           ((number >= 1040 && number <= 1042) || number == 1129 || number == 1130 || number == 1135 || number == 2003);
}

static bool has_state(const struct mysql_packet *packet)
{
    for (size_t at = 4; at < 9; at++) {
        int byte = mysql_byte_at(packet->head, at);
        if ((byte < '0' || byte > '9') && (byte < 'A' || byte > 'Z'))
            return false;
    }
    return mysql_byte_at(packet->head, 3) == '#';
}

/* Whether a packet that is still coming has too little of it here to be judged. */
static bool is_short(struct slice bytes, const struct mysql_packet *packet, size_t wanted)
{
    return bytes.length < PROBE_MAX_BYTES &&
           (bytes.length < MYSQL_HEADER_SIZE || packet->head.length < MIN(packet->length, wanted));
}

static enum probe_result probe_response(struct slice bytes, const struct mysql_packet *packet)
{
    /* What answers a ping, which is all that an idle pool sends. */
    if (slice_equals(bytes, SLICE("\7\0\0\1\0\0\0\2\0\0\0")) || (is_error(packet) && has_state(packet)))
        return PROBE_FROM_SERVER;
    struct mysql_packet column = mysql_packet_at(slice_skip(bytes, MYSQL_HEADER_SIZE + packet->length));

    return packet->length <= 4 && column.sequence == 2 && mysql_is_column(&column) ? PROBE_FROM_SERVER : PROBE_NO;
}

static enum probe_result probe_command(struct slice bytes)
{
    struct mysql_packet packet = mysql_packet_at(bytes);

    /* Drivers send the closing of one statement together with the next. */
    while (packet.length == 5 && !packet.sequence && mysql_byte_at(packet.head, 0) == COM_STMT_CLOSE) {
        bytes = slice_skip(bytes, MYSQL_HEADER_SIZE + packet.length);
        packet = mysql_packet_at(bytes);
    }
    int code = mysql_byte_at(packet.head, 0);

    if (packet.sequence || (code >= 0 && code != COM_QUERY && code != COM_STMT_PREPARE && code != COM_STMT_EXECUTE))
        return PROBE_NO;
    if (is_short(bytes, &packet, code == COM_STMT_EXECUTE ? 10 : PROBE_MAX_BYTES))
        return PROBE_MORE;
    struct mysql_packet next = mysql_packet_at(slice_skip(bytes, MYSQL_HEADER_SIZE + packet.length));

    return is_telling_command(&packet) && (!next.sequence || packet.length == MYSQL_FULL_PACKET) ? PROBE_FROM_CLIENT
                                                                                                 : PROBE_NO;
}

static enum probe_result probe_stream(struct slice bytes, bool stream_start)
{
    struct mysql_packet packet = mysql_packet_at(bytes);
    int first = mysql_byte_at(packet.head, 0);
    uint32_t capabilities;

    if (!packet.sequence && first != MYSQL_GREETING && first != MYSQL_ERROR && bytes.length > MYSQL_HEADER_SIZE) {
        /* The server speaks first, so no stream begins with a command. */
        if (stream_start)
            return PROBE_NO;
        return mysql_is_framed_command(bytes) ? PROBE_FROM_CLIENT : probe_command(bytes);
    }
    if (packet.sequence > 2 || (packet.length > MAX_LOGIN_LENGTH && (packet.sequence || stream_start)))
        return PROBE_NO;
    if (is_short(bytes, &packet, PROBED_HEAD))
        return PROBE_MORE;
    if (mysql_is_greeting(&packet, &capabilities) || is_refusal(&packet))
        return PROBE_FROM_SERVER;
    if (mysql_is_login(&packet))
        return PROBE_FROM_CLIENT;
    return packet.sequence == 1 && !stream_start ? probe_response(bytes, &packet) : PROBE_NO;
}

enum probe_result mysql_probe(const struct probe_input *input)
{
    if (input->transport == TRANSPORT_UDP)
        return PROBE_NO;
    enum probe_result result = probe_stream(input->head, input->stream_start);

    return result == PROBE_MORE && input->head.length >= PROBE_MAX_BYTES ? PROBE_NO : result;
}
