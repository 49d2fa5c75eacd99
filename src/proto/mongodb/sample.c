/* A message as JSON, and that JSON without its values. */
#include "base/ascii.h"
#include "proto/mongodb/wire.h"
#include "redact/redact.h"

#define HIDDEN SLICE("\"?\"")

static bool append_document(struct kept_message *kept, struct pool *pool, const bson_t *document, size_t left_off)
{
    size_t length = 0;
    char *json = bson_as_relaxed_extended_json(document, &length);

    if (json)
        kept_message_append(kept, pool, (struct slice){json, length - left_off});
    bson_free(json);
    return json != NULL;
}

static bool is_plain_key(struct slice key)
{
    return key.length && ascii_skip(key, 0, "abcdefghijklmnopqrstuvwxyz") == key.length;
}

void mongodb_keep(struct kept_message *kept, struct pool *pool, const struct wire_message *message)
{
    struct slice sequence = message->sequence;
    bool has_sequence = is_plain_key(message->sequence_key) && !bson_empty(&message->document);
    bool is_whole = message->is_whole;
    bson_t document;

    if (!kept || !kept->body_cap || !append_document(kept, pool, &message->document, has_sequence ? strlen(" }") : 0))
        return;
    if (has_sequence) {
        kept_message_append(kept, pool, SLICE(", \""));
        kept_message_append(kept, pool, message->sequence_key);
        kept_message_append(kept, pool, SLICE("\" : [ "));
        for (size_t count = 0; is_whole && sequence.length; count++) {
            is_whole = kept->wants_body && wire_next_document(&sequence, &document);
            kept_message_append(kept, pool, is_whole && count ? SLICE(", ") : SLICE(""));
            is_whole = is_whole && append_document(kept, pool, &document, 0);
        }
        kept_message_append(kept, pool, SLICE(" ] }"));
    }
    if (is_whole)
        kept_message_end(kept);
}

/* Where the scan of libbson's JSON stands. */
struct place {
    size_t depth;
    struct slice key;
    bool in_errors;
};

static bool is_among(struct slice key, const char *names)
{
    char spaced[32];

    return key.length < sizeof spaced - 2 && !memchr(key.data, ' ', key.length) &&
           snprintf(spaced, sizeof spaced, " %.*s ", (int)key.length, key.data) && strstr(names, spaced);
}

/* What names the operation or tells its outcome, and can't be a document's own field. */
static bool is_shown(const struct place *place, enum direction from)
{
    if (from == FROM_CLIENT)
        return place->depth == 1 && (is_among(place->key, " $db collection ordered limit batchSize maxTimeMS ") ||
                                     is_among(place->key, " find insert update delete aggregate count distinct ") ||
                                     is_among(place->key, " findAndModify create drop createIndexes "));
    return (place->depth == 1 || (place->in_errors && place->depth <= 3)) &&
           is_among(place->key, " ok n nModified code codeName index errmsg ");
}

static size_t token_length(struct slice text)
{
    size_t at = 1;

    if (text.data[0] != '"')
        return ascii_is_one_of(text.data[0], "{}[],: ") ? 1 : MAX(ascii_find(text, 0, "{}[],: \""), 1);
    while (at < text.length && text.data[at] != '"')
        at += text.data[at] == '\\' ? 2 : 1;
    return MIN(at + 1, text.length);
}

static bool append_value(struct buffer *output, struct pool *pool, const struct place *place, enum direction from,
                         struct slice value)
{
    /* A message quotes values in braces or quotes, as in `dup key: { email: "kim@shop.test" }`. */
    size_t quotation = slice_equals(place->key, SLICE("errmsg")) ? ascii_find(value, 1, "{['\\") : value.length;

    if (!is_shown(place, from))
        return buffer_append(output, pool, HIDDEN);
    return buffer_append(output, pool, slice_head(value, quotation)) &&
           (quotation >= value.length || buffer_append(output, pool, SLICE("?\"")));
}

struct slice mongodb_redact(const struct call *call, enum direction from, struct redactor *redactor,
                            struct buffer *output, struct pool *pool)
{
    struct slice rest = from == FROM_CLIENT ? call->request->body : call->response->body;
    struct place place = {.key = SLICE("")};
    bool fits = true;

    (void)redactor;
    if (call->refused_login)
        return rest;
    while (fits && rest.length) {
        struct slice token = slice_head(rest, token_length(rest));
        char first = token.data[0];

        rest = slice_skip(rest, token.length);
        bool is_key = first == '"' && slice_starts_with(rest, SLICE(" :"));
        if (is_key)
            place.key = ascii_between(token, 1, token.length - 1);
        if (is_key && place.depth == 1)
            place.in_errors = is_among(place.key, " writeErrors writeConcernError ");
        place.depth += (size_t)ascii_is_one_of(first, "{[") - (place.depth && ascii_is_one_of(first, "}]"));
        fits = is_key || ascii_is_one_of(first, "{}[],: ") ? buffer_append(output, pool, token)
                                                           : append_value(output, pool, &place, from, token);
    }
    return fits ? buffer_slice(output) : REDACTED;
}
