/* The database's files on disk, which others may delete or replace. */
#include <stdio.h>
#include <sys/stat.h>

#include "store/history/database.h"

/* Zeroed if it is missing. */
static struct stat look_at(const struct database *database, const char *suffix)
{
    char path[PATH_MAX + 8];
    struct stat status;

    snprintf(path, sizeof path, "%s%s", database->path, suffix);
    return stat(path, &status) == 0 ? status : (struct stat){0};
}

static uint64_t file_bytes(const struct database *database, const char *suffix)
{
    return (uint64_t)look_at(database, suffix).st_size;
}

uint64_t database_disk_bytes(const struct database *database)
{
    return file_bytes(database, "") + file_bytes(database, "-wal") + file_bytes(database, "-shm");
}

void database_note_files(struct database *database)
{
    database->file.inode = look_at(database, "").st_ino;
    database->file.log_inode = look_at(database, "-wal").st_ino;
    database->file.bytes = file_bytes(database, "");
}

/* Only a checkpoint changes the file's size, and one by another program leaves it as long as the database. */
static bool was_overwritten(struct database *database)
{
    struct stat file = look_at(database, "");

    if (file.st_ino != database->file.inode || (uint64_t)file.st_size == database->file.bytes)
        return false;
    if (file.st_size != database_number(database, -1, "PRAGMA page_count", "") * DATABASE_PAGE_BYTES)
        return true;
    database->file.bytes = (uint64_t)file.st_size;
    return false;
}

void database_check_files(struct database *database)
{
    if (database->stands_in)
        database_fail(database, database->refusal.text);
    else if (look_at(database, "").st_ino != database->file.inode ||
             look_at(database, "-wal").st_ino != database->file.log_inode || was_overwritten(database))
        database_fail(database, "its file was deleted or replaced, so restart the daemon");
}

bool database_checkpoint(struct database *database, uint64_t most, struct error *error)
{
    if (!database->stands_in && file_bytes(database, "-wal") > most && !was_overwritten(database)) {
        int code = sqlite3_wal_checkpoint_v2(database->connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
        /* Another program is reading, to make a backup perhaps: the next write tries again. */
        if (code != SQLITE_BUSY)
            database_check(database, code);
        struct stat file = look_at(database, "");
        if (file.st_ino == database->file.inode)
            database->file.bytes = (uint64_t)file.st_size;
    }
    return database_finish(database, error);
}
