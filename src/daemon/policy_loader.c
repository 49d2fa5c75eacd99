#include "daemon/policy_loader.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "store/policies.h"
#include "task/tasks.h"

struct policy_loader {
    struct policy_loader_options options;
    struct policies *policies;
    struct policy_files files; /* as they were last read */
    atomic_uint_fast64_t reload_failures;
};

/* The first file for `service`, or the count. */
static size_t find_file(const struct policy_files *files, const char *service)
{
    size_t index = 0;

    while (index < files->count && strcmp(files->policies[index]->service, service) != 0)
        index++;
    return index;
}

bool policy_files_verify(const struct policy_files *files, struct error *error)
{
    for (size_t index = 0; index < files->count; index++) {
        const char *service = files->policies[index]->service;
        size_t first = find_file(files, service);
        if (first != index)
            return error_set(error, "%s and %s are both for the service '%s', which can have only one policy",
                             files->paths[first], files->paths[index], service);
    }
    return true;
}

void policy_files_release(struct policy_files *files)
{
    for (size_t index = 0; index < files->count; index++) {
        policy_release(files->policies[index]);
        files->policies[index] = NULL;
    }
}

static bool start_task(void *context, const struct policy_firing *firing, uint64_t *start_ns, struct error *error)
{
    const struct policy_loader *loader = context;

    if (!tasks_fire(loader->options.tasks, firing, error))
        return false;
    *start_ns = clock_read_ns(CLOCK_REALTIME);
    return true;
}

static bool save_record(void *context, const char *service, const char *record)
{
    struct store *store = ((struct policy_loader *)context)->options.store;
    char shown[POLICY_SERVICE_SIZE];
    struct error error;

    if (record ? store_put_policy(store, &(struct stored_policy){.service = service, .text = record}, &error)
               : store_delete_policy(store, service, &error))
        return true;
    log_line("cannot store the policy for '%s': %s", text_printable(slice_of(service), shown, sizeof shown),
             error.text);
    return false;
}

static void restore_record(void *listener, const struct stored_policy *stored)
{
    char shown[POLICY_SERVICE_SIZE];
    struct error error;

    if (!policies_restore(listener, slice_of(stored->text), &error))
        log_line("the stored policy for '%s' is left out: %s",
                 text_printable(slice_of(stored->service), shown, sizeof shown), error.text);
}

static bool has_source(struct policy_loader *loader, const char *service, enum policy_source wanted)
{
    enum policy_source source;

    return policies_source(loader->policies, service, &source) && source == wanted;
}

/* One that fails does not stop the others. */
static bool put_files(struct policy_loader *loader, const struct policy_files *files, struct error *error)
{
    struct error cause;
    bool whole = true;

    policy_files_release(&loader->files);
    loader->files = *files;
    for (size_t index = 0; index < files->count; index++) {
        struct policy *policy = policy_hold(files->policies[index]);
        bool replaces = has_source(loader, policy->service, POLICY_FROM_API);
        if (policies_put(loader->policies, policy_hold(policy), POLICY_FROM_FILE, NULL, &cause) != ANSWER_DONE)
            whole = error_set(error, "%s: %s", files->paths[index], cause.text);
        else if (replaces)
            log_line("%s replaces the policy that was saved through the API for its service", files->paths[index]);
    }
    return whole;
}

struct policy_loader *policy_loader_create(const struct policy_loader_options *options, struct error *error)
{
    struct policy_loader *loader = calloc(1, sizeof *loader);
    struct policies_options hooks = {
        .roster = options->roster, .start = start_task, .save = save_record, .context = loader};

    if (!loader)
        return error_null(error, "out of memory");
    loader->options = *options;
    loader->policies = policies_create(&hooks, error);
    if (loader->policies && store_read_policies(options->store, restore_record, loader->policies, error) &&
        put_files(loader, options->files, error) && policies_start(loader->policies, error))
        return loader;
    policy_loader_destroy(loader);
    return NULL;
}

void policy_loader_destroy(struct policy_loader *loader)
{
    if (!loader)
        return;
    policies_destroy(loader->policies);
    policy_files_release(&loader->files);
    free(loader);
}

struct policies *policy_loader_policies(const struct policy_loader *loader)
{
    return loader->policies;
}

bool file_can_be_reread(const char *path, struct error *error)
{
    struct stat status;

    return stat(path, &status) || S_ISREG(status.st_mode) || error_set(error, "%s is not a regular file", path);
}

static bool read_again(struct policy_files *files, struct error *error)
{
    for (size_t index = 0; index < files->count; index++) {
        if (file_can_be_reread(files->paths[index], error))
            files->policies[index] = policy_load(files->paths[index], error);
        if (!files->policies[index])
            return false;
    }
    return policy_files_verify(files, error);
}

/* Deletes the old policy of each file that names another service than it did. */
static void delete_abandoned(struct policy_loader *loader, const struct policy_files *files)
{
    struct error error;

    for (size_t index = 0; index < loader->files.count; index++) {
        const char *service = loader->files.policies[index]->service;
        if (find_file(files, service) == files->count && has_source(loader, service, POLICY_FROM_FILE) &&
            policies_delete(loader->policies, service, &error) == ANSWER_FAILED)
            log_line("the old policy of %s stays armed: %s", files->paths[index], error.text);
    }
}

bool policy_loader_reload(struct policy_loader *loader)
{
    struct policy_files files = {.count = loader->files.count};
    struct error error;

    if (!files.count)
        return false;
    memcpy(files.paths, loader->files.paths, sizeof files.paths);
    bool read = read_again(&files, &error);
    if (read)
        delete_abandoned(loader, &files);
    if (read && put_files(loader, &files, &error)) {
        log_line("reloaded %zu %s", files.count, files.count == 1 ? "policy" : "policies");
    } else {
        atomic_fetch_add(&loader->reload_failures, 1);
        log_line("%s: %s", read ? "a policy was not reloaded" : "keeping the old policies", error.text);
    }
    policy_files_release(&files);
    return true;
}

uint64_t policy_loader_reload_failures(const struct policy_loader *loader)
{
    return atomic_load(&loader->reload_failures);
}
