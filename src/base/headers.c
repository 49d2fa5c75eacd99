#include "base/headers.h"

#include "base/ascii.h"

static struct slice trim(struct slice text)
{
    text = slice_skip(text, ascii_skip(text, 0, ASCII_SPACES));
    while (text.length && ascii_is_one_of(text.data[text.length - 1], ASCII_SPACES))
        text.length--;
    return text;
}

static size_t find_line_end(struct slice lines, size_t at)
{
    return ascii_search(lines, at, SLICE("\n"));
}

bool headers_next(struct slice *lines, struct sample_header *header)
{
    *lines = slice_skip(*lines, ascii_skip(*lines, 0, ASCII_SPACES));
    if (!lines->length)
        return false;

    size_t end = find_line_end(*lines, 0);
    while (ascii_is_one_of(ascii_at(*lines, end + 1), " \t"))
        end = find_line_end(*lines, end + 1);
    struct slice line = slice_head(*lines, end);
    size_t colon = ascii_find(line, 1, ":"); /* from 1: an HTTP/2 pseudo-header begins with one */

    header->name = trim(slice_head(line, colon));
    header->value = trim(slice_skip(line, colon + 1));
    *lines = slice_skip(*lines, end);
    return true;
}

bool headers_next_named(struct slice *lines, struct slice name, struct slice *value)
{
    for (struct sample_header header; headers_next(lines, &header);) {
        if (slice_equals_folded(header.name, name)) {
            *value = header.value;
            return true;
        }
    }
    return false;
}

struct slice headers_find(struct slice lines, struct slice name)
{
    struct slice value;

    return headers_next_named(&lines, name, &value) ? value : SLICE("");
}

struct slice headers_parameter(struct slice value, struct slice name)
{
    for (size_t at = 0; at < value.length; at = ascii_find(value, at, "; \t\"'") + 1) {
        if (!ascii_has_folded(value, at, name))
            continue;
        size_t equals = ascii_skip(value, at + name.length, "* ");
        if (ascii_at(value, equals) != '=')
            continue;
        size_t start = ascii_skip(value, equals + 1, " ");
        const char quote[] = {ascii_at(value, start), '\0'};
        if (ascii_is_one_of(quote[0], "\"'"))
            return ascii_between(value, start + 1, ascii_find(value, start + 1, quote));
        return ascii_between(value, start, ascii_find(value, start, ";,\">" ASCII_SPACES));
    }
    return SLICE("");
}

struct slice headers_next_item(struct slice *list, char separator)
{
    size_t end = ascii_find(*list, 0, (const char[]){separator, '\0'});
    struct slice item = trim(slice_head(*list, end));

    *list = slice_skip(*list, end + 1);
    return item;
}
