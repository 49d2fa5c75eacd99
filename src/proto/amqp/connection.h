#ifndef TALKMAP_PROTO_AMQP_CONNECTION_H
#define TALKMAP_PROTO_AMQP_CONNECTION_H

#include "proto/common/cursor.h"
#include "proto/common/frames.h"
#include "proto/common/pairing.h"

#define AMQP_MAX_CHANNELS 256
#define AMQP_MAX_CONSUMERS 256
#define AMQP_NAME_SIZE 96

/* A method's class and its number within that. */
#define METHOD(class, number) ((class) << 16 | (number))

enum amqp_method {
    CONNECTION_START = METHOD(10, 10),
    CONNECTION_START_OK,
    CONNECTION_SECURE = METHOD(10, 20),
    CONNECTION_SECURE_OK,
    CONNECTION_TUNE = METHOD(10, 30),
    CONNECTION_OPEN = METHOD(10, 40),
    CONNECTION_OPEN_OK,
    CONNECTION_CLOSE = METHOD(10, 50),
    CONNECTION_BLOCKED = METHOD(10, 60),
    CHANNEL_OPEN = METHOD(20, 10),
    CHANNEL_CLOSE = METHOD(20, 40),
    EXCHANGE_UNBIND = METHOD(40, 40),
    EXCHANGE_UNBIND_OK = METHOD(40, 51),
    BASIC_CONSUME = METHOD(60, 20),
    BASIC_CONSUME_OK,
    BASIC_CANCEL = METHOD(60, 30),
    BASIC_PUBLISH = METHOD(60, 40),
    BASIC_RETURN = METHOD(60, 50),
    BASIC_DELIVER = METHOD(60, 60),
    BASIC_GET = METHOD(60, 70),
    BASIC_GET_EMPTY = METHOD(60, 72),
    BASIC_ACK = METHOD(60, 80),
    BASIC_REJECT = METHOD(60, 90),
    BASIC_NACK = METHOD(60, 120),
    CONFIRM_SELECT = METHOD(85, 10),
};

/* Its id is the channel, and its tag the method. */
struct amqp_exchange {
    struct exchange exchange;
    uint64_t number; /* of a publish, as the broker counts them on that channel */
};

/* One whose publishes are confirmed. */
struct channel {
    uint16_t id;
    bool is_numbered; /* no publish since `confirm.select` was missed */
    uint64_t published;
};

struct consumer {
    uint16_t channel;
    uint64_t tag_hash;
    char queue[AMQP_NAME_SIZE];
};

struct amqp_connection {
    struct frames frames;
    struct pairing pairing;
    struct buffer channels;
    struct buffer consumers;
    char published[ENDPOINT_MAX_LENGTH]; /* the endpoint of the newest */
    uint16_t published_channel;
};

/* A method as it was sent. */
struct method_frame {
    uint16_t channel;
    uint32_t method;
    struct cursor arguments;
    uint64_t start_ns;
};

/* requests.c */
bool amqp_is_request(uint32_t method);
struct slice amqp_method_name(uint32_t method);
/* Folds the ids in a generated name, as in `amq.gen-{id}`. */
struct slice amqp_endpoint(struct slice method, struct slice name, char text[ENDPOINT_MAX_LENGTH]);
void amqp_take_request(struct amqp_connection *connection, struct parse_context *context, struct method_frame *frame);
void amqp_begin_login(struct amqp_connection *connection, struct parse_context *context, uint64_t start_ns);

/* replies.c */
void amqp_take_reply(struct amqp_connection *connection, struct parse_context *context, struct method_frame *frame);

/* channels.c. Both give NULL if there is none, or no room for one. */
struct channel *amqp_find_channel(struct amqp_connection *connection, uint16_t id);
struct channel *amqp_add_channel(struct amqp_connection *connection, struct parse_context *context, uint16_t id);
void amqp_forget_numbers(struct amqp_connection *connection);
/* With its consumers. */
void amqp_forget_channel(struct amqp_connection *connection, uint16_t id);
void amqp_add_consumer(struct amqp_connection *connection, struct parse_context *context, uint16_t channel,
                       struct slice tag, struct slice queue);
void amqp_forget_consumer(struct amqp_connection *connection, uint16_t channel, struct slice tag);
/* Empty if it is not known. */
struct slice amqp_queue_of(struct amqp_connection *connection, uint16_t channel, struct slice tag);

#endif
