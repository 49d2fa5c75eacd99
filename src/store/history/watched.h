#ifndef TALKMAP_STORE_HISTORY_WATCHED_H
#define TALKMAP_STORE_HISTORY_WATCHED_H

#include "store/history/database.h"

/* The stretches of time whose figures the history holds. They are kept apart from the steps, since a quiet second has
 * no row and a roll-up forgets where in it a pause lay. No two overlap or touch. Failures stick in the database. */

#define WATCHED_COLUMNS "(start_ns INTEGER PRIMARY KEY, end_ns INTEGER NOT NULL)"

void watched_add(struct database *database, uint64_t start_ns, uint64_t end_ns);
/* How much of a window was watched. */
uint64_t watched_between(struct database *database, uint64_t start_ns, uint64_t end_ns);
/* Sets each node's `measured_ns` to the sum's watched time since its measuring began. The rows' own leave out the
 * seconds in which it used too little for a row. */
void watched_measure_usage(struct database *database, struct snapshot *sum);
/* Deletes up to `most` stretches that ended by `before_s`. False if there was none. */
bool watched_forget(struct database *database, int64_t before_s, int64_t most);
/* For a history of schema 1 or 2, which has only its steps to go by. */
void watched_infer(struct database *database);

#endif
