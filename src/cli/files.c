#include "cli/files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/config.h"
#include "naming/naming.h"
#include "output/file.h"
#include "policy/policy.h"
#include "sample/rules/rules.h"

const struct flag OUTPUT_FLAGS[] = {
    {.name = "--output",
     .letter = 'o',
     .value = "FILE",
     .take = flag_take_text,
     .help = "Write to this file in place of standard output"},
    {0},
};

bool files_keep_apart(const char *output, const char *input, struct error *error)
{
    return !output_file_overwrites(output, input) || error_set(error, "the output would overwrite the input %s", input);
}

bool files_keep_all_apart(const char *output, const struct file_list *inputs, struct error *error)
{
    for (size_t index = 0; index < inputs->count; index++) {
        if (!files_keep_apart(output, inputs->paths[index], error))
            return false;
    }
    return true;
}

/* It opens nothing, so a pipe is left whole for its reader. */
static bool is_readable(const char *path)
{
    struct stat status;

    if (stat(path, &status) || faccessat(AT_FDCWD, path, R_OK, AT_EACCESS))
        return false;
    errno = EISDIR;
    return !S_ISDIR(status.st_mode);
}

enum exit_status files_load_any(const char *path, struct rules **rules, struct policy **policy, struct naming **naming,
                                struct error *error)
{
    if (!is_readable(path)) {
        error_set(error, "cannot read %s: %m", path);
        return STATUS_FAILED;
    }
    struct config *config = config_load(path, error);
    if (!config)
        return STATUS_USAGE;
    const struct config_node *root = config_root(config);
    bool loaded = false;

    if (naming && (!rules || naming_is_meant(root)))
        loaded = (*naming = naming_from_document(root, error)) != NULL;
    else if (rules && !(policy && policy_is_meant(root)))
        loaded = (*rules = rules_from_document(root, error)) != NULL;
    else if (policy)
        loaded = (*policy = policy_from_config(root, NULL, error)) != NULL;
    if (!loaded && !policy && config_find(root, "policy"))
        error_set(error, "%s (a policy is for serve --policy)", error->text);
    if (!loaded && !naming && naming_is_meant(root))
        error_set(error, "%s (names are for --names)", error->text);
    config_destroy(config);
    return loaded ? STATUS_DONE : STATUS_USAGE;
}

enum exit_status files_load(const char *path, struct rules **rules, struct policy **policy, struct error *error)
{
    return files_load_any(path, rules, policy, NULL, error);
}

enum exit_status files_install_names(const char *path, struct error *error)
{
    struct naming *naming = NULL;
    enum exit_status status = path ? files_load_any(path, NULL, NULL, &naming, error) : STATUS_DONE;

    if (naming)
        naming_install(naming);
    return status;
}

bool files_take_existing(void *target, const char *text, struct error *error)
{
    struct stat status;

    if (!realpath(text, target) || stat(target, &status) || access(target, R_OK))
        return error_set(error, "%m");
    return S_ISREG(status.st_mode) || error_set(error, "not a regular file");
}
