#include "config/tree.h"

#include <stdlib.h>

#include "base/text.h"

#define MERGE_KEY "<<"

struct config_block {
    struct config_block *next;
    max_align_t bytes[];
};

/* Zeroed, and freed with the document. */
static void *allocate(struct config *config, size_t size, struct error *error)
{
    struct config_block *block = calloc(1, sizeof *block + size);

    if (!block)
        return error_null(error, "out of memory");
    block->next = config->blocks;
    config->blocks = block;
    return block->bytes;
}

static const char *copy_text(struct config *config, struct slice text, struct error *error)
{
    char *copy = allocate(config, text.length + 1, error);

    if (copy && text.length)
        memcpy(copy, text.data, text.length);
    return copy;
}

struct config *tree_create(const char *name, struct error *error)
{
    struct config *config = calloc(1, sizeof *config);

    if (!config)
        return error_null(error, "out of memory");
    config->name = copy_text(config, slice_of(name), error);
    if (config->name)
        return config;
    free(config);
    return NULL;
}

void config_destroy(struct config *config)
{
    while (config && config->blocks) {
        struct config_block *block = config->blocks;
        config->blocks = block->next;
        free(block);
    }
    free(config);
}

struct config_node *tree_find(const struct config_node *mapping, const char *key)
{
    struct config_node *node = mapping && mapping->kind == CONFIG_MAPPING ? mapping->first : NULL;

    while (node && strcmp(node->key, key) != 0)
        node = node->next;
    return node;
}

static bool append(struct builder_level *level, struct config_node *node, struct error *error)
{
    if (level->node->kind == CONFIG_MAPPING && level->node->count == CONFIG_MAX_KEYS)
        return config_fail(node, error, "more than %d keys in one mapping", CONFIG_MAX_KEYS);
    *(level->last ? &level->last->next : &level->node->first) = node;
    level->last = node;
    level->node->count++;
    return true;
}

static bool take_key(struct builder_level *level, const struct config_node *node, struct error *error)
{
    char shown[CONFIG_SHOWN_SIZE];

    if (node->kind == CONFIG_LIST || node->kind == CONFIG_MAPPING)
        return config_fail(node, error, "a key must be text, not a list or a mapping");
    if (strnlen(node->text, CONFIG_MAX_KEY_LENGTH + 1) > CONFIG_MAX_KEY_LENGTH)
        return config_fail(node, error, "a key is longer than %d bytes", CONFIG_MAX_KEY_LENGTH);
    const struct config_node *earlier = tree_find(level->node, node->text);
    if (earlier)
        return config_fail(node, error, "duplicate key '%s', first given on line %zu",
                           text_printable(slice_of(node->text), shown, sizeof shown), earlier->line);
    level->key = node->text;
    level->key_line = node->line;
    return true;
}

/* Makes `node` the root, a list's item, a key or a key's value, whichever is due. */
static bool place(struct builder *builder, struct config_node *node, struct error *error)
{
    if (!builder->depth) {
        const struct config_node *root = builder->config->root;
        if (node->kind == CONFIG_NULL) /* a stray `---` is no second document */
            return true;
        builder->config->root = node;
        return !root || config_fail(node, error, "a second document starts here; only one is allowed");
    }
    struct builder_level *level = &builder->levels[builder->depth - 1];
    if (level->node->kind == CONFIG_MAPPING) {
        if (!level->key)
            return take_key(level, node, error);
        node->key = level->key;
        node->line = level->key_line;
        level->key = NULL;
    }
    node->label = node->key ? node->key : level->node->label;
    return append(level, node, error);
}

/* Adds a node with the content of `model`. */
static struct config_node *add(struct builder *builder, const struct config_node *model, size_t line,
                               struct error *error)
{
    struct config_node *node = allocate(builder->config, sizeof *node, error);

    if (!node)
        return NULL;
    *node = *model;
    node->config = builder->config;
    node->line = line;
    node->key = node->label = NULL;
    node->next = NULL;
    builder->values += node->values;
    if (builder->depth + node->levels > CONFIG_MAX_DEPTH)
        config_fail(node, error, "nested deeper than %d levels", CONFIG_MAX_DEPTH);
    else if (builder->values > CONFIG_MAX_VALUES)
        config_fail(node, error, "more than %d values, counting what aliases stand for", CONFIG_MAX_VALUES);
    else if (place(builder, node, error))
        return node;
    return NULL;
}

