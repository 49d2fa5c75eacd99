#ifndef TALKMAP_PROTO_REDIS_RESP_H
#define TALKMAP_PROTO_REDIS_RESP_H

#include <stdint.h>

#include "talkmap/slice.h"

/* Cuts RESP2 and RESP3 into tokens, however the bytes are split. It keeps no text, so a value may have any size. */

/* Deeper aggregates are still framed rightly: their elements count as those of the deepest one that is tracked. */
#define RESP_MAX_DEPTH 16

struct resp_level {
    uint32_t left; /* elements; a streamed aggregate counts down from an even number too, for `is_value` */
    char type;
    bool streamed;
};

/* Starts zeroed. */
struct resp_reader {
    uint64_t number; /* the length being read; then what is left of a string, with its CRLF */
    uint8_t stage;
    uint8_t digits;
    uint8_t depth;
    char type;
    char sign; /* `-` or `?` in place of a length */
    bool chunked;
    bool begun; /* within a message */
    struct resp_level levels[RESP_MAX_DEPTH];
};

/* The head of an aggregate, or a piece of a scalar. */
struct resp_token {
    struct slice text;
    uint64_t length; /* if `opens`: a string's bytes, or an aggregate's elements or pairs; 0 if streamed */
    char type;       /* RESP's own byte, but `_` for every null */
    uint8_t depth;   /* the aggregates around it */
    uint8_t closed;  /* how many of those end with it; their types are still in `levels` */
    bool opens;      /* the element's first token */
    bool ends;       /* the last token of a scalar or of an empty aggregate */
    bool is_value;   /* it follows its key in a map */
    bool ends_message;
};

enum resp_result {
    RESP_TOKEN,
    RESP_MORE, /* every byte was taken */
    RESP_BAD,  /* zero the reader before using it again */
};

/* Takes one token from the front of `bytes`. */
enum resp_result resp_read(struct resp_reader *reader, struct slice *bytes, struct resp_token *token);

/* Passes over bytes that were not seen. False unless they all lie within one string of known length. */
bool resp_skip(struct resp_reader *reader, uint64_t length, struct resp_token *token);

static inline bool resp_is_aggregate(char type)
{
    return type == '*' || type == '%' || type == '~' || type == '>' || type == '|';
}

#endif
