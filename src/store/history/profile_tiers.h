#ifndef TALKMAP_STORE_HISTORY_PROFILE_TIERS_H
#define TALKMAP_STORE_HISTORY_PROFILE_TIERS_H

#include "profile/profile.h"
#include "store/history/database.h"

/* Always-on profiles as a forest. A recording is a row of tier 0. When a period ends, the rows of one source and
 * event in it become the parts of a sum in the next tier. So a window is read from the few highest rows that lie in
 * it, and a sum's parts can go, all at once, without changing a total. `parts_tier` is null where there are none.
 * A root's `parent` is 0, or -1 if its parent was deleted: such a row is about to go too, and is not summed again.
 * A failure is recorded in the database, and reported when its transaction ends. */

#define PROFILE_TIERS_IS_ROOT "parent IN (0, -1)"

/* `profile_encode`, with a failure recorded in the database. The caller frees the data. */
struct encoding profile_tiers_pack(struct database *database, const struct profile *profile);

/* Whose stacks a recording has. */
struct profile_source {
    const char *service;
    const char *name; /* of its processes */
    const char *version;
};

void profile_tiers_add(struct database *database, const struct profile_source *source, const struct profile *profile,
                       struct slice packed);

/* Processes that come and go would fill a sum with copies of the same stacks. Past this many it drops their pids. */
#define PROFILE_TIERS_MAX_STACKS_BY_PID 40000

struct profile_total {
    struct profile
        *profile; /* the caller's to make and to free; it may be replaced, and takes its first part's event */
    uint32_t pid; /* of the one process that it takes; 0 for all */
    bool pids_dropped;
};

/* Adds a row's stacks. False if there is no such row. */
bool profile_tiers_merge(struct database *database, int64_t id, struct profile_total *total);

int64_t profile_tiers_bytes(struct database *database);

/* Each does one small part of its work, and is false if there was none to do. Times are seconds since the epoch. */
bool profile_tiers_roll_up(struct database *database, int64_t now_s);
/* Deletes the parts of a sum once they are older than their tier keeps them. */
bool profile_tiers_age(struct database *database, int64_t now_s);
/* Deletes what began before `cutoff_s`. */
bool profile_tiers_forget(struct database *database, int64_t cutoff_s);
/* Makes room by deleting what is oldest relative to its tier's retention, so all tiers shrink by the same factor. */
bool profile_tiers_evict(struct database *database);

#endif
