#ifndef TALKMAP_TESTS_PARSER_H
#define TALKMAP_TESTS_PARSER_H

#include "talkmap/protocol.h"
#include "talkmap/time.h"

/* Drives one connection of any protocol and records its calls. It aborts where a parser breaks the interface, and
 * needs no test framework. */

/* A call that owns its slices. */
struct recorded_call {
    struct call call;
    struct message request;
    struct message response;
    char *bytes;
};

struct parser {
    const struct protocol *protocol;
    void *state; /* NULL once closed */
    /* A test may change it at any time. It starts at one second, caught up, with a timeout of 60 s, keeping 4 KiB. */
    struct parse_context context;
    struct counters counters;
    size_t split; /* feeds at most this many bytes at once; 0 for no limit */
    struct recorded_call **calls;
    size_t call_count;
    char *summary;
    char names[512]; /* the hosts that it named, as `192.0.2.7=a.test server=b.test ` */
};

struct parser *parser_open(const struct protocol *protocol);
struct parser *parser_open_with_memory(const struct protocol *protocol, size_t pool_cap);
/* Closes it if need be. */
void parser_free(struct parser *parser);

/* On PARSE_OPAQUE these close the parser, and from then on do nothing. */
enum parse_result parser_feed(struct parser *parser, enum direction from, struct slice bytes);
enum parse_result parser_client(struct parser *parser, const char *text);
enum parse_result parser_server(struct parser *parser, const char *text);
enum parse_result parser_gap(struct parser *parser, enum direction from, uint64_t length);

/* Moves the time on and calls `expire`. */
void parser_wait(struct parser *parser, uint64_t duration_ns);
/* Aborts if the parser keeps any memory. */
void parser_close(struct parser *parser, enum close_reason reason);

/* Ends the connection from the server's side. */
void parser_server_leaves(struct parser *parser);

const struct call *parser_call(const struct parser *parser, size_t index);
/* The calls so far, as `GET /a 200 aborted, GET /b unanswered`; outside HTTP, with the endpoint. A call is `late` if
 * the flow has yet to find out whether it was abandoned. Valid until the next use. */
const char *parser_summary(struct parser *parser);

#endif
