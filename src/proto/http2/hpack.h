#ifndef TALKMAP_PROTO_HTTP2_HPACK_H
#define TALKMAP_PROTO_HTTP2_HPACK_H

#include <nghttp2/nghttp2.h>

#include "base/pool.h"

/* Header decompression that survives a missed beginning. nghttp2's inflater gives up for good at an index that it
 * lacks, so a block is cut into its instructions here, and the inflater gets only those that it can follow.
 *
 * An index counts back from the newest entry. A table that holds only the sender's newest entries therefore gives
 * the right field or none, whatever its size, as long as it is emptied whenever an insertion may have been missed. */

#define HPACK_STATIC_ENTRIES 61

/* Places in the static table. */
enum {
    HPACK_AUTHORITY = 1,
    HPACK_METHOD_GET,
    HPACK_METHOD_POST,
    HPACK_PATH_ROOT,
    HPACK_PATH_INDEX,
    HPACK_SCHEME_HTTP,
    HPACK_SCHEME_HTTPS,
    HPACK_FIRST_STATUS,
    HPACK_LAST_STATUS = 14,
    HPACK_CONTENT_TYPE = 31,
};

enum hpack_kind {
    HPACK_INDEXED,
    HPACK_INSERTED, /* a literal that joins the table */
    HPACK_LITERAL,
    HPACK_RESIZE,
};

struct hpack_instruction {
    enum hpack_kind kind;
    uint32_t number;    /* the index of the field or its name, 0 if the name is spelled out; or the table's size */
    struct slice bytes; /* all of it */
    struct slice name;  /* these two as sent, each with its length in front */
    struct slice value;
};

enum hpack_result {
    HPACK_WHOLE,
    HPACK_SHORT,
    HPACK_BAD,
};

/* Takes one instruction off the front of `block`, if it is whole. Needs no table. */
enum hpack_result hpack_split(struct slice *block, struct hpack_instruction *instruction);

/* One direction's table, in pool memory. Starts zeroed, and must not move. */
struct hpack_decoder {
    nghttp2_hd_inflater *inflater;
    nghttp2_mem memory;
    uint32_t table_size; /* for the next inflater; 0 for the protocol's default */
};

struct hpack_field {
    struct slice name;
    struct slice value;
};

/* Follows any instruction but HPACK_RESIZE. False if the field can't be known; else it is valid until the next use. */
bool hpack_decode(struct hpack_decoder *decoder, struct pool *pool, const struct hpack_instruction *instruction,
                  struct hpack_field *field);
void hpack_resize(struct hpack_decoder *decoder, struct pool *pool, uint32_t size);
/* Says that instructions were missed. It also frees all memory. */
void hpack_forget(struct hpack_decoder *decoder);

#endif
