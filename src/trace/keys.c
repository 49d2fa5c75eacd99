/* What a call carries that may tie it to another. */
#include <stdlib.h>

#include "base/ascii.h"
#include "base/hash.h"
#include "base/headers.h"
#include "sample/trace_id.h"
#include "trace/model.h"

#define SEED 0x6c696e6b6572
/* A shorter one is more likely a counter or a placeholder, which strangers share. */
#define SHORTEST_REQUEST_ID 8
#define PARENT_DIGITS 16

static uint64_t key_of(uint64_t seed, struct slice text)
{
    return text.length ? hash_bytes(seed, text.data, text.length) | 1 : 0;
}

static bool is_request_id(struct slice name)
{
    static const char *const NAMES[] = {"x-request-id", "request-id", "x-correlation-id", "x-amzn-trace-id"};

    for (size_t index = 0; index < ARRAY_LENGTH(NAMES); index++) {
        if (slice_equals_folded(name, slice_of(NAMES[index])))
            return true;
    }
    return false;
}

/* A `traceparent` is a version, a trace, a parent and flags. */
static uint64_t read_parent(struct slice value)
{
    char digits[PARENT_DIGITS + 1] = "";

    headers_next_item(&value, '-');
    headers_next_item(&value, '-');
    struct slice parent = headers_next_item(&value, '-');
    if (parent.length != PARENT_DIGITS || ascii_skip(parent, 0, ASCII_DIGITS "abcdefABCDEF") != PARENT_DIGITS)
        return 0;
    return strtoull(memcpy(digits, parent.data, PARENT_DIGITS), NULL, 16);
}

struct call_keys call_keys_of(const struct call *call, struct slice *trace_id, char *storage)
{
    struct call_keys keys = {.request = key_of(key_of(SEED, call->method), call->uri)};
    struct slice headers = call->request ? call->request->headers : SLICE("");
    bool is_traced = false;

    for (struct sample_header header; headers_next(&headers, &header);) {
        is_traced |= trace_is_id_header(header.name);
        if (slice_equals_folded(header.name, SLICE("traceparent")))
            keys.remote_parent = read_parent(header.value);
        else if (!keys.id && header.value.length >= SHORTEST_REQUEST_ID && is_request_id(header.name))
            keys.id = key_of(SEED, header.value);
    }
    *trace_id = call->request && is_traced ? trace_find_id(call->request->headers, storage) : SLICE("");
    keys.trace = key_of(SEED, *trace_id);
    keys.id = keys.trace ? keys.trace : keys.id;
    return keys;
}
