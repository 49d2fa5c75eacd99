#ifndef TALKMAP_TESTS_DNS_TALK_H
#define TALKMAP_TESTS_DNS_TALK_H

#include "support/parser.h"

/* Builds DNS messages. */

#define QUERY_FLAGS 0x0100
#define RESPONSE_FLAGS 0x8180

enum draft_section {
    DRAFT_ANSWERS = 6,
    DRAFT_AUTHORITIES = 8,
    DRAFT_ADDITIONALS = 10,
};

struct draft {
    char bytes[2048]; /* the length that TCP needs, then the message */
    size_t length;
};

/* With a NULL name it has no question. */
struct draft draft_begin(unsigned id, unsigned flags, const char *name, unsigned type);
/* A NULL name points at the question's. */
void draft_add(struct draft *draft, enum draft_section section, const char *name, unsigned type, uint32_t lifetime,
               struct slice data);
struct slice draft_bytes(const struct draft *draft, enum transport transport);

/* From the side that its flags say, over the parser's transport. */
void draft_send(struct parser *parser, struct draft draft);

#endif
