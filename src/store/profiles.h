#ifndef TALKMAP_STORE_PROFILES_H
#define TALKMAP_STORE_PROFILES_H

#include "profile/profile.h"
#include "store/history/profile_tiers.h"
#include "store/store.h"

/* Profiles in the store. These writes bypass the queue: they wait for the disk and report failures. So never call this
 * from the capture thread, or under a lock that it takes. */

#define STORE_MAX_MERGED_PROFILES 2048 /* stored rows in one answer; a day is one row for each version */
#define STORE_MAX_VERSIONS 10000       /* in one listing */

/* Replaces a profile of a task that was put before, and is deleted with it. `place` counts its events from 0. Both
 * writes refuse a profile that would take more than an eighth of the room on disk. */
bool store_put_task_profile(struct store *store, const char *task_id, size_t place, const struct profile *profile,
                            struct error *error);
/* `*profile` is NULL if the task has none; else the caller frees it. */
bool store_read_task_profile(struct store *store, const char *task_id, size_t place, struct profile **profile,
                             struct error *error);

/* One always-on recording, at the time that its facts give. */
bool store_add_profile(struct store *store, const struct profile_source *source, const struct profile *profile,
                       struct error *error);

/* A window includes every recording that it overlaps. Where only their sum is left, it includes all of that sum. */
struct profile_query {
    const char *service; /* or the name of its processes; a listing takes NULL for all */
    const char *version; /* NULL for all */
    uint64_t from_ns;
    uint64_t to_ns;          /* not included; 0 for no end */
    uint32_t pid;            /* 0 for all; not for a listing */
    enum profile_kind event; /* a listing has every event */
};

struct stored_version {
    const char *service;
    const char *version;
    uint64_t first_ns; /* the start of its first recording in the window, and the end of its last */
    uint64_t last_ns;
    uint64_t profiles;  /* recordings, of all events */
    const char *events; /* their names, joined by commas */
};

/* By service, and then oldest first. `on_version` borrows the version, and must not call the store. */
bool store_read_versions(struct store *store, const struct profile_query *query,
                         void (*on_version)(void *listener, const struct stored_version *version), void *listener,
                         struct error *error);
/* The sum, whose facts state what it covers. `*profile` is NULL if nothing was recorded; else the caller frees it. */
bool store_read_profile(struct store *store, const struct profile_query *query, struct profile **profile,
                        struct error *error);

#endif
