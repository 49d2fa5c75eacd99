#include "proto/redis/resp.h"

#include "base/macros.h"

#define CRLF_LENGTH 2
#define MAX_DIGITS 11

enum stage {
    AT_TYPE,
    IN_LENGTH,
    AT_LENGTH_END, /* between CR and LF */
    IN_STRING,
    IN_LINE,
    AT_LINE_END,
};

static void advance(struct slice *bytes, size_t length)
{
    bytes->data += length;
    bytes->length -= length;
}

/* Counts a finished element, and closes the aggregates that it completes. */
static void end_element(struct resp_reader *reader, struct resp_token *token)
{
    while (reader->depth) {
        struct resp_level *level = &reader->levels[reader->depth - 1];

        if (--level->left || level->streamed)
            return;
        reader->depth--;
        token->closed++;
        if (level->type == '|') /* attributes describe the next element, and are none themselves */
            return;
    }
    reader->begun = false;
    token->ends_message = true;
}

static enum resp_result end_scalar(struct resp_reader *reader, struct resp_token *token)
{
    reader->stage = AT_TYPE;
    token->ends = true;
    end_element(reader, token);
    return RESP_TOKEN;
}

static enum resp_result open_aggregate(struct resp_reader *reader, struct resp_token *token)
{
    bool streamed = reader->sign == '?';
    bool attributes = reader->type == '|';
    uint64_t count = reader->number * (attributes || reader->type == '%' ? 2 : 1);

    reader->stage = AT_TYPE;
    if (!count && !streamed) {
        token->ends = true;
        return attributes ? RESP_TOKEN : end_scalar(reader, token);
    }
    if (count > UINT32_MAX)
        return RESP_BAD;
    if (reader->depth < RESP_MAX_DEPTH) {
        reader->levels[reader->depth++] = (struct resp_level){(uint32_t)count, reader->type, streamed};
        return RESP_TOKEN;
    }
    struct resp_level *deepest = &reader->levels[RESP_MAX_DEPTH - 1];
    count += deepest->left - !attributes;
    if (streamed || deepest->streamed || count > UINT32_MAX)
        return RESP_BAD;
    deepest->left = (uint32_t)count;
    token->type = '.'; /* it has no brackets of its own */
    return RESP_TOKEN;
}

static enum resp_result close_streamed(struct resp_reader *reader, struct resp_token *token)
{
    if (!reader->depth || !reader->levels[reader->depth - 1].streamed)
        return RESP_BAD;
    reader->levels[reader->depth - 1].streamed = false;
    reader->levels[reader->depth - 1].left = 1;
    token->opens = false;
    return end_scalar(reader, token);
}

static enum resp_result end_string(struct resp_reader *reader, struct resp_token *token)
{
    reader->stage = AT_TYPE;
    return reader->chunked ? RESP_TOKEN : end_scalar(reader, token);
}

static enum resp_result read_string(struct resp_reader *reader, struct slice *bytes, struct resp_token *token)
{
    token->text = slice_head(*bytes, reader->number - MIN(reader->number, CRLF_LENGTH));
    advance(bytes, token->text.length);
    reader->number -= token->text.length;
    for (; reader->number && bytes->length; reader->number--, advance(bytes, 1)) {
        if (bytes->data[0] != (reader->number == CRLF_LENGTH ? '\r' : '\n'))
            return RESP_BAD;
    }
    return reader->number ? RESP_TOKEN : end_string(reader, token);
}

static enum resp_result read_line(struct resp_reader *reader, struct slice *bytes, struct resp_token *token)
{
    if (reader->stage == IN_LINE) {
        const char *end = memchr(bytes->data, '\r', bytes->length);

        token->text = slice_head(*bytes, end ? (size_t)(end - bytes->data) : bytes->length);
        advance(bytes, token->text.length + (end != NULL));
        reader->stage = end ? AT_LINE_END : IN_LINE;
    }
    if (!bytes->length)
        return RESP_TOKEN;
    if (bytes->data[0] != '\n')
        return RESP_BAD;
    advance(bytes, 1);
    return end_scalar(reader, token);
}

