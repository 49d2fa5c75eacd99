#include "base/macros.h"
#include "proto/memcached/memcached.h"
#include "support/parser_fuzzing.h"

#define REST_OF_HEADER "\0\0\0\0\0\0\0\0\0\0\0\0"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice phrases[] = {
        SLICE("get a b\r\n"),
        SLICE("set a 0 0 1\r\n"),
        SLICE("delete a noreply\r\n"),
        SLICE("mg a v q k O1\r\n"),
        SLICE("ms a 1 q\r\nx\r\n"),
        SLICE("mn\r\nstats\r\n"),
        SLICE("VALUE a 0 1\r\n"),
        SLICE("VA 1 O1\r\n"),
        SLICE("x\r\n"),
        SLICE("END\r\n"),
        SLICE("STORED\r\nMN\r\n"),
        SLICE("STAT a 1\r\nkey=a\n"),
        SLICE("SERVER_ERROR a\r\n"),
        SLICE("\x80\x0d\0\1\0\0\0\0\0\0\0\1" REST_OF_HEADER "a"),
        SLICE("\x80\x10\0\0\0\0\0\0\0\0\0\0" REST_OF_HEADER),
        SLICE("\x81\x0d\0\0\4\0\0\x82\0\0\0\x09" REST_OF_HEADER),
        SLICE("\x81\x10\0\0\0\0\0\0\0\0\0\0" REST_OF_HEADER),
    };

    parser_fuzz(&(struct fuzz_subject){&MEMCACHED_PROTOCOL, phrases, ARRAY_LENGTH(phrases)}, data, size);
    return 0;
}
