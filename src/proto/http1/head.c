#include "proto/http1/head.h"

#include <llhttp.h>

#include "proto/message.h"

#define CONTENT_LENGTH SLICE("content-length")
#define TRANSFER_ENCODING SLICE("transfer-encoding")

/* llhttp can't skip bytes, so it is stopped before every body. Nothing of it then outlives a head. */
static int stop_after_headers(llhttp_t *parser)
{
    (void)parser;
    return -1;
}

static const llhttp_settings_t SETTINGS = {.on_headers_complete = stop_after_headers};

static llhttp_errno_t execute(llhttp_t *parser, struct slice bytes)
{
    return llhttp_execute(parser, bytes.data, bytes.length);
}

static void take_framing(const llhttp_t *parser, struct head *head)
{
    head->framing = FRAMING_UNSTATED;
    head->body_length = 0;
    if (parser->flags & F_CHUNKED) {
        head->framing = FRAMING_CHUNKED;
    } else if (parser->flags & F_CONTENT_LENGTH) {
        head->framing = FRAMING_LENGTH;
        head->body_length = parser->content_length;
    }
}

size_t head_parse(struct slice bytes, enum direction from, struct head *head)
{
    const struct slice ending = SLICE("\r\n\r\n");
    llhttp_t parser;

    if (start_line_parse(bytes, from, &head->line) != START_LINE_WHOLE)
        return 0;
    llhttp_init(&parser, from == FROM_CLIENT ? HTTP_REQUEST : HTTP_RESPONSE, &SETTINGS);
    if (execute(&parser, bytes) != HPE_CB_HEADERS_COMPLETE)
        return 0;
    /* What else ends a head, and which codings are `chunked`, differs between llhttp's versions. */
    size_t length = (size_t)(llhttp_get_error_pos(&parser) - bytes.data);
    if (length < head->line.length + 2 || !slice_starts_with(slice_skip(bytes, length - ending.length), ending) ||
        (parser.flags & (F_TRANSFER_ENCODING | F_CHUNKED)) == F_TRANSFER_ENCODING)
        return 0;
    head->headers = slice_skip(slice_head(bytes, length - 2), head->line.length);
    head->upgrade = parser.flags & F_UPGRADE;
    take_framing(&parser, head);
    return length;
}

/* Has llhttp judge one Content-Length. Proxies join repeated ones with commas, so only the first of a list counts. */
static bool parse_length(struct slice value, uint64_t *length)
{
    const char *comma = value.length ? memchr(value.data, ',', value.length) : NULL;
    llhttp_t parser;

    llhttp_init(&parser, HTTP_RESPONSE, &SETTINGS);
    if (execute(&parser, SLICE("HTTP/1.1 200 OK\r\nContent-Length: ")) != HPE_OK ||
        execute(&parser, comma ? slice_head(value, (size_t)(comma - value.data)) : value) != HPE_OK ||
        execute(&parser, SLICE("\r\n\r\n")) != HPE_CB_HEADERS_COMPLETE)
        return false;
    *length = parser.content_length;
    return parser.flags & F_CONTENT_LENGTH;
}

static bool is_chunked(struct slice headers)
{
    const struct slice chunked = SLICE("chunked");
    struct slice codings = {0};

    for (struct slice value; message_next_header(&headers, TRANSFER_ENCODING, &value);)
        codings = value;
    return codings.length >= chunked.length &&
           slice_equals_folded(slice_skip(codings, codings.length - chunked.length), chunked);
}

static void find_framing(struct head *head)
{
    struct slice headers = head->headers;
    uint64_t length = 0;

    head->body_length = 0;
    head->framing = is_chunked(headers) ? FRAMING_CHUNKED : FRAMING_UNSTATED;
    if (head->framing == FRAMING_CHUNKED)
        return;
    for (struct slice value; message_next_header(&headers, CONTENT_LENGTH, &value);) {
        if (!parse_length(value, &length) || (head->framing == FRAMING_LENGTH && length != head->body_length)) {
            head->framing = FRAMING_BROKEN;
            head->body_length = 0;
            return;
        }
        head->framing = FRAMING_LENGTH;
        head->body_length = length;
    }
}

bool head_parse_leniently(struct slice lines, enum direction from, struct head *head)
{
    if (start_line_parse(lines, from, &head->line) == START_LINE_BAD)
        return false;
    head->headers = slice_skip(lines, head->line.length);
    while (head->headers.length && head->headers.data[head->headers.length - 1] != '\n')
        head->headers.length--;
    head->upgrade = message_has_header(head->headers, SLICE("upgrade"));
    find_framing(head);
    return from == FROM_CLIENT ? head->line.target.length > 0 : head->line.status > 0;
}

bool head_line_is_framing(struct slice line)
{
    return slice_equals_folded(slice_head(line, CONTENT_LENGTH.length), CONTENT_LENGTH) ||
           slice_equals_folded(slice_head(line, TRANSFER_ENCODING.length), TRANSFER_ENCODING);
}
