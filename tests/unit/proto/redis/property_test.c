/* Redis conversations, as packets through the tracker, the flow and the parser. */
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "support/properties.h"
#include "support/redis_talk.h"
#include "support/unit.h"

#define ROOM 512
#define DECOY "*1\r\n$4\r\nPING\r\n+OK\r\n"

/* No two calls have the same command. A reply that is an error names its call by its code. */
static const char *const COMMANDS[] = {"SET",   "HGET",   "LPUSH", "RPUSH", "SADD",    "SREM",
                                       "SETNX", "APPEND", "HDEL",  "ZREM",  "PUBLISH", "GETSET"};

static void add_step(struct script *script, enum direction from, size_t call, const char *text)
{
    script->steps[script->step_count++] = (struct script_step){from, {strdup(text), strlen(text)}, call};
}

static void add_command(struct script *script, uint64_t *seed, size_t index)
{
    char words[ROOM];
    char wire[ROOM];

    script->calls[index] = (struct script_call){.method = COMMANDS[index], .request_step = script->step_count};
    snprintf(words, sizeof words, "%s key %s%0*d", COMMANDS[index], random_below(seed, 3) ? "" : "v" DECOY,
             (int)random_below(seed, 200), 0);
    redis_encode(wire, sizeof wire, words);
    add_step(script, FROM_CLIENT, index, wire);
}

static void add_reply(struct script *script, uint64_t *seed, size_t index)
{
    static const char *const REPLIES[] = {
        "+OK\r\n", ":17\r\n", "$-1\r\n", "$20\r\nv" DECOY "\r\n", "*2\r\n*2\r\n:1\r\n$1\r\na\r\n%1\r\n+k\r\n_\r\n",
    };
    struct script_call *call = &script->calls[index];
    char wire[ROOM];

    call->status = (int)random_below(seed, 2);
    if (call->status)
        snprintf(wire, sizeof wire, "-%s_NO for a reason\r\n", call->method);
    else
        snprintf(wire, sizeof wire, "%s", REPLIES[random_below(seed, ARRAY_LENGTH(REPLIES))]);
    if (!random_below(seed, 8))
        add_step(script, FROM_SERVER, index, ">2\r\n$10\r\ninvalidate\r\n*1\r\n$3\r\nkey\r\n");
    call->response_step = script->step_count;
    add_step(script, FROM_SERVER, index, wire);
}

static struct script *generate(uint64_t seed, size_t call_count, size_t depth)
{
    struct script *script = calloc(1, sizeof *script);

    assert_non_null(script);
    assert_true(call_count <= ARRAY_LENGTH(COMMANDS));
    for (size_t answered = 0; answered < call_count;) {
        size_t sent = script->call_count;

        if (sent < call_count && sent - answered < depth &&
            (sent < depth || sent == answered || random_below(&seed, 2)))
            add_command(script, &seed, script->call_count++);
        else
            add_reply(script, &seed, answered++);
    }
    return script;
}

static int find(const struct script *script, const struct call *call)
{
    for (size_t index = 0; index < script->call_count; index++) {
        struct slice method = slice_of(script->calls[index].method);

        if (slice_equals(call->endpoint, method) && call->error == script->calls[index].status &&
            (!call->error || slice_equals(slice_head(call->status, call->status.length - 3), method)))
            return (int)index;
    }
    return -1;
}

static bool deceives(const struct script *script, size_t step, size_t offset)
{
    return slice_starts_with(slice_skip(script->steps[step].bytes, offset), SLICE(DECOY));
}

int main(void)
{
    return properties_run(
        &(struct generator){.protocol = "redis", .generate = generate, .find = find, .deceives = deceives});
}
