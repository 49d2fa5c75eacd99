#include "proto/kafka/topics.h"

#include "base/pool.h"
#include "proto/common/cursor.h"

/* Each is its id, a byte of length and its name. */
struct slice topics_find(const struct buffer *topics, struct slice id)
{
    for (struct cursor cursor = {buffer_slice(topics), false}; cursor.rest.length;) {
        bool is_it = slice_equals(cursor_take(&cursor, id.length), id);
        struct slice name = cursor_take_vector(&cursor, 1);
        if (is_it)
            return name;
    }
    return SLICE("");
}

void topics_learn(struct buffer *topics, struct parse_context *context, struct slice id, struct slice name)
{
    size_t size = id.length + 1 + name.length;

    if (!name.length || topics_find(topics, id).length)
        return;
    if (topics->length + size > KAFKA_TOPIC_BYTES) {
        counters_hit_limit(context->counters, LIMIT_BROKER_NAMES, 1);
    } else if (buffer_reserve(topics, context->pool, size)) {
        buffer_append(topics, context->pool, id);
        buffer_append(topics, context->pool, (struct slice){&(char){(char)name.length}, 1});
        buffer_append(topics, context->pool, name);
    }
}
