/* The live source and its owners, on real sockets in network namespaces that the test makes. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/budget.h"
#include "capture/source.h"
#include "proc/procfs/namespaces.h"
#include "proc/sockets/owners.h"
#include "support/tracking.h"
#include "support/unit.h"

#define OWN_NETNS_PATH "/proc/thread-self/ns/net"
#define PORT 8080

static void enter_new_netns(void)
{
    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};

    if (unshare(CLONE_NEWNET)) {
        print_message("making a network namespace needs root\n");
        skip();
    }
    int descriptor = socket(AF_INET, SOCK_DGRAM, 0);
    assert_return_code(ioctl(descriptor, SIOCSIFFLAGS, &loopback), 0);
    close(descriptor);
}

static int open_socket(int type, const char *ip, bool server)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(PORT), .sin_addr = {inet_addr(ip)}};
    int descriptor = socket(AF_INET, type, 0);

    assert_return_code((server ? bind : connect)(descriptor, (struct sockaddr *)&address, sizeof address), 0);
    if (server && type == SOCK_STREAM)
        assert_return_code(listen(descriptor, 8), 0);
    return descriptor;
}

static pid_t fork_sleeper(void)
{
    pid_t child = fork();

    assert_return_code(child, 0);
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        pause();
        _exit(0);
    }
    return child;
}

static void stop_sleeper(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static struct source_options options_for(struct tracking *tracking)
{
    return (struct source_options){.flow = tracking->flow,
                                   .counters = &tracking->counters,
                                   .scope = {.netns_paths = {OWN_NETNS_PATH}, .netns_count = 1},
                                   .buffer_bytes = 2 * MIB};
}

static struct source *open_source(const struct source_options *options)
{
    struct error error;
    struct source *source = pcap_source_open(options, &error);

    if (!source)
        fail_msg("%s", error.text);
    return source;
}

static void finish(struct source *source)
{
    struct error error;

    assert_true(source->finish(source, &error));
    source->destroy(source);
}

static void finish_takes_the_last_packets_of_every_namespace(void **state)
{
    struct source_options options = options_for(*state);
    char first_netns[40];
    int clients[2];

    for (int index = 0; index < 2; index++) {
        enter_new_netns();
        if (!index)
            snprintf(first_netns, sizeof first_netns, "/proc/self/fd/%d", open(OWN_NETNS_PATH, O_RDONLY));
        open_socket(SOCK_DGRAM, "127.0.0.1", true);
        clients[index] = open_socket(SOCK_DGRAM, "127.0.0.1", false);
    }
    options.scope.netns_paths[options.scope.netns_count++] = first_netns;
    struct source *source = open_source(&options);
    for (int index = 0; index < 10; index++)
        assert_int_equal(write(clients[index % 2], "abc", 3), 3);
    finish(source);
    const struct snapshot_edge *edge = tracking_only_edge(*state);
    assert_int_equal(edge->totals.request_bytes, 30);
    assert_int_equal(edge->totals.connections, 2);
    assert_int_equal(edge->target->pids[0], getpid());
}

static void drops_are_lost_events(void **state)
{
    struct source_options options = options_for(*state);
    static const char large[60000];

    enter_new_netns();
    open_socket(SOCK_DGRAM, "127.0.0.1", true);
    int client = open_socket(SOCK_DGRAM, "127.0.0.1", false);
    struct source *source = open_source(&options);
    for (int index = 0; index < 100; index++)
        assert_int_equal(write(client, large, sizeof large), sizeof large);
    finish(source);
    assert_true(options.counters->lost_events > 0);
    assert_int_equal(tracking_only_edge(*state)->totals.request_bytes / sizeof large + options.counters->lost_events,
                     100);
}

static void an_idle_old_connection_is_on_the_map(void **state)
{
    struct source_options options = options_for(*state);

    enter_new_netns();
    int listener = open_socket(SOCK_STREAM, "0.0.0.0", true);
    open_socket(SOCK_STREAM, "127.0.0.1", false);
    assert_return_code(accept(listener, NULL, NULL), 0);
    options.scope.pids[options.scope.pid_count++] = (uint32_t)getppid();
    finish(open_source(&options));
    const struct snapshot_edge *edge = tracking_only_edge(*state);
    assert_int_equal(edge->port, PORT);
    assert_int_equal(edge->totals.open_connections, 1);
    assert_int_equal(edge->source->pids[0], getpid());
    assert_string_equal(options.counters->unseen[options.counters->unseen_count - 1], "unix");
}

static void other_processes_are_out_of_scope(void **state)
{
    struct source_options options = options_for(*state);

    enter_new_netns();
    pid_t bystander = fork_sleeper();
    options.scope.pids[options.scope.pid_count++] = (uint32_t)bystander;
    struct source *source = open_source(&options);
    open_socket(SOCK_STREAM, "0.0.0.0", true);
    open_socket(SOCK_STREAM, "127.0.0.1", false);
    finish(source);
    stop_sleeper(bystander);
    assert_int_equal(tracking_finish(*state)->edge_count, 0);
}

static void a_missing_interface_is_named(void **state)
{
    struct source_options options = options_for(*state);
    struct error error;

    enter_new_netns();
    assert_true(pcap_source_check(&options, &error));
    options.interface = "eth7";
    assert_false(pcap_source_check(&options, &error));
    assert_non_null(strstr(error.text, "eth7: no such interface"));
}

static void expect_owner(struct owners *owners, int client, enum socket_role role, enum owner_match match, pid_t pid)
{
    struct sockaddr_in name = {0};
    socklen_t size = sizeof name;

    assert_return_code(getsockname(client, (struct sockaddr *)&name, &size), 0);
    struct address ends[] = {address_from_ipv4(&name.sin_addr, ntohs(name.sin_port)), address_at("127.0.0.1", PORT)};
    struct owner_query query = {netns_of_process((uint32_t)getpid()),
                                0,
                                TRANSPORT_TCP,
                                role,
                                ends[role == ROLE_SERVER],
                                ends[role != ROLE_SERVER]};
    struct owner owner = owners_finder(owners)->find(owners_finder(owners), &query);
    assert_int_equal(owner.match, match);
    assert_int_equal(owner.party.process ? owner.party.process->pid : 0, pid);
}

static void a_socket_goes_from_its_listener_to_the_child_that_serves_it(void **state)
{
    struct tracking *tracking = *state;
    struct error error;

    enter_new_netns();
    struct owners *owners = owners_create(&(struct scope){0}, &tracking->counters, &error);
    assert_true(owners_add_netns(owners, netns_of_process((uint32_t)getpid()), &error));
    int listener = open_socket(SOCK_STREAM, "0.0.0.0", true);
    int client = open_socket(SOCK_STREAM, "127.0.0.1", false);
    expect_owner(owners, client, ROLE_SERVER, OWNER_LISTENER, getpid());
    int accepted = accept(listener, NULL, NULL);
    expect_owner(owners, client, ROLE_SERVER, OWNER_SOCKET, getpid());
    pid_t child = fork_sleeper();
    expect_owner(owners, client, ROLE_SERVER, OWNER_SOCKET, child);
    expect_owner(owners, client, ROLE_CLIENT, OWNER_SOCKET, getpid());
    stop_sleeper(child);
    close(accepted);
    expect_owner(owners, client, ROLE_SERVER, OWNER_LISTENER, getpid());

    /* A wildcard listener doesn't own what another machine serves on its port. */
    struct owner_query remote = {
        netns_of_process((uint32_t)getpid()), 0, TRANSPORT_TCP, ROLE_SERVER, address_at("192.0.2.7", PORT),
        address_at("192.0.2.1", 40000)};
    assert_int_equal(owners_finder(owners)->find(owners_finder(owners), &remote).match, OWNER_ABSENT);
    owners_destroy(owners);
}

static void a_budget_allows_its_burst_and_then_its_share(void **state)
{
    struct budget budget = {.one_in = 10, .burst_ns = 100};
    uint64_t worked_ns = 0;

    for (uint64_t now_ns = 1000; now_ns < 11000; now_ns++) {
        if (budget_allows(&budget, now_ns)) {
            budget_spend(&budget, now_ns, 1);
            worked_ns++;
        }
    }
    assert_in_range(worked_ns, 1095, 1105);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TRACKING_TEST(finish_takes_the_last_packets_of_every_namespace),
        TRACKING_TEST(drops_are_lost_events),
        TRACKING_TEST(an_idle_old_connection_is_on_the_map),
        TRACKING_TEST(other_processes_are_out_of_scope),
        TRACKING_TEST(a_missing_interface_is_named),
        TRACKING_TEST(a_socket_goes_from_its_listener_to_the_child_that_serves_it),
        TRACKING_TEST(a_budget_allows_its_burst_and_then_its_share),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
