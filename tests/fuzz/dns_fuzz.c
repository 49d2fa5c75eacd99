#include "base/macros.h"
#include "proto/dns/dns.h"
#include "support/parser_fuzzing.h"

#define QUESTION "\1a\4test\0\0\1\0\1"
#define TRANSFER "\1a\4test\0\0\xfc\0\1"
#define SOA "\xc0\x0c\0\6\0\1\0\0\0\5\0\x16\0\0\0\0\0\7\0\0\0\1\0\0\0\2\0\0\0\3\0\0\0\4"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice phrases[] = {
        SLICE("\0\7\1\0\0\1\0\0\0\0\0\0" QUESTION),
        SLICE("\0\7\x81\x83\0\1\0\0\0\0\0\0" QUESTION),
        SLICE("\0\7\1\0\0\1\0\0\0\0\0\0" TRANSFER),
        SLICE("\0\7\x81\x80\0\1\0\1\0\0\0\0" TRANSFER SOA),
        SLICE("\0\7\x81\x80\0\1\0\2\0\0\0\0" QUESTION "\xc0\x0c\0\5\0\1\0\0\0\5\0\2\xc0\x0e"
              "\xc0\x0e\0\1\0\1\0\0\0\5\0\4\xc0\0\2\7"),
        SLICE("\0\7\x81\x81\0\0\0\0\0\0\0\0"),
        /* Their lengths, for TCP. */
        SLICE("\0\x18"),
        SLICE("\0\x3a"),
        SLICE("\0\x36"),
        SLICE("\0\x0c"),
    };

    parser_fuzz(&(struct fuzz_subject){&DNS_PROTOCOL, phrases, ARRAY_LENGTH(phrases)}, data, size);
    return 0;
}
