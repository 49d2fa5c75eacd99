/* MySQL conversations, as packets through the tracker, the flow and the parser. */
#include <stdio.h>
#include <stdlib.h>

#include "support/mysql_packets.h"
#include "support/properties.h"
#include "support/unit.h"

/* Each call has a table of its own, and each error a number of its own. A run has the table of its prepare. */
#define FIRST_ERROR 2000

struct author {
    struct script *script;
    struct packets out;
    uint64_t seed;
    size_t prepared; /* the index of the last prepare, plus 1 */
};

static size_t add_step(struct author *author, enum direction from, size_t call)
{
    char *bytes = malloc(author->out.length);

    assert_non_null(bytes);
    memcpy(bytes, author->out.data, author->out.length);
    author->script->steps[author->script->step_count] = (struct script_step){from, {bytes, author->out.length}, call};
    author->out.length = 0;
    return author->script->step_count++;
}

static void add_request(struct author *author, size_t index)
{
    struct script_call *call = &author->script->calls[index];
    uint32_t kind = random_below(&author->seed, 5);
    char text[400];

    if (!random_below(&author->seed, 5))
        packets_command(&author->out, COM_STMT_CLOSE, SLICE("\x63\0\0\0"));
    snprintf(text, sizeof text, "select * from t%zu where a = '%*s'", index, (int)random_below(&author->seed, 300), "");
    snprintf(call->uri, sizeof call->uri, "%sSELECT t%zu", kind ? "" : "PREPARE ", index);
    call->status = random_below(&author->seed, 2) ? FIRST_ERROR + (int)index : 0;
    if (!kind) {
        call->method = "prepare";
        call->status = 0;
        author->prepared = index + 1;
        packets_command(&author->out, COM_STMT_PREPARE, slice_of(text));
    } else if (kind == 1 && author->prepared) {
        call->method = "execute";
        call->status = FIRST_ERROR + (int)index;
        snprintf(call->uri, sizeof call->uri, "SELECT t%zu", author->prepared - 1);
        packets_execute(&author->out, MYSQL_LATEST_STATEMENT, 0);
    } else {
        call->method = "query";
        packets_command(&author->out, COM_QUERY, slice_of(text));
    }
    call->request_step = add_step(author, FROM_CLIENT, index);
}

static void add_results(struct author *author, const struct script_call *call)
{
    struct packets *out = &author->out;
    bool rows = random_below(&author->seed, 2);

    while (!random_below(&author->seed, 4) && out->length < 500) {
        packets_rows(out, random_below(&author->seed, 4));
        packets_end(out, MYSQL_STATUS_MORE_RESULTS);
    }
    if (rows)
        packets_rows(out, random_below(&author->seed, 20));
    if (call->status)
        packets_error(out, (uint16_t)call->status, "failed");
    else if (rows)
        packets_end(out, 0);
    else
        packets_ok(out, 1, 0);
}

static void add_response(struct author *author, size_t index)
{
    struct script_call *call = &author->script->calls[index];

    author->out.sequence = 1;
    if (!strcmp(call->method, "prepare"))
        packets_prepared(&author->out, (uint8_t)(index + 1), 1, (uint8_t)random_below(&author->seed, 3));
    else if (!strcmp(call->method, "execute"))
        packets_error(&author->out, (uint16_t)call->status, "failed");
    else
        add_results(author, call);
    call->response_step = add_step(author, FROM_SERVER, index);
}

static void add_login_answer(struct author *author)
{
    author->out.sequence = 3;
    packets_ok(&author->out, 0, 0);
}

static struct script *generate(uint64_t seed, size_t call_count, size_t depth)
{
    struct author author = {.script = calloc(1, sizeof *author.script), .seed = seed};
    size_t sent = 0;

    assert_non_null(author.script);
    author.out.omits_eof = random_below(&author.seed, 2);
    uint32_t capabilities = MYSQL_USUAL_CAPABILITIES | (author.out.omits_eof ? MYSQL_CAN_OMIT_EOF : 0);

    /* The properties want the client to speak first, and a pipeline to open the script. So it is within TLS. */
    packets_login(&author.out, capabilities | MYSQL_CAN_TLS);
    if (depth == 1) {
        add_step(&author, FROM_CLIENT, 0);
        add_login_answer(&author);
        add_step(&author, FROM_SERVER, 0);
    }
    for (size_t answered = 0; answered < call_count; answered++) {
        while (sent < call_count && sent < answered + depth &&
               (!answered || sent == answered || random_below(&author.seed, 3)))
            add_request(&author, sent++);
        if (depth > 1 && !answered)
            add_login_answer(&author);
        add_response(&author, answered);
    }
    author.script->call_count = call_count;
    return author.script;
}

static int find(const struct script *script, const struct call *call)
{
    for (size_t index = 0; index < script->call_count; index++) {
        const struct script_call *wanted = &script->calls[index];
        bool executes = !strcmp(wanted->method, "execute");
        char status[16] = "OK";

        if (wanted->status)
            snprintf(status, sizeof status, "%d", wanted->status);
        /* A loss may hide a run's statement, or the end of a response, but never gives another's. */
        bool named = slice_equals(call->endpoint, slice_of(wanted->uri)) ||
                     (executes && slice_equals(call->endpoint, SLICE("unknown")));
        if (named && (slice_equals(call->status, slice_of(status)) ||
                      (!executes && slice_equals(call->status, SLICE("unknown")))))
            return (int)index;
    }
    return -1;
}

/* A connection whose first segment is one zero looks as if it began with a keepalive. */
static bool deceives(const struct script *script, size_t step, size_t offset)
{
    const char *bytes = script->steps[step].bytes.data;

    return offset == 1 ? !bytes[0] || !bytes[1] : !bytes[offset];
}

int main(void)
{
    return properties_run(
        &(struct generator){.protocol = "mysql", .generate = generate, .find = find, .deceives = deceives});
}
