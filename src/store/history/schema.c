/* Recognises, opens and migrates a database. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "store/history/database.h"
#include "store/history/watched.h"

#define APPLICATION_ID 0x746b6d70 /* "tkmp" */
#define FIRST_WATCHED_VERSION 3
#define URI_SIZE (3 * PATH_MAX + 64)

/* Entry N takes a database from version N to N + 1. The last runs at every start, so a table that older code
 * can ignore may be added to it, with IF NOT EXISTS. Any other change needs the next entry. */
static const char *const MIGRATIONS[DATABASE_VERSION] = {
    "CREATE TABLE tiers (seconds INTEGER PRIMARY KEY, floor_s INTEGER NOT NULL DEFAULT 0,"
    " rolled_s INTEGER NOT NULL DEFAULT 0, bytes INTEGER NOT NULL DEFAULT 0);"
    "INSERT INTO tiers (seconds) VALUES (1), (10), (60), (600), (3600), (86400);"
    "CREATE TABLE steps (seconds INTEGER NOT NULL, start_s INTEGER NOT NULL, figures BLOB NOT NULL,"
    " snapshot BLOB NOT NULL, UNIQUE (seconds, start_s));"
    "CREATE TRIGGER step_added AFTER INSERT ON steps BEGIN UPDATE tiers"
    " SET bytes = bytes + length(new.figures) + length(new.snapshot) WHERE seconds = new.seconds; END;"
    "CREATE TRIGGER step_deleted AFTER DELETE ON steps BEGIN UPDATE tiers"
    " SET bytes = bytes - length(old.figures) - length(old.snapshot) WHERE seconds = old.seconds; END;"

    "CREATE TABLE samples (id INTEGER PRIMARY KEY AUTOINCREMENT, time_ns INTEGER NOT NULL, edge TEXT NOT NULL,"
    " reason TEXT NOT NULL, task TEXT NOT NULL, json TEXT NOT NULL);"
    "CREATE INDEX samples_by_time ON samples (time_ns);"
    "CREATE INDEX samples_by_edge ON samples (edge, time_ns);"
    "CREATE INDEX samples_by_reason ON samples (reason, time_ns);"
    "CREATE INDEX samples_by_task ON samples (task, time_ns);"
    "CREATE TABLE sample_totals (count INTEGER NOT NULL, bytes INTEGER NOT NULL);"
    "INSERT INTO sample_totals VALUES (0, 0);"
    "CREATE TRIGGER sample_added AFTER INSERT ON samples BEGIN UPDATE sample_totals"
    " SET count = count + 1, bytes = bytes + length(CAST(new.json AS BLOB)); END;"
    "CREATE TRIGGER sample_deleted AFTER DELETE ON samples BEGIN UPDATE sample_totals"
    " SET count = count - 1, bytes = bytes - length(CAST(old.json AS BLOB)); END;"

    "CREATE TABLE tasks (number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, type TEXT NOT NULL, state TEXT NOT NULL,"
    " start_ns INTEGER NOT NULL, end_ns INTEGER NOT NULL, json TEXT NOT NULL);"
    "CREATE TABLE task_topologies (task INTEGER PRIMARY KEY, snapshot BLOB NOT NULL);"
    "CREATE TRIGGER task_deleted AFTER DELETE ON tasks BEGIN DELETE FROM task_topologies WHERE task = old.number; END;",

    /* Snapshots may have layout 2, which an older talkmap would take for damage. Those of layout 1 stay as they are. */
    "CREATE TABLE IF NOT EXISTS policies (service TEXT NOT NULL, text TEXT NOT NULL, state TEXT NOT NULL);"

    "CREATE TABLE IF NOT EXISTS task_profiles (task INTEGER PRIMARY KEY, profile BLOB NOT NULL);"
    "CREATE TRIGGER IF NOT EXISTS profiled_task_deleted AFTER DELETE ON tasks BEGIN"
    " DELETE FROM task_profiles WHERE task = old.number; END;"

    /* profile_tiers.h explains these. */
    "CREATE TABLE IF NOT EXISTS profiles (id INTEGER PRIMARY KEY AUTOINCREMENT, service TEXT NOT NULL, version TEXT "
    "NOT NULL,"
    " first_ns INTEGER NOT NULL, last_ns INTEGER NOT NULL, recordings INTEGER NOT NULL, tier INTEGER NOT NULL,"
    " parent INTEGER NOT NULL, parts_tier INTEGER);"
    "CREATE INDEX IF NOT EXISTS profiles_by_parent ON profiles (parent, tier, first_ns);"
    "CREATE INDEX IF NOT EXISTS profiles_with_parts ON profiles (parts_tier, last_ns) WHERE parts_tier NOT NULL;"
    "CREATE TABLE IF NOT EXISTS profile_bodies (id INTEGER PRIMARY KEY, profile BLOB NOT NULL);"
    "CREATE TABLE IF NOT EXISTS profile_totals (count INTEGER NOT NULL, bytes INTEGER NOT NULL);"
    "INSERT INTO profile_totals SELECT 0, 0 WHERE NOT EXISTS (SELECT * FROM profile_totals);"
    "CREATE TRIGGER IF NOT EXISTS profile_deleted AFTER DELETE ON profiles BEGIN"
    " DELETE FROM profile_bodies WHERE id = old.id; END;"
    "CREATE TRIGGER IF NOT EXISTS profile_body_added AFTER INSERT ON profile_bodies BEGIN UPDATE profile_totals"
    " SET count = count + 1, bytes = bytes + length(new.profile); END;"
    "CREATE TRIGGER IF NOT EXISTS profile_body_deleted AFTER DELETE ON profile_bodies BEGIN UPDATE profile_totals"
    " SET count = count - 1, bytes = bytes - length(old.profile); END;",

    /* Snapshots may have layout 3. */
    "CREATE TABLE IF NOT EXISTS watched " WATCHED_COLUMNS ";"
    /* The profile of a task's first event is in task_profiles. */
    "CREATE TABLE IF NOT EXISTS further_task_profiles (task INTEGER NOT NULL, place INTEGER NOT NULL,"
    " profile BLOB NOT NULL, PRIMARY KEY (task, place)) WITHOUT ROWID;"
    "CREATE TRIGGER IF NOT EXISTS further_profiles_deleted AFTER DELETE ON tasks BEGIN"
    " DELETE FROM further_task_profiles WHERE task = old.number; END;",
};

