/* A list may pass over very many samples, so their JSON is searched and not parsed. That is exact: it has no spaces
 * between members, a quote in a text is escaped, and the messages come last. */
#include "store/sample_facts.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "base/hash.h"

#define KEY(name) SLICE("\"" name "\":")

static struct slice before(struct slice json, struct slice key)
{
    return slice_head(json, ascii_search(json, 0, key));
}

/* Empty if the key is missing. */
static struct slice after(struct slice json, struct slice key)
{
    return slice_skip(json, ascii_search(json, 0, key) + key.length);
}

static bool is_true(struct slice head, struct slice key)
{
    return slice_starts_with(after(head, key), SLICE("true"));
}

/* 0 for a value that is no number, such as a database's status. */
static double number_of(struct slice head, struct slice key)
{
    struct slice value = slice_head(after(head, key), 31);
    char text[32];

    snprintf(text, sizeof text, "%.*s", (int)value.length, value.length ? value.data : "");
    return strtod(text, NULL);
}

static bool is_failure(struct slice head)
{
    struct slice error = after(head, KEY("error"));

    /* The first release stored no `error`. */
    if (error.length ? slice_starts_with(error, SLICE("true")) : number_of(head, KEY("status")) >= 500)
        return true;
    return is_true(head, KEY("aborted")) || is_true(head, KEY("abandoned")) || is_true(head, KEY("refused_login"));
}

bool sample_is_of_kind(const struct stored_sample *sample, const char *kind)
{
    if (!strcmp(sample->reason, kind))
        return true;
    /* Such a call is kept for no other reason, and has neither a status nor a latency. */
    if (!strcmp(sample->reason, "unanswered"))
        return false;
    struct slice head = before(sample->json, KEY("request"));

    if (!strcmp(kind, "5xx"))
        return is_failure(head);
    if (!strcmp(kind, "4xx"))
        return number_of(head, KEY("status")) >= 400 && number_of(head, KEY("status")) < 500;
    if (!strcmp(kind, "slow"))
        return number_of(head, KEY("duration_ms")) >= STORE_SLOW_MS;
    if (!strcmp(kind, "aborted"))
        return is_true(head, KEY("aborted"));
    if (!strcmp(kind, "abandoned"))
        return is_true(head, KEY("abandoned"));
    return !strcmp(kind, "login") && is_true(head, KEY("refused_login"));
}

/* Leaves out what depends on the rule: its name, the reason, the query and the messages. */
uint64_t sample_hash_call(const struct stored_sample *sample)
{
    struct slice head = before(sample->json, KEY("request"));
    struct slice uri = after(head, KEY("uri"));
    const struct slice parts[] = {before(after(head, KEY("edge")), KEY("uri")),
                                  slice_head(uri, ascii_find(uri, 1, "?#\"")), after(head, KEY("status"))};
    uint64_t hash = sample->time_ns;

    for (size_t index = 0; index < ARRAY_LENGTH(parts); index++)
        hash = hash_bytes(hash, parts[index].data, parts[index].length);
    return hash;
}

size_t sample_fullness(const struct stored_sample *sample)
{
    return after(sample->json, KEY("uri")).length;
}
