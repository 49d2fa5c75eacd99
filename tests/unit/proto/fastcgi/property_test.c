/* FastCGI conversations, as packets through the tracker, the flow and the parser. */
#include <stdlib.h>

#include "support/fastcgi_records.h"
#include "support/properties.h"
#include "support/unit.h"

#define FIRST_STATUS 201

/* A client that waits for each response gives every request the same id. */
static void add_step(struct script *script, enum direction from, size_t index, size_t depth)
{
    struct script_call *call = &script->calls[index];
    int id = depth > 1 ? (int)index + 1 : 1;
    char *room = malloc(512);
    char output[64];
    struct slice bytes;

    assert_non_null(room);
    if (from == FROM_CLIENT) {
        bytes = fastcgi_request(room, id, call->method, call->uri, SLICE("a body"));
    } else {
        snprintf(output, sizeof output, "Status: %d\r\n\r\nthe answer's body", call->status);
        bytes = fastcgi_record(room, FASTCGI_OUTPUT, id, slice_of(output));
        bytes.length += fastcgi_record(room + bytes.length, FASTCGI_END, id, FASTCGI_COMPLETE).length;
    }
    *(from == FROM_CLIENT ? &call->request_step : &call->response_step) = script->step_count;
    script->steps[script->step_count++] = (struct script_step){from, bytes, index};
}

static struct script *generate(uint64_t seed, size_t call_count, size_t depth)
{
    struct script *script = calloc(1, sizeof *script);

    assert_non_null(script);
    for (size_t answered = 0; answered < call_count;) {
        size_t sent = script->call_count;

        if (sent < call_count && sent - answered < depth &&
            (sent < depth || sent == answered || random_below(&seed, 2))) {
            script->calls[script->call_count++] =
                (struct script_call){.method = "PUT", .status = FIRST_STATUS + (int)sent};
            snprintf(script->calls[sent].uri, sizeof script->calls[sent].uri, "/%zu/", sent);
            add_step(script, FROM_CLIENT, sent, depth);
        } else {
            add_step(script, FROM_SERVER, answered++, depth);
        }
    }
    return script;
}

static int find(const struct script *script, const struct call *call)
{
    size_t index = (size_t)(call->http_status - FIRST_STATUS);

    if (call->answered && !call->error && !call->http_status)
        return CALL_UNIDENTIFIED;
    return index < script->call_count &&
                   (!call->uri.length || slice_equals(call->uri, slice_of(script->calls[index].uri)))
               ? (int)index
               : -1;
}

/* A lone NUL at the start of a capture looks just like a keep-alive. */
static bool deceives(const struct script *script, size_t step, size_t offset)
{
    return !script->steps[step].bytes.data[offset];
}

int main(void)
{
    return properties_run(
        &(struct generator){.protocol = "fastcgi", .generate = generate, .find = find, .deceives = deceives});
}
