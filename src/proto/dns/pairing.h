#ifndef TALKMAP_PROTO_DNS_PAIRING_H
#define TALKMAP_PROTO_DNS_PAIRING_H

#include "proto/common/pending.h"
#include "proto/dns/wire.h"

/* Gives each response the waiting query that has its id and its question. */

/* A zone transfer is one call with many responses. It opens and ends with the zone's SOA record. */
struct dns_transfer {
    uint32_t tag;
    uint32_t serial;
    uint32_t records;   /* counted no further than is needed */
    uint32_t marks_due; /* SOA records with that serial that are yet to come; 0 if no transfer is under way */
};

/* Starts zeroed. */
struct dns_pairing {
    struct pending_queue queries;
    struct dns_transfer transfer;
};

void dns_pairing_ask(struct dns_pairing *pairing, struct parse_context *context, const struct dns_message *query,
                     uint64_t start_ns);
void dns_pairing_answer(struct dns_pairing *pairing, struct parse_context *context, const struct dns_message *response,
                        uint64_t end_ns);

/* Responses went unread, so no waiting query can be called unanswered. One may still be answered. */
void dns_pairing_lose_responses(struct dns_pairing *pairing);

void dns_pairing_expire(struct dns_pairing *pairing, struct parse_context *context);
void dns_pairing_close(struct dns_pairing *pairing, struct parse_context *context, enum close_reason reason);

#endif