/* An anchor is known only once its node is complete, so no alias can make a cycle. */
static bool remember(struct builder *builder, const char *anchor, const struct config_node *node, struct error *error)
{
    if (!anchor)
        return true;
    if (builder->anchor_count == CONFIG_MAX_ANCHORS)
        return config_fail(node, error, "more than %d anchors", CONFIG_MAX_ANCHORS);
    const char *name = copy_text(builder->config, slice_of(anchor), error);
    if (name)
        builder->anchors[builder->anchor_count++] = (struct builder_anchor){name, node};
    return name != NULL;
}

bool builder_add_scalar(struct builder *builder, enum config_kind kind, struct slice text, const char *anchor,
                        size_t line, struct error *error)
{
    struct config_node model = {.kind = kind, .text = copy_text(builder->config, text, error), .values = 1};

    if (!model.text)
        return false;
    if (strlen(model.text) != text.length)
        return error_set(error, "%s:%zu: text must not hold a NUL character", builder->config->name, line);
    const struct config_node *node = add(builder, &model, line, error);
    return node && remember(builder, anchor, node, error);
}

bool builder_add_alias(struct builder *builder, const char *anchor, size_t line, struct error *error)
{
    for (size_t index = builder->anchor_count; index--;) {
        if (!strcmp(builder->anchors[index].name, anchor))
            return add(builder, builder->anchors[index].node, line, error) != NULL;
    }
    return error_set(error, "%s:%zu: the alias *%.60s has no complete anchor before it; if it is text, quote it",
                     builder->config->name, line, anchor);
}

bool builder_open(struct builder *builder, enum config_kind kind, const char *anchor, size_t line, struct error *error)
{
    const struct config_node model = {.kind = kind, .text = "", .values = 1, .levels = 1};
    struct builder_level level = {.node = add(builder, &model, line, error)};

    if (!level.node)
        return false;
    level.anchor = anchor ? copy_text(builder->config, slice_of(anchor), error) : NULL;
    builder->levels[builder->depth++] = level;
    return !anchor || level.anchor;
}

static bool merge_mapping(struct builder *builder, struct builder_level *level, const struct config_node *source,
                          struct error *error)
{
    if (source->kind != CONFIG_MAPPING)
        return config_fail(source, error, MERGE_KEY " takes a mapping or a list of mappings");
    for (const struct config_node *entry = source->first; entry; entry = entry->next) {
        if (tree_find(level->node, entry->key))
            continue;
        struct config_node *copy = allocate(builder->config, sizeof *copy, error);
        if (!copy)
            return false;
        *copy = *entry;
        copy->next = NULL;
        if (!append(level, copy, error))
            return false;
    }
    return true;
}

/* Replaces YAML's `<<: *other` with those keys of the other mapping that this one lacks. */
static bool merge(struct builder *builder, struct builder_level *level, struct error *error)
{
    const struct config_node *sources = tree_find(level->node, MERGE_KEY);

    if (!sources)
        return true;
    level->node->count--;
    level->last = NULL;
    for (struct config_node **link = &level->node->first; *link;) {
        if (*link == sources) {
            *link = sources->next;
        } else {
            level->last = *link;
            link = &level->last->next;
        }
    }
    if (sources->kind != CONFIG_LIST)
        return merge_mapping(builder, level, sources, error);
    for (const struct config_node *source = sources->first; source; source = source->next) {
        if (!merge_mapping(builder, level, source, error))
            return false;
    }
    return true;
}

bool builder_close(struct builder *builder, struct error *error)
{
    struct builder_level *level = &builder->levels[--builder->depth];
    struct config_node *node = level->node;

    if (!merge(builder, level, error))
        return false;
    for (const struct config_node *child = node->first; child; child = child->next) {
        node->values += child->values;
        node->levels = MAX(node->levels, child->levels + 1);
    }
    return remember(builder, level->anchor, node, error);
}
