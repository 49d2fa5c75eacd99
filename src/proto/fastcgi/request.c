/* Makes an HTTP request of the parameters that the web server has made of one. */
#include <ctype.h>

#include "base/ascii.h"
#include "base/bytes.h"
#include "proto/fastcgi/connection.h"

#define LONG_LENGTH 0x80

struct parameter {
    struct slice name;
    struct slice value;
};

/* SIZE_MAX if the bytes end first. */
static size_t take_length(struct slice *rest)
{
    size_t size = rest->length && rest->data[0] & LONG_LENGTH ? 4 : 1;

    if (rest->length < size)
        return SIZE_MAX;
    size_t length = size == 1 ? (uint8_t)rest->data[0] : read_big_32(rest->data) & INT32_MAX;
    *rest = slice_skip(*rest, size);
    return length;
}

/* One that is cut short is left out, since half a value could pass the redaction. */
static bool take_parameter(struct slice *rest, struct parameter *parameter)
{
    size_t name_length = take_length(rest);
    size_t value_length = take_length(rest);

    if (name_length > rest->length || value_length > rest->length - name_length)
        return false;
    *parameter =
        (struct parameter){slice_head(*rest, name_length), slice_head(slice_skip(*rest, name_length), value_length)};
    *rest = slice_skip(*rest, name_length + value_length);
    return true;
}

/* A later one replaces an earlier one, as it does in PHP. */
static struct slice find_parameter(struct slice rest, struct slice name, struct slice otherwise)
{
    for (struct parameter parameter; take_parameter(&rest, &parameter);) {
        if (parameter.value.length && slice_equals(parameter.name, name))
            otherwise = parameter.value;
    }
    return otherwise;
}

/* Empty for a parameter that was no header. Those hold the server's own settings, and often its passwords. */
static struct slice header_name(struct slice name)
{
    if (slice_equals(name, SLICE("CONTENT_TYPE")) || slice_equals(name, SLICE("CONTENT_LENGTH")))
        return name;
    if (!slice_starts_with(name, SLICE("HTTP_")) || slice_equals(name, SLICE("HTTP_CONTENT_TYPE")) ||
        slice_equals(name, SLICE("HTTP_CONTENT_LENGTH")))
        return SLICE("");
    return slice_skip(name, strlen("HTTP_"));
}

static void write_headers(struct buffer *lines, struct pool *pool, struct slice rest)
{
    for (struct parameter parameter; take_parameter(&rest, &parameter);) {
        struct slice name = header_name(parameter.name);
        if (!name.length || !parameter.value.length ||
            !buffer_reserve(lines, pool, name.length + parameter.value.length + strlen(": \n")))
            continue;
        char *end = lines->data + lines->length;
        for (size_t at = 0; at < name.length; at++)
            *end++ = (char)(ascii_is_alphanumeric(name.data[at]) ? tolower((unsigned char)name.data[at]) : '-');
        end = mempcpy(end, ": ", strlen(": "));
        for (size_t at = 0; at < parameter.value.length; at++)
            *end++ = (char)(ascii_is_one_of(parameter.value.data[at], "\r\n") ? ' ' : parameter.value.data[at]);
        *end++ = '\n';
        lines->length = (size_t)(end - lines->data);
    }
}

void fastcgi_add_request(struct fastcgi_connection *connection, struct parse_context *context)
{
    struct slice parameters = buffer_slice(&connection->parameters);
    const struct request request = {
        .start_ns = connection->opening_ns,
        .method = find_parameter(parameters, SLICE("REQUEST_METHOD"), SLICE("")),
        .name = find_parameter(parameters, SLICE("REQUEST_URI"),
                               find_parameter(parameters, SLICE("SCRIPT_NAME"), SLICE(""))),
        .id = connection->opening_id,
    };
    struct exchange *exchange = pairing_add(&connection->pairing, context, &request);
    struct buffer lines = {0};

    if (exchange && context->messages.keep) {
        write_headers(&lines, context->pool, parameters);
        exchange_begin_message(exchange, context, FROM_CLIENT, buffer_slice(&lines), 0);
    }
    buffer_release(&lines, context->pool);
    buffer_release(&connection->parameters, context->pool);
    connection->opening_id = 0;
}
