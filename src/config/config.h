#ifndef TALKMAP_CONFIG_CONFIG_H
#define TALKMAP_CONFIG_CONFIG_H

#include <stdint.h>

#include "base/error.h"
#include "base/macros.h"
#include "talkmap/slice.h"

/* One JSON or YAML document as a tree that knows its lines, in UTF-8, UTF-16 or UTF-32 with any line ending.
 * A scalar has no type of its own: the getter decides, so `"250"` reads like `250` and `yes` like `true`.
 * Every error reads `NAME:LINE: cause`, or `NAME: cause` where there is no line. */
struct config;

/* Nodes and their texts live as long as their document. */
struct config_node;

#define CONFIG_MAX_SIZE MIB
#define CONFIG_MAX_DEPTH 32
#define CONFIG_MAX_VALUES 100000 /* with every alias expanded */
#define CONFIG_MAX_KEYS 256      /* of one mapping */
#define CONFIG_MAX_KEY_LENGTH 256
#define CONFIG_MAX_ANCHORS 1024

struct config *config_load(const char *path, struct error *error);
/* `name` stands for the file in errors. Both arguments are copied. */
struct config *config_parse(const char *name, struct slice text, struct error *error);
/* Accepts NULL. */
void config_destroy(struct config *config);

/* Never NULL: an empty document is refused. */
const struct config_node *config_root(const struct config *config);

/* The value of `key`. NULL if it is missing or null, or if `mapping` is NULL or no mapping. */
const struct config_node *config_find(const struct config_node *mapping, const char *key);
/* Walk a list's items or a mapping's values. Each gives NULL at the end; `parent` may be NULL. */
const struct config_node *config_first(const struct config_node *parent);
const struct config_node *config_next(const struct config_node *node);
size_t config_count(const struct config_node *parent);
/* NULL outside a mapping. */
const char *config_key(const struct config_node *node);
/* From 1. A mapping's value has the line of its key. */
size_t config_line(const struct config_node *node);

/* Fills `error` with the place of `node` and the cause. Returns false. */
bool config_fail(const struct config_node *node, struct error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* All that follow accept a NULL `node`, and then succeed and store nothing: set the default first. */

/* Refuses all but a mapping whose keys are among `keys` (ended by NULL), and suggests the near one. */
bool config_expect_mapping(const struct config_node *node, const char *const *keys, struct error *error);
/* Refuses any of `keys` in this mapping, and says that it belongs at `place`. */
bool config_expect_place(const struct config_node *mapping, const char *const *keys, const char *place,
                         struct error *error);
bool config_expect_list(const struct config_node *node, struct error *error);

/* Valid UTF-8 with no NUL, of at most `longest` bytes. */
bool config_get_text(const struct config_node *node, size_t longest, const char **text, struct error *error);
/* true, yes, on, y or 1, and their opposites, in any letter case. */
bool config_get_boolean(const struct config_node *node, bool *value, struct error *error);
/* A whole number from `least` to `most`, both within 2^53 of zero. */
bool config_get_integer(const struct config_node *node, int64_t least, int64_t most, int64_t *value,
                        struct error *error);
/* From 1 byte to `most`, bare or with a unit such as KiB. */
bool config_get_size(const struct config_node *node, size_t most, size_t *bytes, struct error *error);
/* Zero or more. A bare number counts in `bare_unit_ns`, and is refused if that is 0. */
bool config_get_duration(const struct config_node *node, uint64_t bare_unit_ns, uint64_t *duration_ns,
                         struct error *error);

#endif
