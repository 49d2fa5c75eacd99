/* The folder, its size, a full disk and a killed process. */
#include <fcntl.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "store/queue.h"
#include "support/storage.h"
#include "support/unit.h"

#define PATIENCE_POLLS 3000

static void assert_refused_untouched(struct storage *storage, const char *cause)
{
    uint64_t before = storage_fingerprint(storage);
    struct error error;

    assert_null(store_open(&storage->options, &error));
    if (!strstr(error.text, cause))
        fail_msg("%s", error.text);
    assert_int_equal(storage_fingerprint(storage), before);
}

static unsigned mode_of(const char *path, const char *suffix)
{
    char whole[PATH_MAX + 8];
    struct stat status;

    snprintf(whole, sizeof whole, "%s%s", path, suffix);
    assert_int_equal(stat(whole, &status), 0);
    return status.st_mode & 0777;
}

static void the_folder_is_private_and_has_one_user(void **state)
{
    struct storage *storage = *state;

    umask(0);
    storage_open(storage);
    assert_true(store_flush(storage->store));
    assert_int_equal(mode_of(storage->folder, ""), 0700);
    assert_int_equal(mode_of(storage->file, "") | mode_of(storage->file, "-wal") | mode_of(storage->file, "-shm"),
                     0600);
    assert_refused_untouched(storage, "already in use");
    storage_open(storage);
}

static void overwrite(const struct storage *storage, off_t offset)
{
    int file = open(storage->file, O_WRONLY);

    assert_int_equal(pwrite(file, "rubbish!rubbish!", 16, offset), 16);
    close(file);
}

