/* Kafka conversations, as packets through the tracker, the flow and the parser. */
#include <stdio.h>

#include "support/broker_messages.h"
#include "support/properties.h"

#define FIRST_STATUS 201

static struct slice make(enum direction from, int index)
{
    char text[128];

    if (from == FROM_CLIENT) {
        snprintf(text, sizeof text, "2:-1 2:1 4:1000 4:1 2=orders_%d 4:1 4:0 4:90 z:90", index);
        return kafka_request(0, 7, 1000 + index, text);
    }
    snprintf(text, sizeof text, "4:1 2=orders 4:1 4:0 2:%d 8:-1 8:-1 8:-1 4:-1", FIRST_STATUS + index);
    return kafka_response(1000 + index, text);
}

static struct script *generate(uint64_t seed, size_t call_count, size_t depth)
{
    return script_of_pairs(seed, call_count, depth, make);
}

static int find(const struct script *script, const struct call *call)
{
    return script_find_numbered(call, FIRST_STATUS);
}

int main(void)
{
    return properties_run(&(struct generator){"kafka", generate, find, script_deceives_by_nul});
}
