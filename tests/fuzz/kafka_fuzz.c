#include "proto/kafka/kafka.h"
#include "support/broker_messages.h"
#include "support/parser_fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct slice phrases[10];
    static size_t count;

    if (!count) {
        phrases[count++] = message_copy(kafka_request(0, 7, 1, "2:-1 2:1 4:0 4:1 2=a"));
        phrases[count++] = message_copy(kafka_request(0, 9, 1, "1:0 1:0 2:0 4:0 1:2 c=a"));
        phrases[count++] = message_copy(kafka_request(1, 13, 1, "1:0 4:-1 4:500 8:0 1:0 8:0 1:2 16:7"));
        phrases[count++] = message_copy(kafka_request(3, 12, 1, "1:0 1:0"));
        phrases[count++] = message_copy(kafka_request(9, 8, 1, "1:0"));
        phrases[count++] = message_copy(kafka_request(36, 1, 1, "4=x"));
        phrases[count++] = message_copy(kafka_response(1, "4:1 2=a 4:1 4:0 2:6 8:0 8:0 8:0"));
        phrases[count++] = message_copy(kafka_response(1, "1:0 4:0 1:1 1:0 4:0 1:2 2:3 c=a 16:7 1:0 1:1 4:0 1:0"));
        phrases[count++] = message_copy(kafka_response(1, "2:58 2=no"));
        phrases[count++] = message_copy(SLICE("\0\0\0\x40\0\0\0\1"));
    }
    parser_fuzz(&(struct fuzz_subject){&KAFKA_PROTOCOL, phrases, count}, data, size);
    return 0;
}