/* Version 3 gives always-on profiles these columns. Before it a profile's service was its process's name. */
static const char LABEL_PROFILES[] = "ALTER TABLE profiles ADD COLUMN name TEXT NOT NULL DEFAULT '';"
                                     "ALTER TABLE profiles ADD COLUMN event TEXT NOT NULL DEFAULT 'ON_CPU';"
                                     "UPDATE profiles SET name = service";
static const char LABEL_STORED_PROFILES[] =
    "CREATE TEMP VIEW profiles AS SELECT *, service AS name, 'ON_CPU' AS event FROM stored.profiles";

/* These are made with the first trace, since even empty they would take much of the smallest history. `json` is
 * compressed, and store/traces.c explains `tags`. */
static const char TRACE_TABLES[] =
    "CREATE TABLE traces (number INTEGER PRIMARY KEY AUTOINCREMENT, trace_id TEXT NOT NULL,"
    " time_ns INTEGER NOT NULL, tags BLOB NOT NULL, summary TEXT NOT NULL, json BLOB NOT NULL);"
    "CREATE INDEX traces_by_time ON traces (time_ns);"
    "CREATE INDEX traces_by_id ON traces (trace_id);"
    "CREATE TABLE span_profiles (trace INTEGER NOT NULL, span TEXT NOT NULL,"
    " with_children INTEGER NOT NULL, profile BLOB NOT NULL, PRIMARY KEY (trace, span, with_children)) WITHOUT ROWID;"
    "CREATE TABLE trace_totals (count INTEGER NOT NULL, bytes INTEGER NOT NULL);"
    "INSERT INTO trace_totals VALUES (0, 0);"
    "CREATE TRIGGER trace_added AFTER INSERT ON traces BEGIN UPDATE trace_totals SET count = count + 1,"
    " bytes = bytes + length(new.tags) + length(new.summary) + length(new.json); END;"
    "CREATE TRIGGER span_profile_added AFTER INSERT ON span_profiles BEGIN UPDATE trace_totals"
    " SET bytes = bytes + length(new.profile); END;"
    "CREATE TRIGGER trace_deleted AFTER DELETE ON traces BEGIN UPDATE trace_totals SET count = count - 1,"
    " bytes = bytes - length(old.tags) - length(old.summary) - length(old.json)"
    " - (SELECT ifnull(sum(length(profile)), 0) FROM span_profiles WHERE trace = old.number);"
    " DELETE FROM span_profiles WHERE trace = old.number; END;"
    "CREATE TRIGGER sample_named AFTER UPDATE ON samples BEGIN UPDATE sample_totals"
    " SET bytes = bytes + length(new.json) - length(old.json); END;";

