#ifndef TALKMAP_TESTS_BROKER_MESSAGES_H
#define TALKMAP_TESTS_BROKER_MESSAGES_H

#include <stdint.h>

#include "talkmap/slice.h"

/* Messages of Kafka, AMQP and MongoDB. Each result is valid until the next call. */

/* `fields` are words: `2:7` is the number 7 in two bytes of network order, `1=abc` is text behind its length in one
 * byte, `c=abc` is Kafka's compact string, and `z:90` is that many bytes of filling. */
struct slice kafka_request(int key, int version, int id, const char *fields);
struct slice kafka_response(int id, const char *fields);
struct slice amqp_method(int channel, int class, int number, const char *fields);
struct slice amqp_frame(int type, int channel, const char *fields);

/* An OP_MSG. */
struct slice mongodb_message(int id, int answers, uint32_t flags, const char *json);
/* Any other: `json`, which may be NULL, follows `before`. */
struct slice mongodb_legacy(int opcode, int id, int answers, struct slice before, const char *json);

/* Never freed. */
struct slice message_copy(struct slice message);

#endif
