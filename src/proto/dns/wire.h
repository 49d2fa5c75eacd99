#ifndef TALKMAP_PROTO_DNS_WIRE_H
#define TALKMAP_PROTO_DNS_WIRE_H

#include <stdint.h>

#include "base/bytes.h"
#include "talkmap/slice.h"

/* Reads a DNS message, which may be cut off or malformed anywhere. */

#define DNS_HEADER_SIZE 12
#define DNS_MAX_NAME 255

enum dns_flag {
    DNS_RESPONSE = 0x8000,
    DNS_TRUNCATED = 0x0200,
    DNS_RECURSION_DESIRED = 0x0100,
    DNS_CODE_MASK = 0x000f,
};

enum dns_opcode {
    DNS_QUERY = 0,
    DNS_STATUS = 2,
    DNS_NOTIFY = 4,
    DNS_UPDATE = 5,
};

enum dns_type {
    DNS_A = 1,
    DNS_NS = 2,
    DNS_CNAME = 5,
    DNS_SOA = 6,
    DNS_PTR = 12,
    DNS_MX = 15,
    DNS_TXT = 16,
    DNS_AAAA = 28,
    DNS_SRV = 33,
    DNS_DNAME = 39,
    DNS_OPT = 41,
    DNS_IXFR = 251,
    DNS_AXFR = 252,
};

#define DNS_CLASS_INTERNET 1
#define DNS_CLASS_MASK 0x7fff /* multicast DNS uses the top bit as a flag */
#define DNS_NOERROR 0
#define DNS_NXDOMAIN 3

/* Labels with their lengths, uncompressed, in lower case and without the root's. */
struct dns_name {
    size_t length;
    char labels[DNS_MAX_NAME];
};

struct dns_message {
    struct slice bytes;
    uint16_t id;
    uint16_t flags;
    uint16_t questions;
    uint16_t answers;
    uint16_t authorities;
    uint16_t additionals;
    enum dns_opcode opcode;
    /* The first question; empty and zero if there is none. */
    struct dns_name name;
    uint16_t type;
    uint16_t class;
    size_t records_at;
};

/* Offsets are within the message. */
struct dns_record {
    size_t name_at;
    size_t data_at;
    struct slice data;
    uint32_t lifetime;
    uint16_t type;
    uint16_t class;
};

static inline bool dns_names_equal(const struct dns_name *one, const struct dns_name *other)
{
    return one->length == other->length && !memcmp(one->labels, other->labels, one->length);
}

/* The label at `*at`, which starts as 0 and moves on. Empty after the last. */
struct slice dns_next_label(const struct dns_name *name, size_t *at);

/* False unless the header and the questions are whole. */
bool dns_read_message(struct dns_message *message, struct slice bytes);
/* These move `at` past what they read, and are false if that is cut off or malformed. */
bool dns_read_name(struct slice bytes, size_t *at, struct dns_name *name);
bool dns_read_record(const struct dns_message *message, size_t *at, struct dns_record *record);

/* Whether the records that the header counts end just where the bytes do. */
bool dns_is_whole(const struct dns_message *message);
/* The response code, with the upper bits that EDNS adds. */
unsigned dns_response_code(const struct dns_message *message);

#endif
