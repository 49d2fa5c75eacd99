#ifndef TALKMAP_TESTS_SUPPORT_RULES_H
#define TALKMAP_TESTS_SUPPORT_RULES_H

#include "config/config.h"
#include "sample/rules/rules.h"

/* As `rules_load`, for a file called `name` that holds `text`. */
static inline struct rules *rules_parse(const char *name, struct slice text, struct error *error)
{
    struct config *config = config_parse(name, text, error);
    struct rules *rules = config ? rules_from_document(config_root(config), error) : NULL;

    config_destroy(config);
    return rules;
}

#endif
