#ifndef TALKMAP_PROTO_KAFKA_APIS_H
#define TALKMAP_PROTO_KAFKA_APIS_H

#include <stdbool.h>
#include <stdint.h>

/* What talkmap knows of each request: its name, and the layout of the messages that it reads. */

enum kafka_key {
    KEY_PRODUCE = 0,
    KEY_FETCH = 1,
    KEY_METADATA = 3,
    KEY_SASL_HANDSHAKE = 17,
    KEY_API_VERSIONS = 18,
    KEY_SASL_AUTHENTICATE = 36,
};

enum field_kind {
    FIELD_STOP, /* nothing further is of use */
    FIELD_SKIP, /* `size` bytes */
    FIELD_STRING,
    FIELD_BYTES,
    FIELD_NUMBERS, /* an array, of `size` bytes each */
    FIELD_ARRAY,   /* of the fields up to its FIELD_END */
    FIELD_END,
    /* These are reported: first the numbers of `size` bytes, then the texts. */
    FIELD_ERROR,
    FIELD_PARTITION,
    FIELD_ACKS,
    FIELD_WAIT_MS,
    FIELD_TOPIC_ID,
    FIELD_TOPIC,
    FIELD_MESSAGE,
};

struct field {
    uint8_t kind;
    uint8_t size;
    uint8_t first_version;
    uint8_t last_version;
};

struct api {
    const char *name;
    uint8_t first_flexible;
    uint8_t last_version;        /* of those whose layout is known */
    const struct field *request; /* either may be NULL */
    const struct field *response;
};

/* NULL for a key that is not known. */
const struct api *kafka_api(uint16_t key);
/* NULL for a code that has no short name. */
const char *kafka_error_name(int16_t code);
/* A rebalance or a negotiation goes through some codes as a matter of course. */
bool kafka_is_failure(uint16_t key, int16_t code);

#endif