static void newer_foreign_and_corrupt_databases_are_refused(void **state)
{
    struct storage *storage = *state;
    sqlite3 *connection;

    storage_open(storage);
    storage_close(storage);
    storage_sql(storage, "PRAGMA user_version = 4");
    assert_refused_untouched(storage, "newer");
    storage_sql(storage, "PRAGMA user_version = 3");

    /* As a newer daemon that was killed leaves it: only the log tells. */
    assert_int_equal(sqlite3_open(storage->file, &connection), SQLITE_OK);
    sqlite3_db_config(connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    assert_int_equal(sqlite3_exec(connection, "PRAGMA user_version = 5", NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(connection);
    assert_refused_untouched(storage, "version is 5");

    storage_sql(storage, "PRAGMA user_version = 3");
    overwrite(storage, (off_t)4 * 4096);
    assert_refused_untouched(storage, "corrupt");
    assert_int_equal(truncate(storage->file, 10000), 0);
    assert_refused_untouched(storage, "corrupt");
    overwrite(storage, 0);
    assert_refused_untouched(storage, "corrupt");
    unlink(storage->file);
    storage_sql(storage, "CREATE TABLE recipes (name)");
    assert_refused_untouched(storage, "not a talkmap database");
}

static void add_samples(struct storage *storage, uint64_t second, unsigned count)
{
    static const char json[3000] = "{}";

    while (count--)
        store_add_sample(storage->store,
                         &(struct stored_sample){0, storage_time(second), "e", "uri", NULL, {json, sizeof json}});
}

static void step_with_many_edges(struct storage *storage, uint64_t second, uint64_t *seed)
{
    for (uint16_t port = 1; port <= 20; port++)
        scene_add_calls(&storage->scene, scene_between(NULL, NULL, port),
                        scene_call("GET /", "200", random_below(seed, 1000000000)), 1);
    storage_step(storage, second);
}

static void max_disk_holds_and_samples_leave_room_for_history(void **state)
{
    struct storage *storage = *state;
    uint64_t seed = 1;

    storage->options.max_disk_bytes = MIB;
    storage_open(storage);
    for (uint64_t second = 0; second < 700; second++) {
        add_samples(storage, second, 2);
        step_with_many_edges(storage, second, &seed);
        assert_true(store_flush(storage->store));
        assert_in_range(storage_bytes(storage), 1, MIB);
    }
    assert_int_equal(store_status(storage->store).disk_bytes, storage_bytes(storage));
    assert_true(store_status(storage->store).evictions > 0);
    assert_int_equal(storage_calls(storage, 0, 700), 700 * 20);
    assert_int_equal(storage_calls(storage, 695, 696), 20);
    assert_in_range(storage_sql(storage, "SELECT count(*) FROM samples"), 50, 300);
    assert_int_equal(storage_sql(storage, "SELECT max(time_ns) FROM samples"), storage_time(699));

    storage->options.max_disk_bytes = STORE_MIN_DISK;
    storage_open(storage);
    for (uint64_t hour = 1; hour <= 100; hour++) {
        step_with_many_edges(storage, hour * HOUR_S, &seed);
        assert_true(store_flush(storage->store));
        assert_in_range(storage_bytes(storage), 1, STORE_MIN_DISK);
    }
    uint64_t hours = storage_calls(storage, 0, 101 * HOUR_S) / 20;
    assert_in_range(hours, 2, 99);
    assert_in_range(storage->answer->start_ns, storage_time((100 - hours) * HOUR_S) + 1,
                    storage_time((101 - hours) * HOUR_S));
}

static void the_file_shrinks_when_data_expires(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    add_samples(storage, 0, 500);
    storage_open(storage);
    assert_true(storage_bytes(storage) > MIB);
    storage_step(storage, 31 * DAY_S);
    storage_close(storage);
    assert_in_range(storage_bytes(storage), 1, 200 * KIB);
}

/* Holding the database stands for a commit that outlasts the burst. */
static struct store_status add_burst(struct storage *storage, unsigned count)
{
    static const char json[200000] = "{}";
    struct error error;

    store_begin(storage->store);
    while (count--)
        store_add_sample(storage->store,
                         &(struct stored_sample){0, storage_time(0), "e", "uri", NULL, {json, sizeof json}});
    storage_step_with_calls(storage, 0, 20, 1000);
    struct store_status status = store_status(storage->store);
    assert_true(store_end_read(storage->store, &error));
    for (unsigned poll = 0; poll < PATIENCE_POLLS && store_status(storage->store).queued_bytes; poll++)
        usleep(10000);
    return status;
}

static void a_ring_full_of_samples_waits_for_a_healthy_disk(void **state)
{
    struct storage *storage = *state;
    unsigned count = 16 * MIB / 200000;

    storage_open(storage);
    struct store_status status = add_burst(storage, count);
    assert_int_equal(status.dropped_samples + status.dropped_steps, 0);
    assert_int_equal(storage_sql(storage, "SELECT count(*) FROM samples"), count);
    assert_int_equal(storage_calls(storage, 0, 1), 20);
}

static void samples_past_their_cap_are_counted_and_cost_no_step(void **state)
{
    struct storage *storage = *state;
    size_t cap = 80 * MIB;

    storage->options.capture_buffer_bytes = cap / 2;
    storage_open(storage);
    struct store_status status = add_burst(storage, 450);
    assert_in_range(status.queued_bytes, cap - 200000, cap + KIB);
    assert_int_equal(status.dropped_samples, 450 - cap / 200000);
    assert_int_equal(storage_calls(storage, 0, 1), 20);
    assert_int_equal(counters_limit(&storage->answer->counters, "history_samples"), status.dropped_samples);
}

static void limit_files(rlim_t bytes)
{
    struct rlimit limit;

    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = MIN(bytes, limit.rlim_max);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

static void await_health(struct storage *storage)
{
    for (unsigned poll = 0; poll < PATIENCE_POLLS && !store_status(storage->store).healthy; poll++)
        usleep(10000);
    assert_true(store_status(storage->store).healthy);
}

static void a_full_disk_blocks_nothing_and_heals(void **state)
{
    struct storage *storage = *state;
    uint64_t seed = 1;

    storage_open(storage);
    storage_step_with_calls(storage, 0, 20, 1000);
    assert_true(store_flush(storage->store));

    /* No file can be written now, the test's own output included, so it is judged afterwards. */
    limit_files(0);
    add_samples(storage, 1, 1);
    store_flush(storage->store);
    add_samples(storage, 1, 999);
    uint64_t sample_bytes = store_status(storage->store).queued_bytes;
    for (uint64_t second = 1; second < 3000; second++)
        step_with_many_edges(storage, second, &seed);
    bool flushed = store_flush(storage->store);
    struct store_status full = store_status(storage->store);
    uint64_t readable = storage_calls(storage, 0, 3000);
    limit_files(RLIM_INFINITY);
    assert_false(flushed || full.healthy);
    assert_non_null(strstr(full.problem, "can't write the history"));
    assert_true(full.dropped_steps > 0 && full.dropped_samples > 0 && full.write_errors > 0);
    assert_in_range(sample_bytes, 1, STORE_SMALL_SAMPLE_QUEUE_BYTES);
    assert_in_range(full.queued_bytes - sample_bytes, STORE_QUEUE_BYTES / 2, STORE_QUEUE_BYTES);
    assert_int_equal(readable, 20);

    await_health(storage);
    storage_step(storage, 3000);
    assert_int_equal(storage_calls(storage, 0, 3001), (3000 - full.dropped_steps) * 20);
    assert_int_equal(counters_limit(&storage->answer->counters, "history_steps"), full.dropped_steps);
    assert_int_equal(counters_limit(&storage->answer->counters, "history_samples"), full.dropped_samples);
    assert_int_equal(storage_sql(storage, "SELECT count(*) FROM samples"), 1000 - full.dropped_samples);
}

static void an_old_history_is_read_on_a_full_disk_and_migrated_later(void **state)
{
    struct storage *storage = *state;
    struct error error;

    storage_open_dump(storage, 2);
    uint64_t calls = storage_calls(storage, 0, 2 * DAY_S);
    uint64_t watched_ns = storage->answer->watched_ns;
    storage_close(storage);
    storage_sql(storage, "DROP TABLE watched; PRAGMA user_version = 2");

    limit_files(0);
    storage->store = store_open(&storage->options, &error);
    bool healthy = !storage->store || store_status(storage->store).healthy;
    struct snapshot *read =
        healthy ? NULL : store_read_topology(storage->store, storage_time(0), storage_time(2 * DAY_S), &error);
    limit_files(RLIM_INFINITY);
    assert_non_null(read);
    assert_true(calls > 0 && read->edges[0].totals.calls == calls && read->watched_ns == watched_ns);
    snapshot_destroy(read);
    await_health(storage);
    assert_int_equal(storage_sql(storage, "PRAGMA user_version"), DATABASE_VERSION);
}

static void assert_file_is_missed(struct storage *storage)
{
    storage_step_with_calls(storage, 1, 5, 1000);
    assert_false(store_flush(storage->store));
    assert_non_null(strstr(store_status(storage->store).problem, "deleted or replaced"));
}

static void a_history_that_is_moved_away_is_unhealthy_until_it_is_back(void **state)
{
    struct storage *storage = *state;
    char elsewhere[PATH_MAX];

    snprintf(elsewhere, sizeof elsewhere, "%s/elsewhere", storage->folder);
    storage_open(storage);
    storage_step_with_calls(storage, 0, 20, 1000);
    assert_true(store_flush(storage->store));
    assert_int_equal(rename(storage->file, elsewhere), 0);
    assert_file_is_missed(storage);
    assert_int_equal(storage_calls(storage, 0, 2), 20);
    assert_int_equal(storage->answer->watched_ns, SECOND_NS);
    assert_int_equal(rename(elsewhere, storage->file), 0);
    await_health(storage);
    assert_int_equal(storage_calls(storage, 0, 2), 25);
}

static void a_history_that_is_replaced_or_emptied_is_unhealthy(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    assert_true(store_flush(storage->store));
    assert_int_equal(unlink(storage->file), 0);
    assert_int_equal(close(creat(storage->file, 0600)), 0);
    assert_file_is_missed(storage);

    storage_open(storage);
    assert_int_equal(storage_calls(storage, 0, 2), 0);
    storage_sql(storage, "PRAGMA wal_checkpoint");
    storage_step_with_calls(storage, 0, 5, 1000);
    assert_true(store_flush(storage->store));
    assert_int_equal(truncate(storage->file, 0), 0);
    assert_file_is_missed(storage);
}

/* Never flushes, and stays within five steps of what is written. */
static void write_until_killed(struct storage *storage, uint64_t first, int pipe_end)
{
    storage_open(storage);
    for (uint64_t step = 0; step < 100000; step++) {
        for (unsigned poll = 0; store_status(storage->store).written_steps + 5 <= step; poll++) {
            if (poll == PATIENCE_POLLS)
                _exit(1);
            usleep(1000);
        }
        storage_step_with_calls(storage, first + step, 1, 1000);
        if (step == 50)
            close(pipe_end);
    }
    _exit(1);
}

static void a_killed_process_loses_only_its_last_steps(void **state)
{
    struct storage *storage = *state;

    for (uint64_t first = 0; first < 3 * DAY_S; first += DAY_S) {
        int ends[2];
        int outcome;
        char byte;
        assert_int_equal(pipe(ends), 0);
        pid_t child = fork();
        assert_true(child >= 0);
        if (!child)
            write_until_killed(storage, first, ends[1]);
        close(ends[1]);
        assert_int_equal(read(ends[0], &byte, 1), 0);
        close(ends[0]);
        kill(child, SIGKILL);
        assert_int_equal(waitpid(child, &outcome, 0), child);
        assert_true(WIFSIGNALED(outcome));
        storage_open(storage);
        uint64_t calls = storage_calls(storage, first, first + DAY_S);
        assert_true(calls > 45);
        assert_int_equal(storage_calls(storage, first, first + calls), calls);
        storage_close(storage);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORAGE_TEST(the_folder_is_private_and_has_one_user),
        STORAGE_TEST(newer_foreign_and_corrupt_databases_are_refused),
        STORAGE_TEST(max_disk_holds_and_samples_leave_room_for_history),
        STORAGE_TEST(the_file_shrinks_when_data_expires),
        STORAGE_TEST(a_ring_full_of_samples_waits_for_a_healthy_disk),
        STORAGE_TEST(samples_past_their_cap_are_counted_and_cost_no_step),
        STORAGE_TEST(a_full_disk_blocks_nothing_and_heals),
        STORAGE_TEST(an_old_history_is_read_on_a_full_disk_and_migrated_later),
        STORAGE_TEST(a_history_that_is_moved_away_is_unhealthy_until_it_is_back),
        STORAGE_TEST(a_history_that_is_replaced_or_emptied_is_unhealthy),
        STORAGE_TEST(a_killed_process_loses_only_its_last_steps),
    };

    signal(SIGXFSZ, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
