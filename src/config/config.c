#include "config/config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "config/encoding.h"
#include "config/tree.h"

static bool looks_like_json(const char *text)
{
    size_t opening = strspn(text, "{[ \t\n");

    return strcspn(text, "{[") < opening && text[opening] == '"';
}

/* What is not JSON may still be YAML, as JSON with a trailing comma is. Where it is neither, the error is that of
 * the syntax that the writer seems to have meant. */
static bool read_tree(struct config *config, const char *text, struct error *error)
{
    struct builder builder = {.config = config};
    enum syntax_result result = syntax_read_json(&builder, text, error);

    if (result == SYNTAX_INVALID) {
        const struct error json_error = *error;
        result = syntax_read_yaml(&builder, text, error);
        if (result == SYNTAX_INVALID && looks_like_json(text))
            *error = json_error;
    }
    if (result != SYNTAX_READ)
        return false;
    return config->root || error_set(error, "%s: is empty, or holds only comments", config->name);
}

struct config *config_parse(const char *name, struct slice text, struct error *error)
{
    if (text.length > CONFIG_MAX_SIZE)
        return error_null(error, "%s: too large: the limit is 1 MB (%zu bytes)", name, CONFIG_MAX_SIZE);
    char *clean = encoding_normalize(name, text, error);
    struct config *config = clean ? tree_create(name, error) : NULL;
    if (config && !read_tree(config, clean, error)) {
        config_destroy(config);
        config = NULL;
    }
    free(clean);
    return config;
}

struct config *config_load(const char *path, struct error *error)
{
    struct config *config = NULL;
    char *bytes = malloc(CONFIG_MAX_SIZE + 1);
    FILE *file = bytes ? fopen(path, "rbe") : NULL;
    /* A pipe has no size to ask for, so one byte past the limit shows that it is too large. */
    size_t length = file ? fread(bytes, 1, CONFIG_MAX_SIZE + 1, file) : 0;

    if (file && !ferror(file))
        config = config_parse(path, (struct slice){bytes, length}, error);
    else if (errno == EISDIR)
        error_set(error, "%s: is a directory, not a file", path);
    else
        error_set(error, "%s: %m", path);
    if (file)
        fclose(file);
    free(bytes);
    return config;
}

const struct config_node *config_root(const struct config *config)
{
    return config->root;
}
