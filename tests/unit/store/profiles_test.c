/* Profiles and policies in the store. */
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

#include "store/history/profile_tiers.h"
#include "store/policies.h"
#include "store/profiles.h"
#include "support/storage.h"
#include "support/unit.h"

static void add_stack(struct profile *profile, uint32_t pid, const char *function, uint64_t count)
{
    const struct profile_frame frames[] = {{.name = SLICE("main")}, {.name = slice_of(function)}};

    profile_add(profile, &(struct profile_stack){pid, SLICE("orders"), frames, 2, {count, count * 10}});
}

/* Ten seconds, with one stack in `work` and `noise` others that don't compress. */
static struct profile *make_profile(uint64_t second, uint32_t pid, unsigned noise)
{
    struct profile *profile = profile_create(PROFILE_ON_CPU);
    uint64_t seed = second + 1;
    char name[32];

    *profile_facts(profile) =
        (struct profile_facts){.frequency = 99, .start_ns = storage_time(second), .end_ns = storage_time(second + 10)};
    add_stack(profile, pid, "work", 1);
    while (noise--) {
        snprintf(name, sizeof name, "%x%x", random_below(&seed, UINT32_MAX), random_below(&seed, UINT32_MAX));
        add_stack(profile, pid, name, 1);
    }
    return profile;
}

static void add_and_free(struct storage *storage, const char *service, const char *version, struct profile *profile)
{
    struct error error;

    if (!store_add_profile(storage->store, &(struct profile_source){service, service, version}, profile, &error))
        fail_msg("%s", error.text);
    profile_destroy(profile);
}

/* A flush gives up after five seconds, which a loaded machine may need. */
static void flush(struct storage *storage)
{
    while (!store_flush(storage->store))
        assert_true(store_status(storage->store).healthy);
}

/* Moves the clock, and waits for every sum: each round that makes one asks for the next. */
static void settle(struct storage *storage, uint64_t second)
{
    static const char state[] = "SELECT total(id * (tier + 1) + parent) FROM profiles";

    storage_step(storage, second);
    flush(storage);
    for (int64_t before = -1, now; (now = storage_sql(storage, state)) != before; before = now)
        flush(storage);
}

struct sum {
    uint64_t count;
    uint64_t start;
    uint64_t end;
    uint64_t lost;
    uint64_t cut;
    bool noted;
};

static struct sum read_sum(struct storage *storage, struct profile_query query)
{
    struct profile *profile;
    struct error error;

    if (!store_read_profile(storage->store, &query, &profile, &error))
        fail_msg("%s", error.text);
    if (!profile)
        return (struct sum){0};
    const struct profile_facts *facts = profile_facts(profile);
    struct sum sum = {.count = profile_total_count(profile),
                      .start = facts->start_ns / SECOND_NS - MIDNIGHT_S,
                      .end = facts->end_ns / SECOND_NS - MIDNIGHT_S,
                      .lost = facts->lost,
                      .cut = facts->cut,
                      .noted = *facts->notes};
    profile_destroy(profile);
    return sum;
}

static struct sum read_window(struct storage *storage, uint64_t from, uint64_t to)
{
    return read_sum(storage,
                    (struct profile_query){"orders", NULL, storage_time(from), storage_time(to), 0, PROFILE_ON_CPU});
}

#define LISTING_SIZE 512

static void list_version(void *listing, const struct stored_version *version)
{
    size_t used = strlen(listing);

    snprintf((char *)listing + used, LISTING_SIZE - used, "%s %s %d-%d x%d;", version->service, version->version,
             (int)(version->first_ns / SECOND_NS - MIDNIGHT_S), (int)(version->last_ns / SECOND_NS - MIDNIGHT_S),
             (int)version->profiles);
}

static void assert_versions(struct storage *storage, struct profile_query query, const char *wanted)
{
    char listing[LISTING_SIZE] = "";
    struct error error;

    assert_true(store_read_versions(storage->store, &query, list_version, listing, &error));
    assert_string_equal(listing, wanted);
}

