#include "base/macros.h"
#include "proto/redis/redis.h"
#include "support/parser_fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice phrases[] = {
        SLICE("*2\r\n$3\r\nGET\r\n$1\r\na\r\n"),
        SLICE("*3\r\n$3\r\nSET\r\n$1\r\na\r\n$9\r\n"),
        SLICE("*3\r\n$7\r\nmessage\r\n$1\r\na\r\n$1\r\nb\r\n"),
        SLICE("*3\r\n$9\r\nsubscribe\r\n$1\r\na\r\n:1\r\n"),
        SLICE("SUBSCRIBE a b\r\n"),
        SLICE("CLIENT REPLY SKIP\r\n"),
        SLICE("CONFIG GET \"a b\"\r\n"),
        SLICE("AUTH a\r\nEXEC\r\n"),
        SLICE("PSYNC ? -1\r\n"),
        SLICE("+QUEUED\r\n"),
        SLICE("MGET b a\r\nHSET b a c\r\nEVAL b 1 a c\r\n"),
        SLICE("-ERR unknown command 'a'\r\n"),
        SLICE("$1\r\na\r\n"),
        SLICE("$?\r\n;1\r\na\r\n"),
        SLICE(";0\r\n"),
        SLICE("*2\r\n"),
        SLICE(">1\r\n"),
        SLICE("|1\r\n"),
        SLICE("%?\r\n"),
        SLICE(".\r\n"),
        SLICE("\r\n"),
    };

    parser_fuzz(&(struct fuzz_subject){&REDIS_PROTOCOL, phrases, ARRAY_LENGTH(phrases)}, data, size);
    return 0;
}
