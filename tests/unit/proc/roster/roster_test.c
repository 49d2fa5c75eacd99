/* The roster against real children of this program, with a scope that holds nothing else. */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proc/roster/roster.h"
#include "proc/roster/sightings.h"
#include "support/unit.h"

#define PATIENCE 6000 /* tries, 10 ms apart */

static uint32_t start_sleeper(void)
{
    int ready[2];
    char byte;

    assert_int_equal(pipe2(ready, O_CLOEXEC), 0);
    pid_t pid = fork();
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execlp("sleep", "sleep", "600", NULL);
        _exit(1);
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &byte, 1), 0);
    close(ready[0]);
    return (uint32_t)pid;
}

static void end(uint32_t pid)
{
    kill((pid_t)pid, SIGKILL);
    waitpid((pid_t)pid, NULL, 0);
}

static struct roster *roster_of(struct scope scope)
{
    struct error error;
    struct roster *roster = roster_create(&scope, &error);

    assert_non_null(roster);
    return roster;
}

static struct scope below(uint32_t pid)
{
    return (struct scope){.pids = {pid}, .pid_count = 1};
}

static struct roster_process await_only(struct roster *roster, struct roster_query query)
{
    struct roster_process found = {0};

    for (int tries = 0; tries < PATIENCE && roster_list(roster, &query, &found, 1) != 1; tries++)
        usleep(10000);
    return found;
}

static void show(struct roster *roster, const char *name, uint32_t pid)
{
    struct snapshot_node node = {.name = name, .service = name, .pids = &pid, .pid_count = 1};

    roster_add_step(roster, &(struct snapshot){.nodes = &node, .node_count = 1});
}

static void assert_absent(struct roster *roster, uint32_t pid, const char *cause)
{
    struct roster_process process;
    struct error error;

    assert_false(roster_find_pid(roster, pid, &process, &error));
    assert_non_null(strstr(error.text, cause));
}

static void a_service_is_found_when_it_starts_and_restarts(void **state)
{
    struct roster *roster = roster_of(below((uint32_t)getpid()));
    const struct roster_query query = {.name = "sleep"};

    (void)state;
    for (int round = 0; round < 2; round++) {
        assert_int_equal(roster_list(roster, &query, NULL, 0), 0);
        uint32_t pid = start_sleeper();
        struct roster_process found = await_only(roster, query);
        assert_int_equal(found.pid, pid);
        assert_int_equal(found.threads, 1);
        assert_true(found.birth && found.cpu_ns);
        end(pid);
        assert_absent(roster, pid, "is not running");
    }
    roster_destroy(roster);
}

static void a_namesake_outside_the_scope_is_left_out_even_on_the_map(void **state)
{
    uint32_t inside = start_sleeper();
    uint32_t outside = start_sleeper();
    struct roster *roster = roster_of(below(inside));

    (void)state;
    assert_int_equal(roster_list(roster, &(struct roster_query){.on_map = true}, NULL, 0), 0);
    show(roster, "sleep", inside);
    show(roster, "sleep", outside);
    assert_int_equal(await_only(roster, (struct roster_query){.name = "sleep", .thorough = true}).pid, inside);
    assert_int_equal(await_only(roster, (struct roster_query){.on_map = true}).pid, inside);
    assert_absent(roster, outside, "outside the scope");
    end(inside);
    end(outside);
    roster_destroy(roster);
}

static void the_name_on_the_map_wins_and_talkmap_is_not_listed(void **state)
{
    uint32_t pid = start_sleeper();
    struct roster *roster = roster_of(below((uint32_t)getpid()));

    (void)state;
    await_only(roster, (struct roster_query){.name = "sleep"});
    show(roster, "shop/index.js", pid);
    show(roster, "talkmap", (uint32_t)getpid());
    assert_int_equal(await_only(roster, (struct roster_query){.name = "shop/index.js"}).pid, pid);
    assert_int_equal(roster_list(roster, &(struct roster_query){.on_map = true}, NULL, 0), 1);
    end(pid);
    roster_destroy(roster);
}

static void a_launcher_is_found_once_it_becomes_the_service(void **state)
{
    struct roster *roster = roster_of(below((uint32_t)getpid()));
    const struct roster_query query = {.name = "sleep"};
    int gate[2];
    char byte;

    (void)state;
    assert_int_equal(pipe(gate), 0);
    pid_t pid = fork();
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (read(gate[0], &byte, 1) == 1)
            execlp("sleep", "sleep", "600", NULL);
        _exit(1);
    }
    assert_int_equal(roster_list(roster, &(struct roster_query){0}, NULL, 0), 2);
    assert_int_equal(roster_list(roster, &query, NULL, 0), 0);
    assert_int_equal(write(gate[1], "", 1), 1);
    assert_int_equal(await_only(roster, query).pid, pid);
    close(gate[0]);
    close(gate[1]);
    end((uint32_t)pid);
    roster_destroy(roster);
}

