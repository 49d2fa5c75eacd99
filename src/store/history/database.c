#include "store/history/database.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

#define MAX_UNPACKED_BYTES (64 * MIB)

void database_fail(struct database *database, const char *cause)
{
    if (!database->failed)
        error_set(&database->failure, "%s", cause);
    database->failed = true;
}

bool database_check(struct database *database, int code)
{
    if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE)
        return true;
    if (code == SQLITE_READONLY && database->stands_in)
        database_fail(database, database->refusal.text);
    database->disk_failed |= code == SQLITE_FULL || code == SQLITE_IOERR;
    if (!database->failed) {
        database_fail(database, sqlite3_errmsg(database->connection));
        errno = sqlite3_system_errno(database->connection);
        if (code == SQLITE_IOERR && errno)
            error_set(&database->failure, "%s (%m)", database->failure.text);
    }
    return false;
}

void database_execute(struct database *database, const char *sql)
{
    if (!database->failed)
        database_check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
}

static sqlite3_stmt *prepare(struct database *database, const char *sql)
{
    for (size_t index = 0; index < DATABASE_MAX_STATEMENTS; index++) {
        sqlite3_stmt **statement = &database->prepared[index].statement;
        if (!*statement &&
            !database_check(database, sqlite3_prepare_v2(database->connection, sql, -1, statement, NULL)))
            return NULL;
        if (!database->prepared[index].sql)
            database->prepared[index].sql = sql;
        if (database->prepared[index].sql == sql)
            return *statement;
    }
    database_fail(database, "too many prepared statements");
    return NULL;
}

static int bind_slice(sqlite3_stmt *statement, int place, struct slice bytes, bool as_text)
{
    const char *data = bytes.length ? bytes.data : "";

    if (as_text)
        return sqlite3_bind_text64(statement, place, data, bytes.length, SQLITE_STATIC, SQLITE_UTF8);
    return sqlite3_bind_blob64(statement, place, data, bytes.length, SQLITE_STATIC);
}

static sqlite3_stmt *bind_all(struct database *database, const char *sql, const char *types, va_list arguments)
{
    sqlite3_stmt *statement = database->failed ? NULL : prepare(database, sql);

    if (!statement)
        return NULL;
    sqlite3_reset(statement);
    for (int place = 1; *types; place++, types++) {
        if (*types == 'i')
            database_check(database, sqlite3_bind_int64(statement, place, va_arg(arguments, int64_t)));
        else if (*types == 't')
            database_check(database,
                           sqlite3_bind_text(statement, place, va_arg(arguments, const char *), -1, SQLITE_STATIC));
        else
            database_check(database, bind_slice(statement, place, va_arg(arguments, struct slice), *types == 's'));
    }
    return statement;
}

sqlite3_stmt *database_query(struct database *database, const char *sql, const char *types, ...)
{
    va_list arguments;

    va_start(arguments, types);
    sqlite3_stmt *statement = bind_all(database, sql, types, arguments);
    va_end(arguments);
    return statement;
}

bool database_next(struct database *database, sqlite3_stmt *statement)
{
    if (database->failed)
        return false;
    int code = sqlite3_step(statement);
    return database_check(database, code) && code == SQLITE_ROW;
}

int database_run(struct database *database, const char *sql, const char *types, ...)
{
    va_list arguments;

    va_start(arguments, types);
    sqlite3_stmt *statement = bind_all(database, sql, types, arguments);
    va_end(arguments);
    while (database_next(database, statement))
        continue;
    return database->failed ? 0 : sqlite3_changes(database->connection);
}

int64_t database_number(struct database *database, int64_t otherwise, const char *sql, const char *types, ...)
{
    va_list arguments;

    va_start(arguments, types);
    sqlite3_stmt *statement = bind_all(database, sql, types, arguments);
    va_end(arguments);
    bool found = database_next(database, statement) && sqlite3_column_type(statement, 0) != SQLITE_NULL;
    int64_t number = found ? sqlite3_column_int64(statement, 0) : otherwise;

    sqlite3_reset(statement);
    return number;
}

struct slice database_bytes(sqlite3_stmt *statement, int column)
{
    const char *data = sqlite3_column_blob(statement, column);

    return data ? (struct slice){data, (size_t)sqlite3_column_bytes(statement, column)} : SLICE("");
}

const char *database_text(sqlite3_stmt *statement, int column)
{
    const char *text = (const char *)sqlite3_column_text(statement, column);

    return text ? text : "";
}

void database_begin(struct database *database)
{
    database_run(database, "BEGIN", "");
}

static bool is_in_transaction(const struct database *database)
{
    return database->connection && !sqlite3_get_autocommit(database->connection);
}

bool database_finish(struct database *database, struct error *error)
{
    for (size_t index = 0; index < DATABASE_MAX_STATEMENTS; index++)
        sqlite3_reset(database->prepared[index].statement);
    if (is_in_transaction(database))
        database_run(database, "COMMIT", "");
    if (!database->failed)
        return true;
    if (is_in_transaction(database))
        sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    database->failed = false;
    return error_set(error, "%s", database->failure.text);
}

struct encoding database_compress(struct database *database, struct slice encoded)
{
    size_t room = ZSTD_compressBound(encoded.length);
    struct encoding packed = {.data = malloc(room), .capacity = room};
    size_t length =
        packed.data ? ZSTD_compress2(database->compressor, packed.data, room, encoded.data, encoded.length) : 0;

    if (!length || ZSTD_isError(length))
        database_fail(database, "out of memory");
    else
        packed.length = length;
    return packed;
}

struct encoding database_pack(struct database *database, const struct snapshot *snapshot)
{
    struct encoding encoded = {0};

    codec_write_snapshot(&encoded, snapshot);
    if (encoded.failed)
        database_fail(database, "out of memory");
    struct encoding packed = database_compress(database, encoding_slice(&encoded));
    free(encoded.data);
    return packed;
}

struct encoding database_decompress(struct database *database, struct slice packed)
{
    unsigned long long length = ZSTD_getFrameContentSize(packed.data, packed.length);

    if (!length || length > MAX_UNPACKED_BYTES)
        return (struct encoding){0};
    struct encoding bytes = {.data = malloc(length), .capacity = length};
    if (!bytes.data)
        database_fail(database, "out of memory");
    else if (ZSTD_decompressDCtx(database->decompressor, bytes.data, length, packed.data, packed.length) == length)
        bytes.length = length;
    return bytes;
}

struct snapshot *database_unpack(struct database *database, struct slice packed)
{
    struct encoding bytes = database_decompress(database, packed);
    bool no_memory = false;
    struct snapshot *snapshot = bytes.length ? codec_read_snapshot(encoding_slice(&bytes), &no_memory) : NULL;

    if (no_memory)
        database_fail(database, "out of memory");
    free(bytes.data);
    return snapshot;
}
