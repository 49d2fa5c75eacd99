#ifndef TALKMAP_STORE_POLICIES_H
#define TALKMAP_STORE_POLICIES_H

#include "store/store.h"

/* Stored policies, which neither retention nor the disk budget deletes. Writes bypass the queue and wait for the disk,
 * so never call these on the capture thread, or under a lock that it takes. */

struct stored_policy {
    const char *service;
    const char *text;  /* empty where only a state was put, as for a policy from a file */
    const char *state; /* whatever else its owner needs after a restart; empty if none was put */
};

/* A `text` or `state` that is NULL stays as it was. Refuses a text with which the policies would take more than an
 * eighth of the room on disk. */
bool store_put_policy(struct store *store, const struct stored_policy *policy, struct error *error);
/* With its state. Deleting one that is not there succeeds. */
bool store_delete_policy(struct store *store, const char *service, struct error *error);

/* In the order in which they were first put. `on_policy` borrows the policy, and must not call the store. */
bool store_read_policies(struct store *store, void (*on_policy)(void *listener, const struct stored_policy *policy),
                         void *listener, struct error *error);

#endif
