#include "proto/http1/head.h"

#include <llhttp.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "proto/common/message.h"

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

/* A parser that has had a start line. It never changes once the program runs, and is copied for each head. */
static llhttp_t before_headers;

__attribute__((constructor)) static void prepare_parser(void)
{
    llhttp_init(&before_headers, HTTP_RESPONSE, &SETTINGS);
    execute(&before_headers, SLICE("HTTP/1.1 200 OK\r\n"));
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

static bool may_change_framing(struct slice line)
{
    switch (line.data[0] | 0x20) {
    case 'c':
        return line.length > CONTENT_LENGTH.length && (line.data[8] | 0x20) == 'l';
    case 't':
    case 'u':
        return (line.data[1] | 0x20) == 'r' || (line.data[1] | 0x20) == 'p';
    default:
        return false;
    }
}

/* Lines are short, so a call to memchr for each would cost more than the search. */
static const char *find_line_feed(const char *at, const char *end)
{
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        int found = _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)at), _mm_set1_epi8('\n')));
        if (found)
            return at + __builtin_ctz((unsigned)found);
    }
#endif
    return memchr(at, '\n', (size_t)(end - at));
}

/* llhttp takes a byte at a time, so it gets only the headers that bear on where the message ends, and a head that has
 * none needs no verdict. `parser` is left alone then. Returns the head's length, or 0 if it is not whole and plain. */
static size_t execute_headers(llhttp_t *parser, struct slice bytes, size_t at)
{
    struct slice unfed = {0};

    while (at < bytes.length) {
        bool last = slice_starts_with(slice_skip(bytes, at), SLICE("\r\n"));
        const char *end = last ? bytes.data + at + 1 : find_line_feed(bytes.data + at, bytes.data + bytes.length);
        if (!end || end[-1] != '\r' || bytes.data[at] == ' ' || bytes.data[at] == '\t')
            return 0;
        struct slice line = {bytes.data + at, (size_t)(end - bytes.data) + 1 - at};
        at += line.length;
        if (last && !unfed.length)
            return at;
        if (!last && !may_change_framing(line))
            continue;
        if (!unfed.length) {
            *parser = before_headers;
            unfed.data = line.data;
        } else if (line.data != unfed.data + unfed.length) {
            if (execute(parser, unfed) != HPE_OK)
                return 0;
            unfed = slice_head(line, 0);
        }
        unfed.length += line.length;
        if (last)
            return execute(parser, unfed) == HPE_CB_HEADERS_COMPLETE ? at : 0;
    }
    return 0;
}

size_t head_parse(struct slice bytes, enum direction from, struct head *head)
{
    llhttp_t parser;

    if (start_line_parse(bytes, from, &head->line) != START_LINE_WHOLE)
        return 0;
    parser.flags = 0;
    size_t length = execute_headers(&parser, bytes, head->line.length);
    /* Which codings are `chunked` differs between llhttp's versions. */
    if (!length || (parser.flags & (F_TRANSFER_ENCODING | F_CHUNKED)) == F_TRANSFER_ENCODING)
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
    llhttp_t parser = before_headers;

    if (execute(&parser, SLICE("Content-Length: ")) != HPE_OK ||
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
