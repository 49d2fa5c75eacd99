#include "proto/amqp/amqp.h"
#include "support/broker_messages.h"
#include "support/parser_fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct slice phrases[14];
    static size_t count;

    if (!count) {
        phrases[count++] = message_copy(SLICE("AMQP\0\0\x09\x01"));
        phrases[count++] = message_copy(amqp_method(0, 10, 10, ""));
        phrases[count++] = message_copy(amqp_method(0, 10, 50, "2:403 1=no 4:0"));
        phrases[count++] = message_copy(amqp_method(1, 85, 10, "1:0"));
        phrases[count++] = message_copy(amqp_method(1, 60, 40, "2:0 1= 1=q 1:0"));
        phrases[count++] = message_copy(amqp_frame(2, 1, "2:60 2:0 8:2 2:0"));
        phrases[count++] = message_copy(amqp_frame(3, 1, "z:2"));
        phrases[count++] = message_copy(amqp_method(1, 60, 80, "8:1 1:1"));
        phrases[count++] = message_copy(amqp_method(1, 60, 50, "2:312 1=no 1= 1=q"));
        phrases[count++] = message_copy(amqp_method(1, 60, 20, "2:0 1=amq.gen-x 1=t 1:0"));
        phrases[count++] = message_copy(amqp_method(1, 60, 21, "1=t"));
        phrases[count++] = message_copy(amqp_method(1, 60, 60, "1=t 8:1 1:0 1=x 1=k"));
        phrases[count++] = message_copy(amqp_method(1, 20, 40, "2:404 1=no 2:60 2:40"));
        phrases[count++] = message_copy(SLICE("\1\0\1\0\0\0\x30\0"));
    }
    parser_fuzz(&(struct fuzz_subject){&AMQP_PROTOCOL, phrases, count}, data, size);
    return 0;
}
