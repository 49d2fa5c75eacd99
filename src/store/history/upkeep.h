#ifndef TALKMAP_STORE_HISTORY_UPKEEP_H
#define TALKMAP_STORE_HISTORY_UPKEEP_H

#include "store/history/database.h"

/* Holds the database to its retention and its size. */

/* Tasks, always-on profiles and policies may each keep one part in this many of a full database. */
#define UPKEEP_RECORDS_SHARE 8

struct disk_budget {
    int64_t retention_s; /* 0 if nothing ages */
    int64_t data_bytes;  /* for pages in use */
    /* The rest of the disk budget is four of these: for the log, for free pages, and twice for a write under way. */
    int64_t slack_bytes;
};

struct disk_budget upkeep_budget(uint64_t retention_ns, uint64_t max_disk_bytes);

/* Does one small part of the work, so that a transaction of its own keeps the log short. False when nothing was left
 * to do. `now_s` may be 0 if the time is unknown. Adds to `*evictions` if the size forced a deletion. */
bool upkeep_advance(struct database *database, const struct disk_budget *budget, int64_t now_s, uint64_t *evictions);

#endif
