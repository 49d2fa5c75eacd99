#include "proto/http2/frame.h"
#include "proto/http2/http2.h"
#include "support/parser_fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice phrases[] = {
        HTTP2_PREFACE,
        SLICE("\0\0\0\4\0\0\0\0\0"),                 /* SETTINGS */
        SLICE("\0\0\6\1\5\0\0\0\1\x82\x86\x44\2/a"), /* a whole request */
        SLICE("\0\0\x15\1\4\0\0\0\3\x83\x86\xbe\x5f\x10"
              "application/grpc"),                                 /* a gRPC request's head */
        SLICE("\0\0\x0a\1\x28\0\0\0\5\1\0\0\0\0\0\x83\x86\xc5\0"), /* padded, with a priority */
        SLICE("\0\0\3\x09\4\0\0\0\5\x7e\1x"),                      /* its CONTINUATION */
        SLICE("\0\0\1\1\4\0\0\0\1\x88"),                           /* 200 */
        SLICE("\0\0\5\1\4\0\0\0\3\x48\3"
              "103"),                              /* an interim response */
        SLICE("\0\0\7\1\4\0\0\0\3\x88\x5a\4gzip"), /* an encoded body's head */
        SLICE("\0\0\x0f\1\5\0\0\0\3\x40\x0bgrpc-status\1"
              "5"),                                      /* trailers */
        SLICE("\0\0\4\1\5\0\0\0\5\x3f\xe1\x7f\xbe"),     /* a new table size */
        SLICE("\0\0\5\0\0\0\0\0\3\0\0\0\0\0"),           /* DATA */
        SLICE("\0\0\4\0\x09\0\0\0\1\1ab\0"),             /* the last DATA, padded */
        SLICE("\0\x40\0\0\0\0\0\0\3"),                   /* a long DATA's header */
        SLICE("\0\0\4\3\0\0\0\0\3\0\0\0\x08"),           /* RST_STREAM */
        SLICE("\0\0\x08\7\0\0\0\0\0\0\0\0\1\0\0\0\0"),   /* GOAWAY */
        SLICE("\0\0\7\5\4\0\0\0\1\0\0\0\2\x82\x86\x84"), /* PUSH_PROMISE */
    };

    parser_fuzz(&(struct fuzz_subject){&HTTP2_PROTOCOL, phrases, ARRAY_LENGTH(phrases)}, data, size);
    return 0;
}
