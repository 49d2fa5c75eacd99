#ifndef TALKMAP_TESTS_STORAGE_H
#define TALKMAP_TESTS_STORAGE_H

#include <limits.h>

#include "store/store.h"
#include "support/scene.h"

#define HOUR_S UINT64_C(3600)
#define DAY_S (24 * HOUR_S)
#define MIDNIGHT_S (20000 * DAY_S)

/* A store in a new folder, on a fake clock. Times are seconds after MIDNIGHT_S. */
struct storage {
    struct scene scene;
    char parent[64];
    char folder[80];
    char file[PATH_MAX]; /* the database */
    struct store_options options;
    struct store *store;
    struct snapshot *answer;
    char edge_id[SNAPSHOT_ID_SIZE]; /* of the first edge of the last step that had one */
};

/* cmocka's set-up and tear-down; the state is a storage whose store is not open yet. */
int storage_create(void **state);
int storage_destroy(void **state);
#define STORAGE_TEST(test) cmocka_unit_test_setup_teardown(test, storage_create, storage_destroy)

/* Closes the store if it is open, and opens it with `options`. */
void storage_open(struct storage *storage);
/* Opens a store made from tests/store/versionN.sql. */
void storage_open_dump(struct storage *storage, int version);
void storage_close(struct storage *storage);

uint64_t storage_time(uint64_t second);
/* Hands the scene's graph over as the step of that second, and resets it. */
void storage_step(struct storage *storage, uint64_t second);
/* The same, after adding calls from `web` to `orders`. */
void storage_step_with_calls(struct storage *storage, uint64_t second, unsigned calls, uint64_t duration_ns);
/* The storage owns the answer until the next one. */
const struct snapshot *storage_read(struct storage *storage, uint64_t from, uint64_t to);
uint64_t storage_calls(struct storage *storage, uint64_t from, uint64_t to);

/* Through a connection of its own. `storage_sql` gives the first number of the result, if there is one. */
int64_t storage_sql(const struct storage *storage, const char *sql);
/* Of the files in the folder: their sizes, and a hash of their names, modes and bytes. */
uint64_t storage_bytes(const struct storage *storage);
uint64_t storage_fingerprint(const struct storage *storage);

/* Compares every field, as the store would encode it. */
void assert_same_snapshot(const struct snapshot *one, const struct snapshot *other);

#endif
