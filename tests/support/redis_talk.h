#ifndef TALKMAP_TESTS_REDIS_TALK_H
#define TALKMAP_TESTS_REDIS_TALK_H

#include "support/parser.h"

/* Sends words that spaces separate as an array of strings. */
enum parse_result redis_send(struct parser *parser, enum direction from, const char *words);

/* A command, and then the server's bytes as they are. */
void redis_exchange(struct parser *parser, const char *words, const char *reply);

/* Writes such an array, and returns its length. */
size_t redis_encode(char *wire, size_t size, const char *words);

#endif
