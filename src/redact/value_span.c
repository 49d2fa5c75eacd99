#include "redact/value_span.h"

#include "base/ascii.h"
#include "redact/wording.h"

#define QUOTES "\"'"

size_t value_span_word_end(struct slice text, size_t at)
{
    while (value_span_is_key_byte(ascii_at(text, at)))
        at++;
    return at;
}

/* The offset after the quote that begins at `at`, backslashes first; `at` if there is none. */
static size_t skip_quote(struct slice text, size_t at)
{
    size_t quote = ascii_skip(text, at, "\\");
    return ascii_is_one_of(ascii_at(text, quote), QUOTES) ? quote + 1 : at;
}

struct separator value_span_separator(struct slice text, size_t key_end)
{
    size_t at = skip_quote(text, key_end);
    struct separator separator = {.quote = ascii_between(text, key_end, at)};

    at += ascii_at(text, at) == ']';
    at = ascii_skip(text, at, separator.quote.length ? ASCII_SPACES : " \t");
    char sign = ascii_at(text, at);
    char next = ascii_at(text, at + 1);
    if (sign == '=' || (sign == ':' && next != ':')) {
        separator.sign = sign;
        separator.end = at + 1 + (sign == '=' && next == '>');
    }
    return separator;
}

struct value_span value_span_string(struct slice text, size_t at)
{
    size_t start = skip_quote(text, at);
    size_t depth = start - at - 1;
    size_t backslashes = 0;

    /* Where the opening quote has `depth` backslashes, one backslash of the content is written as 2 * (depth + 1). */
    for (size_t end = start; end < text.length; end++) {
        if (text.data[end] == text.data[start - 1] && backslashes == depth)
            return (struct value_span){{start, end - depth}, true, end + 1};
        backslashes = text.data[end] == '\\' && backslashes <= 2 * depth ? backslashes + 1 : 0;
    }
    return (struct value_span){{start, text.length}, true, text.length};
}

/* The offset after the object or array at `at`; `at` if there is none. */
static size_t skip_nested(struct slice text, size_t at)
{
    if (!ascii_is_one_of(ascii_at(text, at), "{["))
        return at;
    for (size_t depth = 0; at < text.length;) {
        char byte = text.data[at];
        if (skip_quote(text, at) > at) {
            at = value_span_string(text, at).next;
            continue;
        }
        at = byte == '\\' ? ascii_skip(text, at, "\\") : at + 1;
        depth += ascii_is_one_of(byte, "{[");
        if (ascii_is_one_of(byte, "}]") && !--depth)
            break;
    }
    return at;
}

static bool begins_pair(struct slice text, size_t at)
{
    size_t end = value_span_word_end(text, at);
    return end > at && ascii_at(text, end) == '=';
}

/* The first of `stops`, or the first of `pauses` that another `key=` follows. */
static size_t find_pair_end(struct slice text, size_t at, const char *stops, const char *pauses)
{
    while (at < text.length && !ascii_is_one_of(text.data[at], stops) &&
           !(ascii_is_one_of(text.data[at], pauses) && begins_pair(text, at + 1)))
        at++;
    return at;
}

/* The end of the line, and of the lines below that are indented further than a key that begins its own. */
static size_t find_block_end(struct slice text, size_t key_start, size_t at)
{
    size_t line = key_start;

    while (line && ascii_is_one_of(text.data[line - 1], " \t-"))
        line--;
    size_t end = ascii_find(text, at, "\r\n");
    while (!line || text.data[line - 1] == '\n') {
        size_t content = ascii_skip(text, end, ASCII_SPACES);
        size_t indent = 0;
        while (content - indent > end && ascii_is_one_of(text.data[content - indent - 1], " \t"))
            indent++;
        bool list_item = indent == key_start - line && ascii_has_folded(text, content, SLICE("- ")) &&
                         ascii_is_one_of(ascii_at(text, at), "\r\n");
        if (content == text.length || (indent <= key_start - line && !list_item))
            break;
        end = ascii_find(text, content, "\r\n");
    }
    return end;
}

/* `before` is the byte in front of the key, which tells a form or query from running text. */
static size_t find_assigned_end(struct slice text, char before, size_t at, bool markup)
{
    if (!markup && ascii_is_one_of(before, "&\n"))
        return find_pair_end(text, at, "&\r\n", " ");
    if (ascii_has_folded(text, at, SLICE("Bearer ")) || ascii_has_folded(text, at, SLICE("Basic ")))
        at = ascii_find(text, at, " ") + 1;
    if (markup)
        return ascii_find(text, at, "&<>" QUOTES ASCII_SPACES);
    return find_pair_end(text, at, "&" ASCII_SPACES, ascii_is_one_of(before, "?#") ? "" : ";");
}

/* Where a value of one word ends, if a message goes on behind it, as in `bad token: x1y2z3 has expired`; else 0. */
static size_t find_end_in_sentence(struct slice text, size_t key_start, size_t at)
{
    bool has_scheme = ascii_has_folded(text, at, SLICE("Bearer ")) || ascii_has_folded(text, at, SLICE("Basic "));
    size_t start = has_scheme ? ascii_find(text, at, " ") + 1 : at;
    size_t end = ascii_find(text, start, "&,;=<]}" QUOTES ASCII_SPACES);
    struct slice word = ascii_between(text, start, end);

    if (slice_equals(word, SLICE("REDACTED")) && ascii_is_one_of(ascii_at(text, end), " ,]}"))
        return end;
    size_t space = end + ascii_is_one_of(ascii_at(text, end), ",;");
    if (ascii_at(text, space) != ' ' || !wording_is_mixed(word))
        return 0;
    size_t next_start = space + 1 + (ascii_at(text, space + 1) == '(');
    struct slice next = ascii_between(text, next_start, ascii_find(text, next_start, ":,.=)" ASCII_SPACES));
    bool mid_sentence = ascii_at(text, key_start - 1) == ' ' && ascii_at(text, key_start - 2) > '-';
    return wording_is_common(next) || ((mid_sentence || has_scheme) && wording_is_plain(next)) ? end : 0;
}

struct value_span value_span_find(struct slice text, size_t key_start, struct separator separator, bool markup)
{
    bool bare_key = !separator.quote.length;
    char before = *(key_start ? &text.data[key_start - 1] : "\n");
    size_t start = ascii_skip(text, separator.end, bare_key ? " \t" : ASCII_SPACES);
    size_t end = 0;

    if (skip_quote(text, start) > start) {
        struct value_span string = value_span_string(text, start);
        /* In a form, quotes are part of the value, which may go on after them. */
        if (!bare_key || string.next == text.length ||
            ascii_is_one_of(text.data[string.next], "&,;)]}/<>\\" ASCII_SPACES))
            return string;
        end = string.next;
    } else {
        end = bare_key ? find_end_in_sentence(text, key_start, start) : 0;
        if (end)
            return (struct value_span){{start, end}, false, end};
        end = skip_nested(text, start);
    }

    if (!bare_key)
        end = end > start ? end : ascii_find(text, end, ",}]\r\n");
    else if (separator.sign == '=')
        end = find_assigned_end(text, before, end, markup);
    else
        end = markup ? ascii_find(text, end, "<\r\n") : find_block_end(text, key_start, end);
    while (end > start && ascii_is_one_of(text.data[end - 1], " \t"))
        end--;
    return (struct value_span){{start, end}, false, end};
}
