#include "base/macros.h"
#include "proto/mysql/mysql.h"
#include "support/parser_fuzzing.h"

#define LOGIN_FILLER "\0\0\0\1\x21\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice phrases[] = {
        SLICE("\x1e\0\0\0\n8\0\1\0\0\0saltsalt\0\xff\xff\x21\2\0\xff\xff\x15\0\0\0\0\0\0"),
        SLICE("\x23\0\0\1\0\2\0\0" LOGIN_FILLER "u\0\0"),
        SLICE("\x23\0\0\1\x20\2\0\1" LOGIN_FILLER "u\0\0"), /* with compression */
        SLICE("\x20\0\0\1\0\x0a\0\0" LOGIN_FILLER),         /* for TLS */
        SLICE("\x10\0\0\0\3select * from a"),
        SLICE("\x13\0\0\0\3\1\1\0\1\xfe\0\1n\1vselect 1"),
        SLICE("\xff\xff\xff\0\3select"),
        SLICE("\x09\0\0\0\x16select ?"),
        SLICE("\x0a\0\0\0\x17\1\0\0\0\1\1\0\0\0"),
        SLICE("\x0a\0\0\0\x17\xff\xff\xff\xff\0\1\0\0\0"),
        SLICE("\5\0\0\0\x19\xff\xff\xff\xff"),
        SLICE("\x09\0\0\0\x1c\1\0\0\0\1\0\0\0"),
        SLICE("\3\0\0\0\x11u\0"),
        SLICE("\1\0\0\0\x1f"),
        SLICE("\7\0\0\1\0\0\0\2\0\0\0"),
        SLICE("\7\0\0\1\0\0\0\x0a\0\0\0"),
        SLICE("\x0c\0\0\1\xff\x7a\4#42S02a'b"),
        SLICE("\x0c\0\0\1\0\1\0\0\0\0\0\1\0\0\0\0"),
        SLICE("\1\0\0\1\1"),
        SLICE("\2\0\0\1\1\0"),
        SLICE("\4\0\0\2\003def"),
        SLICE("\5\0\0\3\xfe\0\0\x42\0"),
        SLICE("\2\0\0\4\1a\5\0\0\5\xfe\0\0\2\0"),
        SLICE("\2\0\0\1\xfb/"),
        SLICE("\0\0\0\2"),
        SLICE("\x0d\0\0\0\0\0\0\x09\0\0\0\3select 1"),
        SLICE("\x16\0\0\1\x0b\0\0\x78\1\1\x0b\0\xf4\xff\7\0\0\1\0\0\0\2\0\0\0\0\x68\0\x0b"),
    };

    parser_fuzz(&(struct fuzz_subject){&MYSQL_PROTOCOL, phrases, ARRAY_LENGTH(phrases)}, data, size);
    return 0;
}
