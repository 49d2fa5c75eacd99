/* memcached conversations, as packets through the tracker, the flow and the parser. Half of them are binary. */
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "support/memcached_packets.h"
#include "support/properties.h"
#include "support/unit.h"

#define VALUE "vvvvvvvvvvvvvvvvvvvv"

/* No two calls have the same command. Each either succeeds or fails, so a wrong pair shows half of the time. */
static const struct {
    const char *name;
    uint8_t opcode;
    const char *arguments;
    const char *reply;
} COMMANDS[] = {
    {"set", 0x01, " k 0 0 20\r\n" VALUE, "STORED"},
    {"add", 0x02, " k 0 0 20\r\n" VALUE, "NOT_STORED"},
    {"replace", 0x03, " k 0 0 20\r\n" VALUE, "STORED"},
    {"get", 0x00, " k", "VALUE k 0 20\r\n" VALUE "\r\nEND"},
    {"gat", 0x1d, " 9 k", "END"},
    {"incr", 0x05, " k 1", "17"},
    {"decr", 0x06, " k 1", "NOT_FOUND"},
    {"append", 0x0e, " k 0 0 20\r\n" VALUE, "STORED"},
    {"prepend", 0x0f, " k 0 0 20\r\n" VALUE, "STORED"},
    {"gets", 0x0c, " k", "END"},
    {"mg", 0x1c, " k v", "VA 20\r\n" VALUE},
    {"ms", 0x04, " k 20\r\n" VALUE, "HD"},
};
static const char *const BINARY_NAMES[] = {[9] = "getk", [10] = "touch", [11] = "delete"};

static void add_step(struct script *script, enum direction from, size_t index, bool binary)
{
    struct script_call *call = &script->calls[index];
    char *room = malloc(24 + 256);
    struct slice bytes = {room, 0};

    assert_non_null(room);
    if (binary)
        bytes =
            memcached_encode(room, (struct memcached_packet){.from = from,
                                                             .opcode = COMMANDS[index].opcode,
                                                             .status = from == FROM_SERVER && call->status ? 0x82 : 0,
                                                             .key = "k",
                                                             .value = VALUE});
    else if (from == FROM_CLIENT)
        bytes.length = (size_t)sprintf(room, "%s%s\r\n", call->method, COMMANDS[index].arguments);
    else
        bytes.length = (size_t)sprintf(room, "%s\r\n", call->status ? "SERVER_ERROR no memory" : COMMANDS[index].reply);
    *(from == FROM_CLIENT ? &call->request_step : &call->response_step) = script->step_count;
    script->steps[script->step_count++] = (struct script_step){from, bytes, index};
}

static struct script *generate(uint64_t seed, size_t call_count, size_t depth)
{
    struct script *script = calloc(1, sizeof *script);
    bool binary = seed / 8 % 2;

    assert_non_null(script);
    assert_true(call_count <= ARRAY_LENGTH(COMMANDS));
    for (size_t answered = 0; answered < call_count;) {
        size_t sent = script->call_count;

        if (sent < call_count && sent - answered < depth &&
            (sent < depth || sent == answered || random_below(&seed, 2))) {
            script->calls[script->call_count++] =
                (struct script_call){.method = binary && BINARY_NAMES[sent] ? BINARY_NAMES[sent] : COMMANDS[sent].name,
                                     .status = (int)random_below(&seed, 2)};
            add_step(script, FROM_CLIENT, sent, binary);
        } else {
            add_step(script, FROM_SERVER, answered++, binary);
        }
    }
    return script;
}

static int find(const struct script *script, const struct call *call)
{
    for (size_t index = 0; index < script->call_count; index++) {
        if (slice_equals(call->endpoint, slice_of(script->calls[index].method)) &&
            call->error == script->calls[index].status)
            return (int)index;
    }
    return -1;
}

/* A lone NUL at the start of a capture looks just like a keep-alive. */
static bool deceives(const struct script *script, size_t step, size_t offset)
{
    return !script->steps[step].bytes.data[offset];
}

int main(void)
{
    return properties_run(
        &(struct generator){.protocol = "memcached", .generate = generate, .find = find, .deceives = deceives});
}
