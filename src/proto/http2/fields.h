#ifndef TALKMAP_PROTO_HTTP2_FIELDS_H
#define TALKMAP_PROTO_HTTP2_FIELDS_H

#include "base/macros.h"
#include "proto/http2/hpack.h"
#include "talkmap/protocol.h"

#define HTTP2_MAX_METHOD 32
#define HTTP2_MAX_TARGET (16 * KIB)
#define HTTP2_MAX_AUTHORITY 300
/* Of one block's fields as text. A few bytes on the wire can repeat a long entry without end. */
#define HTTP2_MAX_LINES (64 * KIB)

#define GRPC_NO_STATUS (-1)

enum http2_content {
    CONTENT_UNSTATED,
    CONTENT_GRPC,
    CONTENT_OTHER,
};

/* What one header block says. What it lacks, or what could not be decoded, is empty or 0. */
struct http2_fields {
    struct slice method;
    struct slice path;
    struct slice authority;
    struct buffer lines; /* for a sample, if messages are kept; the caller releases it */
    int status;
    int grpc_status; /* or GRPC_NO_STATUS */
    enum http2_content content;
    bool has_pseudo; /* so it is no block of trailers */
    bool incomplete; /* some field could not be decoded */
};

/* Where the slices lie: the decoder's own copy may be evicted by the next field. */
struct http2_field_text {
    char method[HTTP2_MAX_METHOD];
    char authority[HTTP2_MAX_AUTHORITY];
    char path[HTTP2_MAX_TARGET];
};

/* Every block must come here, wanted or not, since it may change the table. `cut` says that its end is missing. */
void http2_fields_decode(struct hpack_decoder *decoder, struct parse_context *context, struct slice block, bool cut,
                         struct http2_fields *fields, struct http2_field_text *text);

#endif
