#ifndef TALKMAP_PROTO_MYSQL_SHAPES_H
#define TALKMAP_PROTO_MYSQL_SHAPES_H

#include "proto/mysql/wire.h"
#include "talkmap/protocol.h"

/* Tells packets by their looks, where nothing before them says what they are. */

enum probe_result mysql_probe(const struct probe_input *input);

/* Stores the server's capabilities. */
bool mysql_is_greeting(const struct mysql_packet *packet, uint32_t *capabilities);
/* A request for TLS is one too. */
bool mysql_is_login(const struct mysql_packet *packet);
bool mysql_is_column(const struct mysql_packet *packet);
/* Enough to go on with a connection that is known to be MySQL, but not to know that. */
bool mysql_is_command(const struct mysql_packet *packet);
/* Whether a segment begins with a frame of the compressed protocol that holds a command. */
bool mysql_is_framed_command(struct slice bytes);

/* Finds the SQL in the head of a query or a prepare, behind any query attributes. False if it lies past the head. */
bool mysql_find_statement(const struct mysql_packet *packet, struct slice *text);

#endif