static void services_versions_and_processes_stay_apart(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    for (uint64_t minute = 0; minute < 30; minute++) {
        add_and_free(storage, "orders", minute < 12 ? "ff" : "aa", make_profile(minute * 60, 20 + minute % 2, 0));
        add_and_free(storage, "api/index.js", "ff", make_profile(minute * 60, 30, 2));
    }
    /* As recordings, and again as sums. */
    for (int pass = 0; pass < 2; pass++) {
        assert_versions(storage, (struct profile_query){0},
                        "api/index.js ff 0-1750 x30;orders ff 0-670 x12;orders aa 720-1750 x18;");
        assert_versions(storage,
                        (struct profile_query){"orders", NULL, storage_time(610), storage_time(780), 0, PROFILE_ON_CPU},
                        "orders ff 660-670 x1;orders aa 720-730 x1;");
        assert_int_equal(read_sum(storage, (struct profile_query){.service = "orders"}).count, 30);
        assert_int_equal(read_sum(storage, (struct profile_query){.service = "orders", .version = "ff"}).count, 12);
        assert_int_equal(read_sum(storage, (struct profile_query){.service = "orders", .pid = 21}).count, 15);
        assert_int_equal(read_sum(storage, (struct profile_query){.service = "nobody"}).count, 0);
        assert_int_equal(read_window(storage, 62, 65).count, 1);
        assert_int_equal(read_window(storage, 70, 120).count, 0);
        settle(storage, 2 * HOUR_S);
        storage_open(storage);
    }
    assert_int_equal(storage_sql(storage, "SELECT count(*) FROM profiles WHERE parent = 0"), 3);
}

#define PERIOD_S 450

static void any_window_of_a_month_is_exact_for_what_it_states(void **state)
{
    struct storage *storage = *state;
    const uint64_t end = 33 * DAY_S;
    uint64_t seed = 1;

    storage_open(storage);
    for (uint64_t second = 0; second < end; second += PERIOD_S) {
        add_and_free(storage, "orders", "aa", make_profile(second, 20, 0));
        if (second % DAY_S == 0)
            settle(storage, second);
    }
    settle(storage, end - 1);
    struct sum all = read_window(storage, 0, end);
    assert_int_equal(all.start, 3 * DAY_S);
    assert_int_equal(all.count, 30 * DAY_S / PERIOD_S);
    assert_in_range(storage_sql(storage, "SELECT count(*) FROM profiles WHERE " PROFILE_TIERS_IS_ROOT), 30, 70);
    assert_in_range(storage_sql(storage, "SELECT count(*) FROM profiles"), 1200, 2200);
    assert_int_equal(storage_sql(storage, "SELECT count FROM profile_totals"),
                     storage_sql(storage, "SELECT count(*) FROM profiles"));

    for (int round = 0; round < 100; round++) {
        uint64_t age = 2 * PERIOD_S + random_below(&seed, round % 2 ? 29 * DAY_S : 2 * DAY_S);
        uint64_t from = end - age;
        uint64_t to = from + PERIOD_S + random_below(&seed, (uint32_t)(age - PERIOD_S));
        uint64_t slack = age < DAY_S ? 10 : age < 7 * DAY_S ? 600 : HOUR_S;
        struct sum sum = read_window(storage, from, to);

        assert_int_equal(sum.count, (sum.end - 10 - sum.start) / PERIOD_S + 1);
        assert_in_range(sum.start, from - slack, from + PERIOD_S);
        assert_in_range(sum.end, to - PERIOD_S, to + slack);
    }
    settle(storage, end + 31 * DAY_S);
    assert_int_equal(storage_sql(storage, "SELECT count + bytes FROM profile_totals"), 0);
}

static void a_clock_set_back_loses_and_repeats_nothing(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    for (uint64_t pass = 1; pass <= 2; pass++) {
        storage_step(storage, 0);
        for (uint64_t second = 0; second < 1500; second += 10)
            add_and_free(storage, "orders", "aa", make_profile(second, 20, 0));
        settle(storage, DAY_S + HOUR_S);
        assert_int_equal(read_window(storage, 0, DAY_S).count, 150 * pass);
    }
}

static void a_short_retention_holds_within_a_sum(void **state)
{
    struct storage *storage = *state;

    storage->options.retention_ns = 2 * HOUR_S * SECOND_NS;
    storage_open(storage);
    for (uint64_t minute = 0; minute < 180; minute++)
        add_and_free(storage, "orders", "aa", make_profile(minute * 60, 20, 0));
    for (uint64_t minute = 180; minute <= 200; minute++) {
        settle(storage, minute * 60 - 1);
        assert_int_equal(read_window(storage, 0, DAY_S).count, 300 - minute);
    }
}

static void profiles_give_way_before_the_map_does(void **state)
{
    struct storage *storage = *state;
    const uint64_t minutes = 300;

    storage->options.max_disk_bytes = MIB;
    storage_open(storage);
    for (uint64_t minute = 0; minute < minutes; minute++) {
        storage_step_with_calls(storage, minute * 60, 1, 1000);
        add_and_free(storage, "orders", "aa", make_profile(minute * 60, 20, 200));
        flush(storage);
        assert_in_range(storage_bytes(storage), 1, MIB);
    }
    assert_true(store_status(storage->store).evictions > 0);
    assert_int_equal(storage_calls(storage, 0, DAY_S), minutes);
    assert_int_equal(storage_calls(storage, 60, 61), 1);
    assert_int_equal(read_window(storage, (minutes - 1) * 60, DAY_S).count, 201);

    struct profile *large = make_profile(minutes * 60, 20, 20000);
    struct error error;
    assert_false(store_add_profile(storage->store, &(struct profile_source){"orders", "orders", "aa"}, large, &error));
    assert_non_null(strstr(error.text, "an eighth of --max-disk"));
    assert_true(store_status(storage->store).healthy);
    profile_destroy(large);
}