/* The first two take effect only in a new file. The store checkpoints for itself, by the size of its disk budget. */
static const char SETTINGS[] = "PRAGMA page_size = 4096; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL;"
                               "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0; PRAGMA cache_size = -512;"
                               "PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY; PRAGMA trusted_schema = OFF";

/* An ordinary read-only connection would still make or rewrite the log's index. A file with no log is opened as
 * immutable; one with a log is opened without locks and in exclusive mode, which keeps that index in memory. */
static void write_untouched_uri(char uri[URI_SIZE], const char *path)
{
    char log_path[PATH_MAX + 8];
    size_t length = (size_t)snprintf(uri, URI_SIZE, "file:");
    struct stat log;

    for (const unsigned char *at = (const unsigned char *)path; *at && length < (size_t)3 * PATH_MAX; at++)
        length += (size_t)snprintf(uri + length, URI_SIZE - length, isalnum(*at) ? "%c" : "%%%02x", *at);
    snprintf(log_path, sizeof log_path, "%s-wal", path);
    bool has_log = stat(log_path, &log) == 0 && log.st_size > 0;
    snprintf(uri + length, URI_SIZE - length, has_log ? "?mode=ro&vfs=unix-none" : "?mode=ro&immutable=1");
}

static void keep_untouched(struct database *database)
{
    sqlite3_db_config(database->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    database_execute(database, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA cache_size = -512");
}

static bool check_contents(struct database *database, const char *path, struct error *error)
{
    int64_t application = database_number(database, 0, "PRAGMA application_id", "");
    int64_t version = database_number(database, 0, "PRAGMA user_version", "");
    bool blank = !database_number(database, 0, "SELECT count(*) FROM sqlite_schema", "") && !application && !version;

    if (!database->failed && !blank) {
        if (application != APPLICATION_ID || version < 1)
            return error_set(error, "%s is not a talkmap database", path);
        if (version > DATABASE_VERSION)
            return error_set(
                error, "%s is from a newer talkmap: its schema version is %" PRId64 ", and this one reads up to %d",
                path, version, DATABASE_VERSION);
        sqlite3_stmt *verdict = database_query(database, "PRAGMA quick_check(1)", "");
        if (database_next(database, verdict) && strcmp(database_text(verdict, 0), "ok") != 0)
            database_fail(database, "it fails SQLite's check");
    }
    return database_finish(database, error) ||
           error_set(error, "%s is corrupt (%s); move it away to begin a new history", path, error->text);
}

bool database_inspect(const char *path, struct error *error)
{
    struct database database = {0};
    char uri[URI_SIZE];
    struct stat status;

    if (lstat(path, &status) != 0)
        return errno == ENOENT || error_set(error, "can't read %s: %m", path);
    if (!S_ISREG(status.st_mode))
        return error_set(error, "%s is not a regular file", path);
    if (faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) != 0)
        return error_set(error, "can't open %s: %m", path);
    /* SQLite deletes the log of an empty file, even as it only reads. */
    if (!status.st_size)
        return true;
    write_untouched_uri(uri, path);
    if (database_check(&database,
                       sqlite3_open_v2(uri, &database.connection, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL)))
        keep_untouched(&database);
    bool usable = database.connection ? check_contents(&database, path, error) : error_set(error, "out of memory");
    database_close(&database);
    return usable;
}

static bool has_unlabelled_profiles(struct database *database, const char *schema)
{
    static const char sql[] = "SELECT count(*) AND NOT sum(name = 'event') FROM pragma_table_info('profiles', ?)";

    return database_number(database, 0, sql, "t", schema);
}

bool database_has_traces(struct database *database)
{
    return database_number(database, 0, "SELECT count(*) FROM pragma_table_info('trace_totals')", "");
}

void database_prepare_traces(struct database *database)
{
    if (!database_has_traces(database))
        database_execute(database, TRACE_TABLES);
}

static void migrate(struct database *database)
{
    char stamp[128];
    int64_t version = database_number(database, 0, "PRAGMA user_version", "");

    if (version < 0 || version > DATABASE_VERSION)
        return;
    database_begin(database);
    for (int64_t next = MIN(version, DATABASE_VERSION - 1); next < DATABASE_VERSION; next++)
        database_execute(database, MIGRATIONS[next]);
    if (has_unlabelled_profiles(database, "main"))
        database_execute(database, LABEL_PROFILES);
    if (version == DATABASE_VERSION)
        return;
    if (version < FIRST_WATCHED_VERSION)
        watched_infer(database);
    snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d", APPLICATION_ID,
             DATABASE_VERSION);
    database_execute(database, stamp);
}

