/* One byte chooses the protocol and the headers that steer decoding. The rest serves as URI, headers and body. */
#include <stdlib.h>

#include "base/macros.h"
#include "output/sample/text.h"
#include "redact/redact.h"
#include "support/sampling.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const PROTOCOLS[] = {"http1", "postgresql", "mysql", "redis"};
static const char *const HEADERS[] = {
    "",
    "Content-Encoding: gzip",
    "Content-Encoding: deflate",
    "Content-Encoding: br",
    "Content-Encoding: zstd",
    "Content-Encoding: br, deflate",
    "Content-Type: text/plain; charset=utf-16",
    "Content-Type: text/plain; charset=shift_jis",
};

static void require(bool holds)
{
    if (!holds)
        abort();
}

static bool is_json(struct slice text)
{
    json_t *value = json_loadb(text.data, text.length, JSON_DECODE_ANY, NULL);
    bool parsed = value && !json_is_number(value); /* a bare card number becomes a bare word */

    json_decref(value);
    return parsed;
}

static void check_json_stays_json(struct slice text)
{
    struct counters counters = {0};
    struct pool *pool = pool_create(64 * MIB, &counters, LIMIT_SAMPLE_MEMORY);
    struct redactor *redactor = redactor_create((const char *[]){"a", NULL}, pool, &counters);
    struct slice shown = redactor_apply(redactor, REDACT_BODY, text);

    require(memchr(text.data, '\0', text.length) || !is_json(text) || is_json(shown));
    redactor_destroy(redactor);
    pool_destroy(pool);
}

static void check_format(const struct sample_format *format, uint8_t choice, struct slice text)
{
    struct sampling sampling;

    sampling_start(&sampling, "samplings: [{setting: {max_request_size: 37}}]", true, format);
    sampling.call.protocol = PROTOCOLS[choice / ARRAY_LENGTH(HEADERS) % ARRAY_LENGTH(PROTOCOLS)];
    sampling.call.uri = text;
    sampling.request = (struct message){text, text, text.length, false, {0}};
    sampling.response = (struct message){slice_of(HEADERS[choice % ARRAY_LENGTH(HEADERS)]), text, 0, choice >> 7, {0}};
    require(sampling_offer(&sampling));
    char *output = sampling_finish(&sampling);
    for (const char *at = output; at < output + sampling.output_size; at++) {
        require((unsigned char)*at >= ' ' || *at == '\n');
        require(format != &SAMPLE_FORMAT_TEXT || *at != '\n' || at[1] == ' ' || !at[1]);
    }
    json_t *value = json_loads(output, JSON_ALLOW_NUL, NULL);
    require(format == &SAMPLE_FORMAT_TEXT || value);
    json_decref(value);
    free(output);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    struct slice text = {(const char *)data + 1, size - 1};

    check_json_stays_json(text);
    check_format(SAMPLE_FORMATS[size % 3], data[0], text);
    return 0;
}
