#ifndef TALKMAP_SAMPLE_RULES_SET_H
#define TALKMAP_SAMPLE_RULES_SET_H

#include "base/pattern.h"
#include "sample/rules/rules.h"

/* Private to the rules: what the file reader fills and selection reads. */

#define RULES_NEVER_SLOW UINT64_MAX
#define RULES_MAX_PROTOCOLS 16

struct conditions {
    bool always; /* the rule names no condition */
    bool when_5xx;
    bool when_4xx;
    uint64_t min_duration_ns;
};

struct rule_entry {
    struct rule rule;
    struct conditions conditions;
    struct pattern *pattern;                        /* owned, or NULL */
    char *name;                                     /* owned; what `rule.name` points to */
    const char *protocols[RULES_MAX_PROTOCOLS + 1]; /* static strings, then NULL; none stands for all */
    size_t line;
};

struct rules {
    struct conditions any;             /* holds for a call if those of any rule do */
    const struct rule_entry *fallback; /* the rule with no pattern, or NULL */
    struct matcher *matcher;           /* NULL if no rule has a pattern */
    char *redacted[RULES_MAX_REDACTED + 1];
    size_t count;
    struct rule_entry entries[];
};

/* An empty set with room for `capacity` rules, and for at least one. */
struct rules *rules_create(size_t capacity, struct error *error);
/* Adds a rule with every default and no condition that holds. */
struct rule_entry *rules_add(struct rules *rules);
/* Takes a rule from `rules_add` into use once its conditions are set. `uri_pattern` may be NULL or empty. */
bool rules_activate(struct rules *rules, struct rule_entry *entry, const char *uri_pattern, struct error *error);

#endif