static bool open_connection(struct database *database, const char *path, const char *name, struct error *error)
{
    snprintf(database->path, sizeof database->path, "%s", path);
    database->compressor = ZSTD_createCCtx();
    database->decompressor = ZSTD_createDCtx();
    if (!database->compressor || !database->decompressor)
        return error_set(error, "out of memory");
    ZSTD_CCtx_setParameter(database->compressor, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(database->compressor, ZSTD_c_checksumFlag, 1);

    int code = sqlite3_open_v2(name, &database->connection,
                               SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_URI, NULL);
    if (code != SQLITE_OK)
        return error_set(error, "can't open %s: %s", path, sqlite3_errstr(code));
    database_execute(database, SETTINGS);
    migrate(database);
    return database_finish(database, error) || error_set(error, "can't set up %s: %s", path, error->text);
}

bool database_open(struct database *database, const char *path, struct error *error)
{
    /* SQLite gives the log the mode of this file. */
    int file = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);

    if (file < 0) {
        database->disk_failed = errno == ENOSPC || errno == EDQUOT;
        error_set(&database->failure, "%m");
        return error_set(error, "can't open %s: %s", path, database->failure.text);
    }
    fchmod(file, 0600);
    close(file);
    if (!open_connection(database, path, path, error))
        return false;
    database_note_files(database);
    return true;
}

/* An empty database in memory, in which the tables that the file has give way to the file's own. So tasks, policies
 * and old figures are read with no byte written, also from a file that has yet to be migrated. */
static bool open_stand_in(struct database *database, const char *path, struct error *error)
{
    static const char drops[] =
        "SELECT group_concat('DROP TABLE main.' || name, ';') FROM main.sqlite_schema WHERE"
        " type = 'table' AND name NOT LIKE 'sqlite%' AND name IN (SELECT name FROM stored.sqlite_schema)";
    char uri[URI_SIZE];
    char sql[1024] = "";
    struct stat file;

    if (!open_connection(database, path, ":memory:", error))
        return false;
    if (stat(path, &file) == 0 && file.st_size) {
        write_untouched_uri(uri, path);
        keep_untouched(database);
        database_run(database, "ATTACH ? AS stored", "t", uri);
        for (sqlite3_stmt *row = database_query(database, drops, ""); database_next(database, row);)
            snprintf(sql, sizeof sql, "%s", database_text(row, 0));
        database_execute(database, sql);
        if (has_unlabelled_profiles(database, "stored"))
            database_execute(database, LABEL_STORED_PROFILES);
        if (database_number(database, 0, "PRAGMA stored.user_version", "") < FIRST_WATCHED_VERSION)
            watched_infer(database);
    }
    database_execute(database, "PRAGMA query_only = ON");
    return database_finish(database, error) || error_set(error, "can't read %s: %s", path, error->text);
}

/* With no inode left for the log, SQLite only says that it can't open a file. */
static bool has_no_inode(const char *path)
{
    struct statvfs disk;

    return statvfs(path, &disk) == 0 && disk.f_files && disk.f_favail < 2;
}

bool database_open_or_stand_in(struct database *database, const char *path, struct error *error)
{
    bool stood_in = database->stands_in;

    database_close(database);
    if (database_open(database, path, error))
        return true;
    if (!stood_in && !database->disk_failed && !has_no_inode(path))
        return false;
    struct error refusal = database->failure;
    database_close(database);
    bool opened = open_stand_in(database, path, error);
    database->stands_in = true;
    database->refusal = refusal;
    return opened;
}

void database_close(struct database *database)
{
    for (size_t index = 0; index < DATABASE_MAX_STATEMENTS; index++)
        sqlite3_finalize(database->prepared[index].statement);
    sqlite3_close(database->connection);
    ZSTD_freeCCtx(database->compressor);
    ZSTD_freeDCtx(database->decompressor);
    *database = (struct database){0};
}
