#ifndef TALKMAP_PROTO_DNS_TEXT_H
#define TALKMAP_PROTO_DNS_TEXT_H

#include "proto/common/endpoint.h"
#include "proto/common/message.h"
#include "proto/dns/wire.h"

/* DNS in words, for statuses, endpoints and samples. */

#define DNS_WORD_SIZE 12

/* Each result is static, or lies in `text`. */
struct slice dns_code_name(unsigned code, char text[DNS_WORD_SIZE]);
/* The type that a query asks for, or else its opcode: `AAAA`, `UPDATE`. */
struct slice dns_method(const struct dns_message *query, char text[DNS_WORD_SIZE]);
/* `A example.com`, `A {id}.example.com`, `PTR {id}.in-addr.arpa`. */
struct slice dns_endpoint(const struct dns_message *query, char text[ENDPOINT_MAX_LENGTH]);

void dns_write_query(struct kept_message *kept, struct pool *pool, const struct dns_message *query);
/* A line for each answer and authority, as in a zone file. */
void dns_write_records(struct kept_message *kept, struct pool *pool, const struct dns_message *response);

#endif