static void a_sum_of_many_processes_drops_their_pids_and_keeps_their_stacks(void **state)
{
    struct storage *storage = *state;

    storage_open(storage);
    for (uint32_t minute = 0; minute < 3; minute++) {
        struct profile *profile = make_profile((uint64_t)minute * 60, 1, 0);
        for (uint32_t index = 0; index < PROFILE_TIERS_MAX_STACKS_BY_PID; index++)
            add_stack(profile, 2 + minute * PROFILE_TIERS_MAX_STACKS_BY_PID + index, "work", 1);
        add_and_free(storage, "orders", "aa", profile);
    }
    assert_false(read_window(storage, 0, 10).noted);
    struct sum sum = read_window(storage, 0, HOUR_S);
    assert_int_equal(sum.count, 3 * (PROFILE_TIERS_MAX_STACKS_BY_PID + 1));
    assert_true(sum.noted && !sum.cut);
}

static void ignore_version(void *listener, const struct stored_version *version)
{
}

static void damage_and_answers_past_their_caps_are_reported(void **state)
{
    struct storage *storage = *state;
    struct profile *profile;
    struct error error;

    storage_open(storage);
    add_and_free(storage, "orders", "aa", make_profile(0, 20, 0));
    add_and_free(storage, "orders", "aa", make_profile(60, 20, 0));
    storage_close(storage);
    storage_sql(storage, "UPDATE profile_bodies SET profile = x'00' WHERE id = 1;"
                         "WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers LIMIT 10001)"
                         " INSERT INTO profiles SELECT NULL, 'a.out', n, 1, 2, 1, 3, 0, NULL, 'a.out', 'ON_CPU'"
                         " FROM numbers");
    storage_open(storage);
    struct sum sum = read_window(storage, 0, HOUR_S);
    assert_true(sum.count == 1 && sum.lost == 1 && sum.noted);
    assert_false(store_read_profile(storage->store, &(struct profile_query){.service = "a.out"}, &profile, &error));
    assert_non_null(strstr(error.text, "too many profiles"));
    assert_false(store_read_versions(storage->store, &(struct profile_query){0}, ignore_version, NULL, &error));
    assert_non_null(strstr(error.text, "too many versions"));
}

static void events_stay_apart_and_a_name_selects_too(void **state)
{
    struct storage *storage = *state;
    struct error error;

    storage_open(storage);
    for (uint64_t turn = 0; turn < 12; turn++) {
        struct profile *profile = profile_create(turn % 2 ? PROFILE_HEAP : PROFILE_ON_CPU);
        const struct profile_source source = {"shop", turn % 4 < 2 ? "web.py" : "jobs.py", "aa"};
        *profile_facts(profile) =
            (struct profile_facts){.start_ns = storage_time(10 * turn), .end_ns = storage_time(10 * turn + 5)};
        add_stack(profile, 20, "work", turn % 2 ? 100 : 1);
        assert_true(store_add_profile(storage->store, &source, profile, &error));
        profile_destroy(profile);
    }
    for (int summed = 0; summed < 2; summed++) {
        assert_int_equal(read_sum(storage, (struct profile_query){.service = "shop"}).count, 6);
        assert_int_equal(read_sum(storage, (struct profile_query){.service = "shop", .event = PROFILE_HEAP}).count,
                         600);
        assert_int_equal(read_sum(storage, (struct profile_query){.service = "shop", .event = PROFILE_WALL}).count, 0);
        assert_int_equal(read_sum(storage, (struct profile_query){.service = "web.py"}).count, 3);
        assert_versions(storage, (struct profile_query){0}, "shop aa 0-115 x12;");
        settle(storage, 2 * DAY_S);
    }
}

static uint64_t task_stacks(struct storage *storage, const char *id)
{
    struct profile *profile;
    struct error error;

    assert_true(store_read_task_profile(storage->store, id, 0, &profile, &error));
    uint64_t count = profile ? profile_total_count(profile) : 0;
    profile_destroy(profile);
    return count;
}

