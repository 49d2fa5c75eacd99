#include "base/macros.h"
#include "proto/fastcgi/fastcgi.h"
#include "support/parser_fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice phrases[] = {
        SLICE("\1\1\0\1\0\x08\0\0\0\1\0\0\0\0\0\0"),
        SLICE("\1\1\0\2\0\x08\0\0\0\1\1\0\0\0\0\0"),
        SLICE("\1\4\0\1\0\x0e\2\0\13\1REQUEST_URI/\0\0"),
        SLICE("\1\4\0\1\0\x0c\0\0\6\x80\0\0\1HTTP_Ab"),
        SLICE("\1\4\0\1\0\0\0\0"),
        SLICE("\1\5\0\1\0\2\0\0in"),
        SLICE("\1\5\0\1\0\0\0\0"),
        SLICE("\1\2\0\1\0\0\0\0"),
        SLICE("\1\6\0\1\0\x0c\0\0Status: 500\n"),
        SLICE("\1\6\0\1\0\5\0\0\r\nout"),
        SLICE("\1\7\0\1\0\3\0\0a\nb"),
        SLICE("\1\3\0\1\0\x08\0\0\0\0\0\0\0\0\0\0"),
    };

    parser_fuzz(&(struct fuzz_subject){&FASTCGI_PROTOCOL, phrases, ARRAY_LENGTH(phrases)}, data, size);
    return 0;
}
