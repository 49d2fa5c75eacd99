/* PostgreSQL conversations, as packets through the tracker, the flow and the parser. */
#include <stdio.h>
#include <stdlib.h>

#include "proto/common/endpoint.h"
#include "support/postgresql_wire.h"
#include "support/properties.h"
#include "support/unit.h"

/* `#` stands for the call's number. It is in the table's name and in the SQLSTATE, so either tells the call. */
static const struct exchange {
    const char *request;
    const char *response;
} FAILURES[] = {
    {"QSELECT a, 'Q' FROM t# WHERE b = 1", "E420#|Z"},
    {"QBEGIN; SELECT * FROM t#; COMMIT", "CBEGIN|T|DZ|Dsecond row|Nnotice|E420#|ZE"},
    {"P=SELECT * FROM t#|B=|DP|E|S", "E420#|Z"},
    {"P=SELECT * FROM t#|B=|DP|E|S", "1|E420#|A|Z"},
    {"Ps#=SELECT * FROM t#|DSs#|Bp=s#|Ep|CSs#|S", "1|t|T|2|Drow|D|E420#|Z"},
    {"P=SELECT * FROM t#|B=|E|S", "1|2|Drow|CSELECT 1|E420#|Z"},
    {"P=SELECT * FROM t#|B=|E|P=DELETE FROM skipped|B=|E|S", "1|2|E420#|S|Z"},
};

/* Only one call of a conversation succeeds, so that OK tells it too. */
static const struct exchange SUCCESSES[] = {
    {"QSELECT * FROM t#", "T|Drow|CSELECT 1|Z"},
    {"P=SELECT * FROM t#|B=|DP|E|S", "1|2|T|Drow|s|ZT"},
};

static size_t add_step(struct script *script, enum direction from, size_t call, const char *pattern)
{
    char notation[256];
    size_t length = 0;

    for (; *pattern; pattern++) {
        if (*pattern == '#')
            length += (size_t)snprintf(notation + length, sizeof notation - length, "%02zu", call);
        else
            notation[length++] = *pattern;
    }
    notation[length] = '\0';
    script->steps[script->step_count] = (struct script_step){from, postgresql_encode(from, notation), call};
    return script->step_count++;
}

static struct script *generate(uint64_t seed, size_t call_count, size_t depth)
{
    struct script *script = calloc(1, sizeof *script);
    const struct exchange *exchanges[SCRIPT_MAX_CALLS];
    size_t success = random_below(&seed, (uint32_t)call_count);

    assert_non_null(script);
    script->call_count = call_count;
    for (size_t sent = 0, answered = 0; answered < call_count;) {
        bool may_send = sent < call_count && sent - answered < depth;
        if (!may_send || (sent >= depth && sent > answered && !random_below(&seed, 3))) {
            script->calls[answered].response_step =
                add_step(script, FROM_SERVER, answered, exchanges[answered]->response);
            answered++;
            continue;
        }
        exchanges[sent] = sent == success ? &SUCCESSES[random_below(&seed, 2)]
                                          : &FAILURES[random_below(&seed, sizeof FAILURES / sizeof *FAILURES)];
        script->calls[sent].status = sent == success ? 0 : 42000 + (int)sent;
        snprintf(script->calls[sent].uri, sizeof script->calls[sent].uri, "SELECT t%02zu", sent);
        script->calls[sent].request_step = add_step(script, FROM_CLIENT, sent, exchanges[sent]->request);
        sent++;
    }
    return script;
}

/* A loss may leave the endpoint or the status unknown, or the endpoint without its table. */
static int find(const struct script *script, const struct call *call)
{
    bool any_status = slice_equals(call->status, UNKNOWN_NAME);
    bool any_table = !memchr(call->endpoint.data, ' ', call->endpoint.length);

    if (any_status && any_table)
        return CALL_UNIDENTIFIED;
    for (size_t index = 0; index < script->call_count; index++) {
        const struct script_call *wanted = &script->calls[index];
        char status[16] = "OK";

        if (wanted->status)
            snprintf(status, sizeof status, "%d", wanted->status);
        bool same_status = slice_equals(call->status, slice_of(status));
        if (slice_equals(call->endpoint, slice_of(wanted->uri)))
            return same_status || any_status ? (int)index : -1;
        if (same_status && any_table)
            return (int)index;
    }
    return -1;
}

/* A capture that begins with a lone NUL begins with what looks like a TCP keep-alive, and one that begins at a round's
 * second Parse with what looks like a whole round. */
static bool deceives(const struct script *script, size_t step, size_t offset)
{
    struct slice rest = slice_skip(script->steps[step].bytes, offset);

    return !*rest.data || (*rest.data == 'P' && slice_starts_with(slice_skip(rest, 6), SLICE("DELETE")));
}

int main(void)
{
    return properties_run(
        &(struct generator){.protocol = "postgresql", .generate = generate, .find = find, .deceives = deceives});
}
