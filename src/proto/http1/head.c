#include "proto/http1/head.h"

#include "base/ascii.h"
#include "base/headers.h"

#define CONTENT_LENGTH SLICE("content-length")
#define TRANSFER_ENCODING SLICE("transfer-encoding")
#define VERSION_PREFIX SLICE("HTTP/")

static int note_target(llhttp_t *parser, const char *at, size_t length)
{
    ((struct start_line *)parser->data)->target = (struct slice){at, length};
    return 0;
}

/* llhttp gives only the number. */
static int note_version(llhttp_t *parser, const char *at, size_t length)
{
    ((struct start_line *)parser->data)->version =
        (struct slice){at - VERSION_PREFIX.length, VERSION_PREFIX.length + length};
    return 0;
}

static int pause_parser(llhttp_t *parser)
{
    (void)parser;
    return HPE_PAUSED;
}

static const llhttp_settings_t SETTINGS = {
    .on_url = note_target,
    .on_version = note_version,
    .on_headers_complete = pause_parser,
    .on_chunk_header = pause_parser,
    .on_message_complete = pause_parser,
};

size_t head_parse(llhttp_t *parser, struct slice bytes, enum direction from, struct head *head)
{
    struct start_line *line = &head->line;

    *line = (struct start_line){0};
    llhttp_init(parser, from == FROM_CLIENT ? HTTP_REQUEST : HTTP_RESPONSE, &SETTINGS);
    parser->data = line;
    llhttp_errno_t result = llhttp_execute(parser, bytes.data, bytes.length);
    parser->data = NULL;
    if (result != HPE_PAUSED)
        return 0;
    bytes = slice_head(bytes, (size_t)(llhttp_get_error_pos(parser) - bytes.data));
    llhttp_resume(parser);

    /* llhttp also takes HTTP/0.9, RTSP and ICE. */
    if (line->version.length != START_LINE_VERSION_LENGTH || !slice_starts_with(line->version, VERSION_PREFIX) ||
        (from == FROM_SERVER && parser->status_code < 100) || bytes.data[bytes.length - 2] != '\r')
        return 0;
    if (from == FROM_CLIENT)
        line->method = slice_of(llhttp_method_name(parser->method));
    line->status = parser->status_code;
    line->length = (size_t)((const char *)memchr(bytes.data, '\n', bytes.length) - bytes.data) + 1;
    head->headers = slice_skip(slice_head(bytes, bytes.length - 2), line->length);
    head->framing = parser->flags & F_CHUNKED          ? FRAMING_CHUNKED
                    : parser->flags & F_CONTENT_LENGTH ? FRAMING_LENGTH
                                                       : FRAMING_UNSTATED;
    head->body_length = head->framing == FRAMING_LENGTH ? parser->content_length : 0;
    head->upgrade = parser->flags & F_UPGRADE;
    head->refused = false;
    parser->upgrade = false; /* only the server's answer can end HTTP, and the caller judges that */
    return bytes.length;
}

void head_prepare_body(llhttp_t *parser, const struct head *head)
{
    static const char *const HEADS[] = {
        [FRAMING_UNSTATED] = "HTTP/1.1 200 OK\r\n\r\n",
        [FRAMING_LENGTH] = "HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n",
        [FRAMING_CHUNKED] = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n",
    };

    head_parse(parser, slice_of(HEADS[head->framing]), FROM_SERVER, &(struct head){0});
    parser->content_length = head->body_length;
}

/* Proxies join repeated lengths with commas, so only the first of a list counts. */
static bool parse_length(struct slice value, uint64_t *length)
{
    struct slice digits = headers_next_item(&value, ',');

    *length = 0;
    for (size_t at = 0; at < digits.length; at++) {
        if (!ascii_is_digit(digits.data[at]) || __builtin_mul_overflow(*length, 10, length) ||
            __builtin_add_overflow(*length, digits.data[at] - '0', length))
            return false;
    }
    return digits.length > 0;
}

/* Only the last coding counts. */
static bool is_chunked(struct slice headers)
{
    struct slice last = {0};

    for (struct slice codings; headers_next_named(&headers, TRANSFER_ENCODING, &codings);) {
        while (codings.length)
            last = headers_next_item(&codings, ',');
    }
    return slice_equals_folded(last, SLICE("chunked"));
}

static void find_framing(struct head *head)
{
    struct slice headers = head->headers;
    uint64_t length = 0;

    head->body_length = 0;
    head->framing = is_chunked(headers) ? FRAMING_CHUNKED : FRAMING_UNSTATED;
    if (head->framing == FRAMING_CHUNKED)
        return;
    for (struct slice value; headers_next_named(&headers, CONTENT_LENGTH, &value);) {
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
    head->upgrade = headers_find(head->headers, SLICE("upgrade")).length > 0;
    head->refused = true;
    find_framing(head);
    return from == FROM_CLIENT ? head->line.target.length > 0 : head->line.status > 0;
}

bool head_line_is_framing(struct slice line)
{
    return slice_equals_folded(slice_head(line, CONTENT_LENGTH.length), CONTENT_LENGTH) ||
           slice_equals_folded(slice_head(line, TRANSFER_ENCODING.length), TRANSFER_ENCODING);
}
