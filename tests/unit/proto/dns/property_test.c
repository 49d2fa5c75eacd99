/* DNS conversations over TCP, as packets through the tracker, the flow and the parser. */
#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "proto/dns/text.h"
#include "support/dns_talk.h"
#include "support/properties.h"
#include "support/unit.h"

static void add_message(struct script *script, uint64_t *seed, enum direction from, size_t index)
{
    struct script_call *call = &script->calls[index];
    unsigned flags = from == FROM_CLIENT ? QUERY_FLAGS : RESPONSE_FLAGS | (unsigned)call->status;
    struct draft draft = draft_begin(0x1234 + (unsigned)index % 3, flags, call->uri, DNS_A);

    for (size_t count = from == FROM_SERVER ? random_below(seed, 12) : 0; count; count--)
        draft_add(&draft, DRAFT_ANSWERS, NULL, DNS_A, 300, SLICE("\xc0\0\2\7"));
    if (random_below(seed, 2))
        draft_add(&draft, DRAFT_ADDITIONALS, "", DNS_OPT, 0, SLICE(""));
    char *bytes = malloc(draft.length);
    assert_non_null(bytes);
    memcpy(bytes, draft.bytes, draft.length);
    *(from == FROM_CLIENT ? &call->request_step : &call->response_step) = script->step_count;
    script->steps[script->step_count++] = (struct script_step){from, {bytes, draft.length}, index};
}

static struct script *generate(uint64_t seed, size_t call_count, size_t depth)
{
    struct script *script = calloc(1, sizeof *script);
    size_t waiting[SCRIPT_MAX_CALLS];
    size_t count = 0;

    assert_non_null(script);
    while (count || script->call_count < call_count) {
        size_t index = script->call_count;

        if (index < call_count && count < depth && (index < depth || !count || random_below(&seed, 2))) {
            script->calls[index].status = (int)index;
            snprintf(script->calls[index].uri, sizeof script->calls[index].uri, "host%zu.test", index);
            waiting[count++] = script->call_count++;
            add_message(script, &seed, FROM_CLIENT, index);
        } else if (count) {
            size_t chosen = random_below(&seed, (uint32_t)count);
            add_message(script, &seed, FROM_SERVER, waiting[chosen]);
            waiting[chosen] = waiting[--count];
        }
    }
    return script;
}

static int find(const struct script *script, const struct call *call)
{
    char word[DNS_WORD_SIZE];

    for (size_t index = 0; index < script->call_count; index++) {
        if (slice_equals(slice_skip(call->endpoint, 2), slice_of(script->calls[index].uri)) &&
            slice_equals(call->status, dns_code_name((unsigned)script->calls[index].status, word)))
            return (int)index;
    }
    return -1;
}

/* A joined stream that opens with a segment of one NUL looks like a keep-alive. */
static bool deceives(const struct script *script, size_t step, size_t offset)
{
    return !script->steps[step].bytes.data[offset - 1];
}

int main(void)
{
    return properties_run(
        &(struct generator){.protocol = "dns", .generate = generate, .find = find, .deceives = deceives});
}
