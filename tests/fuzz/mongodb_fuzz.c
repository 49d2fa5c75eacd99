#include "proto/mongodb/mongodb.h"
#include "support/broker_messages.h"
#include "support/parser_fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct slice phrases[10];
    static size_t count;

    if (!count) {
        phrases[count++] =
            message_copy(mongodb_message(1, 0, 0, "{\"find\": \"a\", \"filter\": {\"b\": [1, \"\\\"\"]}}"));
        phrases[count++] = message_copy(mongodb_message(1, 0, 0, "{\"saslStart\": 1}"));
        phrases[count++] = message_copy(mongodb_message(1, 0, 2, "{\"getMore\": 1, \"maxTimeMS\": 1e3}"));
        phrases[count++] = message_copy(
            mongodb_message(2, 1, 0, "{\"writeErrors\": [{\"code\": 1, \"errmsg\": \"a {\"}], \"ok\": 1}"));
        phrases[count++] = message_copy(mongodb_message(2, 1, 0, "{\"ok\": 0}"));
        phrases[count++] = message_copy(
            mongodb_legacy(2004, 1, 0, SLICE("\0\0\0\0a.$cmd\0\0\0\0\0\0\0\0\0"), "{\"$query\": {\"a\": 1}}"));
        phrases[count++] = message_copy(SLICE("\x60\0\0\0\1\0\0\0\0\0\0\0\xdd\7\0\0\0\0\0\0"));
        phrases[count++] = message_copy(SLICE("\x60\0\0\0\1\0\0\0\1\0\0\0\1\0\0\0"));
        phrases[count++] = message_copy(SLICE("\x60\0\0\0\1\0\0\0\0\0\0\0\xdc\7\0\0\xdd\7\0\0\0\0\0\0\1"));
        phrases[count++] = message_copy(SLICE("\x60\0\0\0\1\0\0\0\0\0\0\0\xdc\7\0\0\xdd\7\0\0\0\0\0\0"));
    }
    parser_fuzz(&(struct fuzz_subject){&MONGODB_PROTOCOL, phrases, count}, data, size);
    return 0;
}
