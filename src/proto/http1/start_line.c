#include "proto/http1/start_line.h"

#include <llhttp.h>

#include "base/macros.h"

/* In a pattern, `#` is any digit. */
#define VERSION_PATTERN "HTTP/#.#"
#define VERSION_LENGTH START_LINE_VERSION_LENGTH
#define STATUS_PATTERN "HTTP/1.# ###"

#define METHOD_NAME(number, name, text) #text,
static const char *const KNOWN_METHODS[] = {HTTP_METHOD_MAP(METHOD_NAME) "QUERY"};

static bool fits(char byte, char pattern)
{
    return pattern == '#' ? byte >= '0' && byte <= '9' : byte == pattern;
}

static bool is_capital(char byte)
{
    return byte >= 'A' && byte <= 'Z';
}

static bool is_space(char byte)
{
    return byte == ' ' || byte == '\t';
}

static bool is_token(char byte)
{
    return is_capital(byte) || (byte > ' ' && byte < 0x7f && !strchr("\"(),/:;<=>?@[\\]{}", byte));
}

static bool begins_as_version(struct slice bytes)
{
    for (size_t at = 0; at < MIN(bytes.length, VERSION_LENGTH); at++) {
        char pattern = VERSION_PATTERN[at];
        if (!fits(bytes.data[at], pattern) && !(is_capital(pattern) && bytes.data[at] == (pattern | 0x20)))
            return false;
    }
    return true;
}

static size_t skip_spaces(struct slice text, size_t at)
{
    while (at < text.length && is_space(text.data[at]))
        at++;
    return at;
}

static struct slice trim_end(struct slice text)
{
    while (text.length && (is_space(text.data[text.length - 1]) || text.data[text.length - 1] == '\r'))
        text.length--;
    return text;
}

/* Each of these two returns whether `text` is, or unless `whole` may become, its kind of line. */
static bool parse_request_line(struct slice text, bool whole, struct start_line *line)
{
    size_t at = 0;

    while (at < text.length && at < START_LINE_MAX_METHOD && is_token(text.data[at]))
        at++;
    if (at == text.length)
        return !whole;
    if (!at || !is_space(text.data[at]))
        return false;
    line->method = slice_head(text, at);
    line->target = trim_end(slice_skip(text, skip_spaces(text, at)));

    size_t length = line->target.length;
    if (length < VERSION_LENGTH + 2 || !is_space(line->target.data[length - VERSION_LENGTH - 1]))
        return !whole;
    struct slice version = slice_skip(line->target, length - VERSION_LENGTH);
    if (!begins_as_version(version))
        return !whole;
    line->version = version;
    line->target = trim_end(slice_head(line->target, length - VERSION_LENGTH));
    return !slice_equals(line->method, SLICE("PRI")); /* the HTTP/2 preface */
}

static bool parse_status_line(struct slice text, bool whole, struct start_line *line)
{
    if (!begins_as_version(text) || (text.length > VERSION_LENGTH && !is_space(text.data[VERSION_LENGTH])))
        return false;
    struct slice code = slice_skip(text, skip_spaces(text, VERSION_LENGTH));
    int status = 0;

    for (size_t at = 0; at < 3; at++) {
        if (at == code.length)
            return !whole;
        if (!fits(code.data[at], '#'))
            return false;
        status = status * 10 + code.data[at] - '0';
    }
    line->version = slice_head(text, VERSION_LENGTH);
    line->status = status;
    return status >= 100 && (code.length == 3 || !fits(code.data[3], '#'));
}

enum start_line_result start_line_parse(struct slice bytes, enum direction from, struct start_line *line)
{
    const char *newline = bytes.length ? memchr(bytes.data, '\n', bytes.length) : NULL;
    struct slice text = newline ? slice_head(bytes, (size_t)(newline - bytes.data)) : bytes;

    *line = (struct start_line){.length = text.length + (newline != NULL)};
    if (!(from == FROM_CLIENT ? parse_request_line(text, newline, line) : parse_status_line(text, newline, line)))
        return START_LINE_BAD;
    return newline ? START_LINE_WHOLE : START_LINE_PARTIAL;
}

bool start_line_method_is_credible(struct slice method)
{
    bool credible = method.length >= 3 && is_capital(method.data[0]);

    for (size_t index = 0; index < ARRAY_LENGTH(KNOWN_METHODS); index++) {
        struct slice known = slice_of(KNOWN_METHODS[index]);
        size_t shared = MIN(known.length, method.length);

        if (!slice_equals(slice_skip(known, known.length - shared), slice_skip(method, method.length - shared)))
            continue;
        if (known.length == method.length)
            return true;
        credible = false;
    }
    for (size_t at = 0; credible && at < method.length; at++)
        credible = is_capital(method.data[at]) || method.data[at] == '-' || method.data[at] == '_';
    return credible;
}

static bool has_control(struct slice text)
{
    for (size_t at = 0; at < text.length; at++) {
        if ((unsigned char)text.data[at] < ' ')
            return true;
    }
    return false;
}

/* A request line too long to show its version must look like nothing else. */
static bool is_long_request(const struct start_line *line)
{
    return start_line_method_is_credible(line->method) && !has_control(line->target) &&
           (slice_starts_with(line->target, SLICE("/")) || slice_starts_with(line->target, SLICE("http")));
}

enum probe_result start_line_probe(const struct probe_input *input)
{
    struct slice head = slice_head(input->head, PROBE_MAX_BYTES);
    bool last_chance = head.length == PROBE_MAX_BYTES;
    struct start_line line;

    if (input->transport == TRANSPORT_UDP)
        return PROBE_NO;
    while (head.length && (head.data[0] == '\r' || head.data[0] == '\n'))
        head = slice_skip(head, 1);
    if (start_line_parse(head, FROM_SERVER, &line) != START_LINE_BAD) {
        if (line.status)
            return PROBE_FROM_SERVER;
        return last_chance ? PROBE_NO : PROBE_MORE;
    }
    enum start_line_result result = start_line_parse(head, FROM_CLIENT, &line);
    if (result == START_LINE_BAD ||
        (!input->stream_start && line.method.length && !start_line_method_is_credible(line.method)))
        return PROBE_NO;
    if (result == START_LINE_WHOLE)
        return PROBE_FROM_CLIENT;
    if (!last_chance)
        return PROBE_MORE;
    return is_long_request(&line) ? PROBE_FROM_CLIENT : PROBE_NO;
}

bool status_search_next(struct status_search *search, struct slice *bytes)
{
    while (bytes->length) {
        char byte = bytes->data[0];
        size_t taken = 1;

        if (fits(byte, STATUS_PATTERN[search->length])) {
            search->seen[search->length++] = byte;
        } else if (search->length) { /* the pattern's first byte is nowhere else in it */
            search->passed_over = true;
            search->length = 0;
            taken = 0;
        } else if (byte != '\r' && byte != '\n') {
            const char *next = memchr(bytes->data, STATUS_PATTERN[0], bytes->length);
            search->passed_over = true;
            taken = next ? (size_t)(next - bytes->data) : bytes->length;
        }
        *bytes = slice_skip(*bytes, taken);
        if (search->length == sizeof search->seen) {
            search->length = 0;
            return true;
        }
    }
    return false;
}