static void a_task_keeps_its_profile_until_it_goes(void **state)
{
    struct storage *storage = *state;
    struct profile *profile = make_profile(0, 20, 60000);
    struct error error;

    storage_open(storage);
    assert_false(store_put_task_profile(storage->store, "1", 0, profile, &error));
    assert_non_null(strstr(error.text, "task is not stored"));
    for (char id[] = "1"; *id <= '2'; ++*id) {
        store_put_task(storage->store,
                       &(struct stored_task){id, "ON_CPU", "done", storage_time(0), storage_time(10), SLICE("{}")});
        assert_int_equal(task_stacks(storage, id), 0);
        assert_true(store_put_task_profile(storage->store, id, 0, profile, &error));
    }
    profile_destroy(profile);
    profile = make_profile(0, 20, 4);
    assert_true(store_put_task_profile(storage->store, "2", 1, profile, &error));
    profile_destroy(profile);
    storage_open(storage);
    assert_true(store_read_task_profile(storage->store, "2", 1, &profile, &error));
    assert_int_equal(profile_total_count(profile), 5);
    profile_destroy(profile);
    store_delete_task(storage->store, "1");
    assert_int_equal(task_stacks(storage, "1"), 0);
    assert_int_equal(task_stacks(storage, "2"), 60001);
    settle(storage, 31 * DAY_S);
    assert_int_equal(storage_sql(storage, "SELECT count(*) FROM task_profiles"), 0);
    assert_int_equal(storage_sql(storage, "SELECT count(*) FROM further_task_profiles"), 0);
}

static void list_policy(void *listing, const struct stored_policy *policy)
{
    size_t used = strlen(listing);

    snprintf((char *)listing + used, LISTING_SIZE - used, "%s|%s|%s;", policy->service, policy->text, policy->state);
}

static void assert_policies(struct storage *storage, const char *wanted)
{
    char listing[LISTING_SIZE] = "";
    struct error error;

    assert_true(store_read_policies(storage->store, list_policy, listing, &error));
    assert_string_equal(listing, wanted);
}

static void policies_outlast_age_and_a_full_database(void **state)
{
    static char large[20 * KIB];
    struct storage *storage = *state;
    struct error error;

    storage->options.max_disk_bytes = STORE_MIN_DISK;
    storage_open(storage);
    assert_true(store_put_policy(storage->store, &(struct stored_policy){"web", "old", "fired"}, &error));
    assert_true(store_put_policy(storage->store, &(struct stored_policy){"*", NULL, "silent"}, &error));
    assert_true(store_put_policy(storage->store, &(struct stored_policy){"gone", "text", NULL}, &error));
    assert_true(store_put_policy(storage->store, &(struct stored_policy){"web", "new", NULL}, &error));
    assert_true(store_delete_policy(storage->store, "gone", &error));
    assert_true(store_delete_policy(storage->store, "gone", &error));
    memset(large, 'x', sizeof large - 1);
    assert_false(store_put_policy(storage->store, &(struct stored_policy){"web", large, NULL}, &error));
    assert_non_null(strstr(error.text, "an eighth of --max-disk"));
    for (uint64_t second = 0; second < 100; second++)
        add_and_free(storage, "orders", "aa", make_profile(second, 20, 200));
    settle(storage, 400 * DAY_S);
    assert_true(store_status(storage->store).evictions > 0);
    storage_open(storage);
    assert_policies(storage, "web|new|fired;*||silent;");
}

static void a_failed_write_reaches_the_caller(void **state)
{
    struct storage *storage = *state;
    struct profile *profile = make_profile(0, 20, 0);
    struct rlimit limit;
    struct error error;

    storage_open(storage);
    assert_true(store_put_policy(storage->store, &(struct stored_policy){"web", "old", NULL}, &error));
    flush(storage);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    /* No file can be written now, the test's own output included, so it is judged afterwards. */
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, limit.rlim_max});
    bool written =
        store_add_profile(storage->store, &(struct profile_source){"orders", "orders", "aa"}, profile, &error) ||
        store_delete_policy(storage->store, "web", &error) ||
        store_put_policy(storage->store, &(struct stored_policy){"web", "new", NULL}, &error);
    setrlimit(RLIMIT_FSIZE, &limit);
    assert_false(written);
    assert_non_null(strstr(error.text, "can't write the history"));
    assert_policies(storage, "web|old|;");
    add_and_free(storage, "orders", "aa", profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORAGE_TEST(services_versions_and_processes_stay_apart),
        STORAGE_TEST(events_stay_apart_and_a_name_selects_too),
        STORAGE_TEST(any_window_of_a_month_is_exact_for_what_it_states),
        STORAGE_TEST(a_clock_set_back_loses_and_repeats_nothing),
        STORAGE_TEST(a_short_retention_holds_within_a_sum),
        STORAGE_TEST(profiles_give_way_before_the_map_does),
        STORAGE_TEST(a_sum_of_many_processes_drops_their_pids_and_keeps_their_stacks),
        STORAGE_TEST(damage_and_answers_past_their_caps_are_reported),
        STORAGE_TEST(a_task_keeps_its_profile_until_it_goes),
        STORAGE_TEST(policies_outlast_age_and_a_full_database),
        STORAGE_TEST(a_failed_write_reaches_the_caller),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
