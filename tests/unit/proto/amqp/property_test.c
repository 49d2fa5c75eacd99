/* AMQP conversations, as packets through the tracker, the flow and the parser. */
#include <stdio.h>

#include "support/broker_messages.h"
#include "support/properties.h"

#define FIRST_STATUS 401

static struct slice make(enum direction from, int index)
{
    char text[128];

    if (from == FROM_SERVER) {
        snprintf(text, sizeof text, "2:%d 1=NOT_FOUND 2:50 2:10", FIRST_STATUS + index);
        return amqp_method(index + 1, 20, 40, text);
    }
    snprintf(text, sizeof text, "2:0 1=orders_%d 1:0 4:0", index);
    return amqp_method(index + 1, 50, 10, text);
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
    return properties_run(&(struct generator){"amqp", generate, find, script_deceives_by_nul});
}
