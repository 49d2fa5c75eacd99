#include "cli/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "config/config.h"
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

enum exit_status files_load(const char *path, struct rules **rules, struct policy **policy, struct error *error)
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

    if (rules && !(policy && policy_is_meant(root)))
        loaded = (*rules = rules_from_document(root, error)) != NULL;
    else if (policy)
        loaded = (*policy = policy_from_config(root, NULL, error)) != NULL;
    if (!loaded && !policy && config_find(root, "policy"))
        error_set(error, "%s (a policy is for serve --policy)", error->text);
    config_destroy(config);
    return loaded ? STATUS_DONE : STATUS_USAGE;
}
