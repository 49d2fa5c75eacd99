#ifndef TALKMAP_STORE_HISTORY_DATABASE_H
#define TALKMAP_STORE_HISTORY_DATABASE_H

#include <limits.h>
#include <sqlite3.h>
#include <sys/types.h>
#include <zstd.h>

#include "base/error.h"
#include "base/macros.h"
#include "base/timestamp.h"
#include "store/codec/codec.h"

#define DATABASE_VERSION 3
#define DATABASE_PAGE_BYTES 4096
#define DATABASE_MAX_STATEMENTS 128

/* One SQLite connection, for one thread at a time. A failure sticks: from then on statements do nothing and give no
 * rows, until `database_finish` reports it. So a piece of work is checked once, at its end. */
struct database {
    sqlite3 *connection;
    char path[PATH_MAX];
    struct {
        const char *sql;
        sqlite3_stmt *statement;
    } prepared[DATABASE_MAX_STATEMENTS];
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *decompressor;
    bool failed;
    bool disk_failed; /* in any transaction so far */
    struct error failure;
    bool stands_in;       /* for a file that the disk had no room to open: it reads that, and writes nothing */
    struct error refusal; /* why */
    struct {
        ino_t inode;
        ino_t log_inode;
        uint64_t bytes;
    } file; /* as this connection left it */
};

/* A later time would overflow as it is rounded up to a step, or as one of SQLite's integers. */
static inline int64_t database_time(uint64_t time_ns)
{
    return (int64_t)MIN(time_ns, TIMESTAMP_LATEST_NS);
}

/* folder.c. Makes the data folder if need be, locks it and opens its database. Gives the descriptor that holds the
 * lock, or -1. Either way the caller closes the database. */
int folder_open(const char *folder, bool replay, struct database *database, struct error *error);

/* schema.c. `database_inspect` changes no byte and accepts a missing file. `database_open` takes a zeroed database
 * whose file has passed it, and brings the schema up to date. */
bool database_inspect(const char *path, struct error *error);
bool database_open(struct database *database, const char *path, struct error *error);
/* As `database_open`, but on a full disk it opens a stand-in. Closes what was open before. */
bool database_open_or_stand_in(struct database *database, const char *path, struct error *error);
/* Whether it has the tables for traces. The second makes them if need be. */
bool database_has_traces(struct database *database);
void database_prepare_traces(struct database *database);
/* Accepts one that is zeroed or failed to open. */
void database_close(struct database *database);

/* `sql` is a constant, prepared once. Each letter of `types` binds one argument: `i` an int64_t, `t` a string (NULL is
 * null), `s` a slice as text and `b` a slice as a blob. They are borrowed until the statement ends. */
sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...);
/* Steps to the next row. */
bool database_next(struct database *database, sqlite3_stmt *statement);
/* These two take a statement as `database_query` does. The first runs it to its end, and gives the number of rows that
 * it changed. */
int database_run(struct database *database, const char *sql, const char *types, ...);
/* The first column of the first row, or `otherwise` if there is none or it is null. */
int64_t database_number(struct database *database, int64_t otherwise, const char *sql, const char *types, ...);
struct slice database_bytes(sqlite3_stmt *statement, int column);
const char *database_text(sqlite3_stmt *statement, int column);

/* Several statements, which take no arguments and are not kept. */
void database_execute(struct database *database, const char *sql);

void database_fail(struct database *database, const char *cause);
/* Fails unless `code`, from SQLite, is one of success. */
bool database_check(struct database *database, int code);
void database_begin(struct database *database);
/* Ends every statement, and commits or rolls back. False, with the cause, if anything failed since the last call. */
bool database_finish(struct database *database, struct error *error);

/* files.c */
void database_note_files(struct database *database);
/* Fails the transaction if what it writes would not be found at the next start. */
void database_check_files(struct database *database);
/* Moves the log into the main file and empties it, if it is longer than `most` bytes. */
bool database_checkpoint(struct database *database, uint64_t most, struct error *error);
uint64_t database_disk_bytes(const struct database *database);

/* A snapshot as it is stored: encoded and compressed. The caller frees the data. */
struct encoding database_pack(struct database *database, const struct snapshot *snapshot);
struct encoding database_compress(struct database *database, struct slice encoded);
/* Empty if the bytes are damaged or memory ran out. Only the latter fails the transaction. */
struct encoding database_decompress(struct database *database, struct slice packed);
/* NULL if the bytes are damaged or memory ran out. Only the latter fails the transaction. */
struct snapshot *database_unpack(struct database *database, struct slice packed);

#endif
