#include "support/storage.h"

#include <glob.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "store/codec/codec.h"
#include "support/unit.h"

int storage_create(void **state)
{
    struct storage *storage = calloc(1, sizeof *storage);

    if (!storage)
        return -1;
    *state = storage;
    scene_restart(&storage->scene, false);
    /* In memory where possible: a fake clock runs through thousands of checkpoints, and each syncs the disk. */
    snprintf(storage->parent, sizeof storage->parent, "%s/talkmap-store-XXXXXX",
             access("/dev/shm", W_OK) ? "/tmp" : "/dev/shm");
    assert_non_null(mkdtemp(storage->parent));
    snprintf(storage->folder, sizeof storage->folder, "%s/da?ta 100%%", storage->parent);
    snprintf(storage->file, sizeof storage->file, "%s/history.db", storage->folder);
    storage->options = (struct store_options){.folder = storage->folder,
                                              .backend = "pcap",
                                              .retention_ns = 30 * DAY_S * SECOND_NS,
                                              .max_disk_bytes = 1024 * MIB};
    return 0;
}

static glob_t list_files(const struct storage *storage)
{
    char pattern[PATH_MAX];
    glob_t files = {0};

    snprintf(pattern, sizeof pattern, "%s/*/*", storage->parent);
    glob(pattern, 0, NULL, &files);
    return files;
}

int storage_destroy(void **state)
{
    struct storage *storage = *state;

    storage_close(storage);
    glob_t files = list_files(storage);
    for (size_t index = 0; index < files.gl_pathc; index++)
        unlink(files.gl_pathv[index]);
    globfree(&files);
    rmdir(storage->folder);
    rmdir(storage->parent);
    snapshot_destroy(storage->answer);
    return scene_close(state); /* the scene is its first member */
}

void storage_close(struct storage *storage)
{
    store_close(storage->store);
    storage->store = NULL;
}

void storage_open(struct storage *storage)
{
    struct error error;

    storage_close(storage);
    storage->store = store_open(&storage->options, &error);
    if (!storage->store)
        fail_msg("%s", error.text);
}

void storage_open_dump(struct storage *storage, int version)
{
    char path[PATH_MAX];
    char *sql = NULL;
    size_t size = 0;

    snprintf(path, sizeof path, TALKMAP_SOURCE_DIR "/tests/store/version%d.sql", version);
    FILE *file = fopen(path, "r");
    assert_true(file && getdelim(&sql, &size, '\0', file) > 0);
    fclose(file);
    assert_int_equal(mkdir(storage->folder, 0700), 0);
    storage_sql(storage, sql);
    free(sql);
    storage_open(storage);
}

uint64_t storage_time(uint64_t second)
{
    return (MIDNIGHT_S + second) * SECOND_NS;
}

void storage_step(struct storage *storage, uint64_t second)
{
    struct snapshot *step =
        graph_snapshot(storage->scene.graph, "ebpf", storage_time(second), storage_time(second + 1));

    assert_non_null(step);
    if (step->edge_count)
        memcpy(storage->edge_id, step->edges[0].id, sizeof storage->edge_id);
    store_add_step(storage->store, step, NULL, 0);
    snapshot_destroy(step);
    graph_reset(storage->scene.graph);
    storage->scene.counters = (struct counters){0};
}

void storage_step_with_calls(struct storage *storage, uint64_t second, unsigned calls, uint64_t duration_ns)
{
    struct process web = scene_process("web", 10);
    struct process orders = scene_process("orders", 20);

    scene_add_calls(&storage->scene, scene_between(&web, &orders, 80), scene_call("GET /", "200", duration_ns), calls);
    storage_step(storage, second);
}

const struct snapshot *storage_read(struct storage *storage, uint64_t from, uint64_t to)
{
    struct error error;

    snapshot_destroy(storage->answer);
    storage->answer = store_read_topology(storage->store, storage_time(from), storage_time(to), &error);
    if (!storage->answer)
        fail_msg("%s", error.text);
    return storage->answer;
}

uint64_t storage_calls(struct storage *storage, uint64_t from, uint64_t to)
{
    const struct snapshot *answer = storage_read(storage, from, to);
    uint64_t calls = 0;

    for (size_t index = 0; index < answer->edge_count; index++)
        calls += answer->edges[index].totals.calls;
    return calls;
}

static int keep_number(void *number, int count, char **columns, char **names)
{
    *(int64_t *)number = columns[0] ? strtoll(columns[0], NULL, 10) : 0;
    return 0;
}

int64_t storage_sql(const struct storage *storage, const char *sql)
{
    sqlite3 *connection;
    int64_t number = 0;

    assert_int_equal(sqlite3_open(storage->file, &connection), SQLITE_OK);
    if (sqlite3_exec(connection, sql, keep_number, &number, NULL) != SQLITE_OK)
        fail_msg("%s", sqlite3_errmsg(connection));
    sqlite3_close(connection);
    return number;
}

uint64_t storage_bytes(const struct storage *storage)
{
    glob_t files = list_files(storage);
    uint64_t bytes = 0;
    struct stat status;

    for (size_t index = 0; index < files.gl_pathc; index++)
        bytes += stat(files.gl_pathv[index], &status) == 0 ? (uint64_t)status.st_size : 0;
    globfree(&files);
    return bytes;
}

uint64_t storage_fingerprint(const struct storage *storage)
{
    glob_t files = list_files(storage);
    uint64_t hash = 1;
    struct stat status;
    char block[4096];

    for (size_t index = 0; index < files.gl_pathc; index++) {
        const char *path = files.gl_pathv[index];
        FILE *file = fopen(path, "rb");
        assert_non_null(file);
        assert_int_equal(stat(path, &status), 0);
        hash = hash_word(hash_bytes(hash, path, strlen(path)), status.st_mode);
        for (size_t length; (length = fread(block, 1, sizeof block, file));)
            hash = hash_bytes(hash, block, length);
        fclose(file);
    }
    globfree(&files);
    return hash;
}

void assert_same_snapshot(const struct snapshot *one, const struct snapshot *other)
{
    struct encoding encodings[2] = {{0}};

    codec_write_snapshot(&encodings[0], one);
    codec_write_snapshot(&encodings[1], other);
    assert_int_equal(encodings[0].length, encodings[1].length);
    assert_memory_equal(encodings[0].data, encodings[1].data, encodings[0].length);
    free(encodings[0].data);
    free(encodings[1].data);
}