static enum resp_result end_length(struct resp_reader *reader, struct slice *bytes, struct resp_token *token)
{
    token->opens = reader->type != ';';
    token->length = reader->number;
    if (reader->type == '.')
        return close_streamed(reader, token);
    if (reader->sign == '-') {
        token->type = '_';
        token->length = 0;
        return reader->number == 1 && !reader->chunked ? end_scalar(reader, token) : RESP_BAD;
    }
    if (reader->sign ? reader->digits || reader->chunked : !reader->digits)
        return RESP_BAD;
    if (resp_is_aggregate(reader->type))
        return open_aggregate(reader, token);
    if (reader->sign || (reader->chunked && !reader->number)) { /* a streamed string begins, or ends */
        reader->chunked = !reader->chunked;
        return end_string(reader, token);
    }
    reader->stage = IN_STRING;
    reader->number += CRLF_LENGTH;
    return read_string(reader, bytes, token);
}

static enum resp_result read_length(struct resp_reader *reader, struct slice *bytes, struct resp_token *token)
{
    while (bytes->length) {
        char byte = bytes->data[0];

        advance(bytes, 1);
        if (reader->stage == AT_LENGTH_END)
            return byte == '\n' ? end_length(reader, bytes, token) : RESP_BAD;
        if (byte >= '0' && byte <= '9' && reader->digits++ < MAX_DIGITS)
            reader->number = reader->number * 10 + (uint64_t)(byte - '0');
        else if (byte == '\r')
            reader->stage = AT_LENGTH_END;
        else if ((byte == '-' || byte == '?') && !reader->digits && !reader->sign)
            reader->sign = byte;
        else
            return RESP_BAD;
    }
    return RESP_MORE;
}

static bool read_type(struct resp_reader *reader, char type)
{
    static const uint8_t STAGES[UINT8_MAX + 1] = {
        ['+'] = IN_LINE,   ['-'] = IN_LINE,   [':'] = IN_LINE,   ['_'] = IN_LINE,   [','] = IN_LINE,
        ['#'] = IN_LINE,   ['('] = IN_LINE,   ['$'] = IN_LENGTH, ['!'] = IN_LENGTH, ['='] = IN_LENGTH,
        [';'] = IN_LENGTH, ['*'] = IN_LENGTH, ['%'] = IN_LENGTH, ['~'] = IN_LENGTH, ['>'] = IN_LENGTH,
        ['|'] = IN_LENGTH, ['.'] = IN_LENGTH,
    };

    reader->stage = STAGES[(uint8_t)type];
    reader->type = type;
    reader->number = reader->digits = 0;
    reader->sign = '\0';
    reader->begun = true;
    return reader->stage != AT_TYPE && reader->chunked == (type == ';');
}

static void begin_token(const struct resp_reader *reader, struct resp_token *token)
{
    const struct resp_level *level = reader->depth ? &reader->levels[reader->depth - 1] : NULL;

    *token = (struct resp_token){
        .type = reader->type,
        .depth = reader->depth,
        .is_value = level && (level->type == '%' || level->type == '|') && level->left % 2,
    };
}

enum resp_result resp_read(struct resp_reader *reader, struct slice *bytes, struct resp_token *token)
{
    bool at_type = reader->stage == AT_TYPE;

    if (!bytes->length)
        return RESP_MORE;
    if (at_type) {
        if (!read_type(reader, bytes->data[0]))
            return RESP_BAD;
        advance(bytes, 1);
    }
    begin_token(reader, token);
    if (reader->stage == IN_STRING)
        return read_string(reader, bytes, token);
    if (reader->stage == IN_LENGTH || reader->stage == AT_LENGTH_END)
        return read_length(reader, bytes, token);
    token->opens = at_type;
    return read_line(reader, bytes, token);
}

bool resp_skip(struct resp_reader *reader, uint64_t length, struct resp_token *token)
{
    if (reader->stage != IN_STRING || length > reader->number)
        return false;
    begin_token(reader, token);
    reader->number -= length;
    if (!reader->number)
        end_string(reader, token);
    return true;
}
