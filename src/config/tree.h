#ifndef TALKMAP_CONFIG_TREE_H
#define TALKMAP_CONFIG_TREE_H

#include "config/config.h"

/* Private to this folder: the tree, and the builder through which both syntaxes fill it and meet the same limits. */

#define CONFIG_SHOWN_SIZE 80 /* for a key or a value that an error quotes */

enum config_kind {
    CONFIG_NULL,
    CONFIG_SCALAR,
    CONFIG_LIST,
    CONFIG_MAPPING,
};

/* An alias is a node of its own that shares the text and the children of its anchor. */
struct config_node {
    const struct config *config;
    enum config_kind kind;
    size_t line;
    const char *key;   /* NULL outside a mapping */
    const char *label; /* the nearest key above it, or NULL */
    const char *text;  /* of a scalar; else empty */
    struct config_node *first;
    struct config_node *next;
    size_t count;  /* of children */
    size_t values; /* how many nodes it and its descendants are */
    size_t levels; /* 0 for a scalar */
};

struct config {
    const char *name;
    struct config_node *root;
    struct config_block *blocks;
};

struct builder_level {
    struct config_node *node;
    struct config_node *last;
    const char *anchor;
    const char *key; /* read, and waiting for its value */
    size_t key_line;
};

struct builder_anchor {
    const char *name;
    const struct config_node *node;
};

/* Starts as `{.config = config}`. */
struct builder {
    struct config *config;
    size_t values;
    size_t depth;
    struct builder_level levels[CONFIG_MAX_DEPTH];
    size_t anchor_count;
    struct builder_anchor anchors[CONFIG_MAX_ANCHORS];
};

/* With no root yet. */
struct config *tree_create(const char *name, struct error *error);
/* The value of `key`, even a null one, or NULL. */
struct config_node *tree_find(const struct config_node *mapping, const char *key);

/* In a mapping, keys and values take turns. `anchor` may be NULL. Arguments are copied. */
bool builder_add_scalar(struct builder *builder, enum config_kind kind, struct slice text, const char *anchor,
                        size_t line, struct error *error);
bool builder_add_alias(struct builder *builder, const char *anchor, size_t line, struct error *error);
bool builder_open(struct builder *builder, enum config_kind kind, const char *anchor, size_t line, struct error *error);
bool builder_close(struct builder *builder, struct error *error);

enum syntax_result {
    SYNTAX_READ,
    SYNTAX_INVALID, /* the text is not in this syntax */
    SYNTAX_REFUSED, /* it is, but the builder refused what it says */
};

/* `text` comes from `encoding_normalize`. Invalid JSON leaves the builder untouched. */
enum syntax_result syntax_read_json(struct builder *builder, const char *text, struct error *error);
enum syntax_result syntax_read_yaml(struct builder *builder, const char *text, struct error *error);

#endif