static void a_zombie_is_not_running(void **state)
{
    uint32_t pid = start_sleeper();
    struct roster *roster = roster_of(below(pid));
    siginfo_t ended;

    (void)state;
    assert_int_equal(await_only(roster, (struct roster_query){0}).pid, pid);
    kill((pid_t)pid, SIGKILL);
    assert_int_equal(waitid(P_PID, pid, &ended, WEXITED | WNOWAIT), 0);
    assert_int_equal(roster_list(roster, &(struct roster_query){0}, NULL, 0), 0);
    assert_absent(roster, pid, "is not running");
    assert_absent(roster, 0, "is not running");
    assert_absent(roster, UINT32_MAX, "is not running");
    end(pid);
    roster_destroy(roster);
}

static void *ask_for_own_thread(void *error)
{
    struct roster *roster = roster_of(below((uint32_t)getpid()));
    struct roster_process process;

    roster_find_pid(roster, (uint32_t)gettid(), &process, error);
    roster_destroy(roster);
    return NULL;
}

static void a_thread_is_no_process(void **state)
{
    struct error error = {0};
    pthread_t thread;

    (void)state;
    assert_int_equal(pthread_create(&thread, NULL, ask_for_own_thread, &error), 0);
    pthread_join(thread, NULL);
    assert_non_null(strstr(error.text, "id of a thread"));
}

static void every_kind_of_scope_must_hold(void **state)
{
    uint32_t without_port = start_sleeper();
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t length = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    struct scope scope = below((uint32_t)getpid());

    (void)state;
    assert_int_equal(bind(listener, (struct sockaddr *)&address, length), 0);
    assert_int_equal(listen(listener, 1), 0);
    assert_int_equal(getsockname(listener, (struct sockaddr *)&address, &length), 0);
    uint32_t with_port = start_sleeper();
    scope.ports[scope.port_count++] = (struct port_range){ntohs(address.sin_port), ntohs(address.sin_port)};
    scope.netns_paths[scope.netns_count++] = "/proc/self/ns/net";
    struct roster *roster = roster_of(scope);
    assert_int_equal(await_only(roster, (struct roster_query){.name = "sleep"}).pid, with_port);
    assert_absent(roster, without_port, "outside the scope");
    roster_destroy(roster);

    scope.netns_paths[0] = "/proc/self/ns/uts";
    roster = roster_of(scope);
    assert_absent(roster, with_port, "outside the scope");
    roster_destroy(roster);
    close(listener);
    end(with_port);
    end(without_port);
}

static void a_flood_of_short_lives_leaves_the_steady_one_sighted(void **state)
{
    struct sightings *sightings = calloc(1, sizeof *sightings);
    struct sighting sighting;
    size_t count = 0;
    bool kept = false;

    (void)state;
    pthread_mutex_init(&sightings->lock, NULL);
    for (uint32_t pid = 100; pid < 5 * SIGHTINGS_SLOTS; pid++) {
        struct snapshot_node node = {.name = "curl", .service = "curl", .pids = (uint32_t[]){7, pid}, .pid_count = 2};
        sightings_add(sightings, &(struct snapshot){.nodes = &node, .node_count = 1}, pid);
    }
    for (size_t cursor = 0; sightings_take(sightings, &cursor, &sighting); count++)
        kept |= sighting.pid == 7;
    assert_int_equal(count, SIGHTINGS_SLOTS);
    assert_true(kept);
    free(sightings);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_service_is_found_when_it_starts_and_restarts),
        cmocka_unit_test(a_namesake_outside_the_scope_is_left_out_even_on_the_map),
        cmocka_unit_test(the_name_on_the_map_wins_and_talkmap_is_not_listed),
        cmocka_unit_test(a_launcher_is_found_once_it_becomes_the_service),
        cmocka_unit_test(a_zombie_is_not_running),
        cmocka_unit_test(a_thread_is_no_process),
        cmocka_unit_test(every_kind_of_scope_must_hold),
        cmocka_unit_test(a_flood_of_short_lives_leaves_the_steady_one_sighted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
