#ifndef TALKMAP_TESTS_MYSQL_PACKETS_H
#define TALKMAP_TESTS_MYSQL_PACKETS_H

#include "proto/mysql/wire.h"
#include "support/parser.h"

/* Writes MySQL packets, numbering them in turn. */

#define MYSQL_USUAL_CAPABILITIES 0x000fa28dU
#define MYSQL_PASSWORD "hunter2"

struct packets {
    char data[8192];
    size_t length;
    uint8_t sequence; /* of the next */
    bool omits_eof;
};

static inline struct slice packets_bytes(const struct packets *packets)
{
    return (struct slice){packets->data, packets->length};
}

void packets_add(struct packets *packets, struct slice payload);
/* Starts the numbers again. */
void packets_command(struct packets *packets, uint8_t code, struct slice rest);
void packets_execute(struct packets *packets, uint32_t id, uint8_t flags);
void packets_greeting(struct packets *packets, uint32_t capabilities);
/* With MYSQL_CAN_TLS, the login that comes within TLS. */
void packets_login(struct packets *packets, uint32_t capabilities);

void packets_ok(struct packets *packets, uint8_t affected, uint8_t status);
void packets_error(struct packets *packets, uint16_t number, const char *message);
/* What ends rows: an EOF, or the OK in its place. */
void packets_end(struct packets *packets, uint8_t status);
/* Their definitions, and the EOF unless that is omitted. */
void packets_definitions(struct packets *packets, size_t count);
/* A result set of two columns, without its end. */
void packets_rows(struct packets *packets, size_t count);
void packets_prepared(struct packets *packets, uint8_t id, uint8_t parameters, uint8_t columns);

/* Feeds them and empties `packets`, ready for the response to a command. */
enum parse_result packets_send(struct packets *packets, struct parser *parser, enum direction from);

#endif
