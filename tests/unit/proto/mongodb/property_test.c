/* MongoDB conversations, as packets through the tracker, the flow and the parser. */
#include <stdio.h>

#include "support/broker_messages.h"
#include "support/properties.h"

#define FIRST_STATUS 201

static struct slice make(enum direction from, int index)
{
    char text[128];

    if (from == FROM_CLIENT) {
        snprintf(text, sizeof text, "{\"find\": \"orders_%d\", \"filter\": {\"a\": 1}, \"$db\": \"shop\"}", index);
        return mongodb_message(1000 + index, 0, 0, text);
    }
    snprintf(text, sizeof text, "{\"ok\": 0.0, \"errmsg\": \"no\", \"code\": %d}", FIRST_STATUS + index);
    return mongodb_message(5000 + index, 1000 + index, 0, text);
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
    return properties_run(&(struct generator){"mongodb", generate, find, script_deceives_by_nul});
}
