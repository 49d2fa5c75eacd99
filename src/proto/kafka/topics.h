#ifndef TALKMAP_PROTO_KAFKA_TOPICS_H
#define TALKMAP_PROTO_KAFKA_TOPICS_H

#include "talkmap/protocol.h"

/* Newer requests name a topic by its id alone. These are the names that one connection's Metadata responses gave. */

#define KAFKA_TOPIC_BYTES 8192

void topics_learn(struct buffer *topics, struct parse_context *context, struct slice id, struct slice name);
/* Empty if it is not known. */
struct slice topics_find(const struct buffer *topics, struct slice id);

#endif
