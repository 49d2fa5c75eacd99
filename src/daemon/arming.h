#ifndef TALKMAP_DAEMON_ARMING_H
#define TALKMAP_DAEMON_ARMING_H

#include "policy/policies.h"

/* Joins the policies to the daemon: to their files, to the store and to the tasks. Whenever the files are read, each
 * replaces what its service had. */
struct arming;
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
struct arming_options {
    struct store *store;
    struct tasks *tasks;
    struct roster *roster; /* NULL if a file is served */
    const struct policy_files *files;
};

/* Arms the stored policies and the files', and starts judging. */
struct arming *arming_create(const struct arming_options *options, struct error *error);
/* The capture thread must have made its last call. Accepts NULL. */
void arming_destroy(struct arming *arming);

/* They last as long as it does. */
struct policies *arming_policies(const struct arming *arming);

/* Reads the files again, and says on standard error how that went. One bad file keeps all as it was. False if there are
 * no files. For one thread. */
bool arming_reload(struct arming *arming);
/* For any thread. */
uint64_t arming_reload_failures(const struct arming *arming);

#endif
