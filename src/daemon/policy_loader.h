#ifndef TALKMAP_DAEMON_POLICY_LOADER_H
#define TALKMAP_DAEMON_POLICY_LOADER_H

#include "policy/policies.h"

/* Joins the policies to the daemon: to their files, to the store and to the tasks. Whenever the files are read, each
 * replaces what its service had. */
struct policy_loader;
struct store;
struct tasks;

/* What `--policy` names, and what was read there. */
struct policy_files {
    const char *paths[POLICIES_MAX_COUNT];
    struct policy *policies[POLICIES_MAX_COUNT]; /* NULL until it is read */
    size_t count;
};

/* Refuses two files for one service. All must have been read. */
bool policy_files_verify(const struct policy_files *files, struct error *error);
/* Keeps the paths. */
void policy_files_release(struct policy_files *files);

/* The pointers outlive it, but for `tasks`, which is needed only until `policies_stop`. */
struct policy_loader_options {
    struct store *store;
    struct tasks *tasks;
    struct roster *roster; /* NULL if a file is served */
    const struct policy_files *files;
};

/* Loads the stored policies and the files', and starts their thread. */
struct policy_loader *policy_loader_create(const struct policy_loader_options *options, struct error *error);
/* The capture thread must have made its last call. Accepts NULL. */
void policy_loader_destroy(struct policy_loader *loader);

/* They last as long as it does. */
struct policies *policy_loader_policies(const struct policy_loader *loader);

/* Refuses a pipe, which would block for ever once it has been read. A missing file is left to its reader's error. */
bool file_can_be_reread(const char *path, struct error *error);
/* Reads the files again, and says on standard error how that went. One bad file keeps all as it was. False if there are
 * no files. For one thread. */
bool policy_loader_reload(struct policy_loader *loader);
/* For any thread. */
uint64_t policy_loader_reload_failures(const struct policy_loader *loader);

#endif
