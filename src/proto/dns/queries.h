#ifndef TALKMAP_PROTO_DNS_QUERIES_H
#define TALKMAP_PROTO_DNS_QUERIES_H

#include "proto/common/pairing.h"
#include "proto/dns/wire.h"

/* What queries and responses mean. A response belongs to the waiting query that has its id and its question. */

/* A zone transfer is one call with many responses. It opens and ends with the zone's SOA record. */
struct dns_transfer {
    const struct exchange *call; /* NULL if none is under way */
    uint32_t serial;
    uint32_t records;   /* counted no further than is needed */
    uint32_t marks_due; /* SOA records with that serial that are yet to come */
};

/* Starts zeroed. */
struct dns_queries {
    struct pairing pairing;
    struct dns_transfer transfer;
    bool closing; /* a response that is taken now lacks its end */
};

extern const struct pairing_rules DNS_RULES;

void dns_take_query(struct dns_queries *queries, struct parse_context *context, const struct dns_message *query,
                    uint64_t start_ns);
void dns_take_response(struct dns_queries *queries, struct parse_context *context, const struct dns_message *response,
                       uint64_t end_ns);

#endif
