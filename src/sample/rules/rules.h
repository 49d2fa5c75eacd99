#ifndef TALKMAP_SAMPLE_RULES_RULES_H
#define TALKMAP_SAMPLE_RULES_RULES_H

#include "base/error.h"
#include "talkmap/call.h"
#include "talkmap/counters.h"

#define RULES_MAX_COUNT 1024
#define RULES_MAX_BODY ((size_t)16 * 1024 * 1024) /* bytes */
#define RULES_MAX_REDACTED 1024

struct config_node;

/* One entry of `samplings`, with its defaults filled in. */
struct rule {
    const char *name; /* NULL if it has none */
    size_t index;     /* its place in the set, from 0 */
    bool keep_request;
    bool keep_response;
    bool metadata_only;      /* it keeps neither message, nor the query */
    size_t max_request_size; /* of the decoded body */
    size_t max_response_size;
    uint32_t max_per_second; /* for each edge */
};

/* A checked set of rules. Matching uses scratch memory inside it, so it is for one thread at a time. */
struct rules;

/* The flags of `tail` that stand for one rule. With none of them set it samples every call. */
struct rule_flags {
    bool when_5xx;
    bool when_4xx;
    const char *uri_pattern; /* or NULL */
    bool has_min_duration;
    uint64_t min_duration_ns;
};

/* An error names the file, the line and the cause. */
struct rules *rules_load(const char *path, struct error *error);
struct rules *rules_from_document(const struct config_node *root, struct error *error);
struct rules *rules_from_flags(const struct rule_flags *flags, struct error *error);
/* Reads the keys `samplings` and `redact` of a larger document, and leaves its other keys to the caller. The result
 * doesn't borrow from it. */
struct rules *rules_from_config(const struct config_node *mapping, struct error *error);
/* Accepts NULL. */
void rules_destroy(struct rules *rules);

/* A file may hold no rule (only `redact`, say) and then samples nothing. This gives such a set the rule that samples
 * every call, and leaves any other as it is. */
void rules_default_to_every_call(struct rules *rules);

size_t rules_count(const struct rules *rules);
const struct rule *rules_get(const struct rules *rules, size_t index);

/* The names that the file adds to those redacted by default, in lower case, then NULL. Never NULL itself. */
const char *const *rules_redacted_names(const struct rules *rules);

/* What a pattern sees of a call: the path without its query, or outside HTTP the endpoint. */
struct slice rules_subject(const struct call *call);

/* The rule that samples `call`, with the reason as a static string, or NULL. Runs for every call and allocates
 * nothing. A pattern that exceeds its match limit doesn't match, and counts in `counters`. */
const struct rule *rules_select(struct rules *rules, const struct call *call, struct counters *counters,
                                const char **reason);

#endif
