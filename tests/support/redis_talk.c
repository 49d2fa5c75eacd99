#include "support/redis_talk.h"

#include <stdio.h>

size_t redis_encode(char *wire, size_t size, const char *words)
{
    size_t count = 1;

    for (const char *at = words; *at; at++)
        count += *at == ' ';
    size_t length = (size_t)snprintf(wire, size, "*%zu\r\n", count);
    for (; count && length < size; count--) {
        int word = (int)strcspn(words, " ");

        length += (size_t)snprintf(wire + length, size - length, "$%d\r\n%.*s\r\n", word, word, words);
        words += word + 1;
    }
    return length < size ? length : size - 1;
}

enum parse_result redis_send(struct parser *parser, enum direction from, const char *words)
{
    char wire[1024];

    return parser_feed(parser, from, (struct slice){wire, redis_encode(wire, sizeof wire, words)});
}

void redis_exchange(struct parser *parser, const char *words, const char *reply)
{
    redis_send(parser, FROM_CLIENT, words);
    parser_server(parser, reply);
}
