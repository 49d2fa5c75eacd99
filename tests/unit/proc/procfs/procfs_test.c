/* The readers of /proc, against this program, its children, and texts that are cut short. */
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "privilege/capabilities.h"
#include "proc/procfs/cgroups.h"
#include "proc/procfs/descriptors.h"
#include "proc/procfs/namespaces.h"
#include "proc/procfs/rooted_file.h"
#include "proc/procfs/stat.h"
#include "support/unit.h"

#define STAT_TO_STACK "7 (a) b) S 3 7 7 0 -1 4194304 90 0 0 0 11 22 0 0 20 0 4 0 5555 1 2 3 4096 8192 140000 "
#define STATUS_TO_UIDS "Name:\tx\\nTgid:\\t9\nTgid:\t70\nPid:\t71\nUid:\t1000\t1001\t1002\t1003\n"

static uint32_t start_child(const char *comm)
{
    int ready[2];
    char byte;

    assert_int_equal(pipe(ready), 0);
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_NAME, comm);
        close(ready[1]);
        pause();
    }
    close(ready[1]);
    assert_int_equal(read(ready[0], &byte, 1), 0);
    close(ready[0]);
    return (uint32_t)pid;
}

/* With WNOWAIT it stays as a zombie. */
static void end_child(uint32_t pid, int options)
{
    siginfo_t info;

    assert_int_equal(kill((pid_t)pid, SIGKILL), 0);
    assert_int_equal(waitid(P_PID, pid, &info, WEXITED | options), 0);
}

static void no_comm_shifts_a_field(void **state)
{
    static const char *const comms[] = {
        "", "a b c", ") Z 1 1 (", "((()))", ") R 9\n) X 8", "\nTgid:\t1\n", "\nUid:\t77\n"};
    struct process_stat own;

    assert_true(process_stat_read((uint32_t)getpid(), &own));
    for (size_t index = 0; index < ARRAY_LENGTH(comms); index++) {
        uint32_t pid = start_child(comms[index]);
        struct process_status status;
        struct process_stat stat;

        assert_true(process_stat_read(pid, &stat));
        assert_int_equal(process_parent(pid), getpid());
        assert_int_equal(stat.threads, 1);
        assert_true(stat.birth >= own.birth && !stat.kernel && !stat.ended);
        assert_true(process_status_read(pid, &status));
        assert_int_equal(status.pid, pid);
        assert_int_equal(status.uid, getuid());
        end_child(pid, 0);
    }
}

static void a_cut_stat_is_refused(void **state)
{
    char text[] = STAT_TO_STACK;
    struct process_stat stat;

    assert_true(process_stat_parse(text, &stat));
    assert_int_equal(stat.state, 'S');
    assert_int_equal(stat.cpu_ticks, 33);
    assert_int_equal(stat.threads, 4);
    assert_int_equal(stat.birth, 5555);
    for (size_t length = strlen(text); length--;) {
        text[length] = '\0';
        assert_false(process_stat_parse(text, &stat));
    }
}

static void a_cut_line_of_status_is_not_believed(void **state)
{
    char text[] = STATUS_TO_UIDS "Groups:\t4 5 \nNStgid:\t70\t12\t25\n";
    struct process_status status;

    assert_true(process_status_parse(text, &status));
    assert_true(status.pid == 70 && status.inner_pid == 25 && status.uid == 1000 && status.file_uid == 1003);
    assert_true(status.file_gid == UINT32_MAX && !status.caught_signals);
    assert_true(process_status_parse(STATUS_TO_UIDS "Gid:\t1\t2\t3\t4\nSigCgt:\t0000000100000004\n", &status));
    assert_true(status.file_gid == 4 && status.caught_signals == 0x100000004);
    for (size_t length = strlen(text); length--;) {
        text[length] = '\0';
        assert_int_equal(process_status_parse(text, &status), length >= strlen(STATUS_TO_UIDS));
        if (length >= strlen(STATUS_TO_UIDS))
            assert_int_equal(status.inner_pid, 70);
    }
}

static void a_file_or_link_is_cut_to_its_buffer(void **state)
{
    uint32_t pid = start_child("abcdefgh");
    char text[5];

    assert_slice(procfs_read(pid, "comm", text, sizeof text), "abcd");
    assert_string_equal(text, "abcd");
    assert_slice(procfs_read_link(pid, "ns/net", text, sizeof text), "net:");
    assert_string_equal(text, "net:");
    end_child(pid, 0);
}

static void a_process_ends_as_a_zombie_and_then_reads_as_nothing(void **state)
{
    uint32_t pid = start_child("brief");
    struct process_status status;
    struct process_stat stat;
    struct stat file;
    char text[64] = "stale";

    end_child(pid, WNOWAIT);
    assert_true(process_stat_read(pid, &stat) && stat.ended);
    end_child(pid, 0);
    assert_false(process_stat_read(pid, &stat));
    assert_false(process_stat_read_thread(pid, pid, &stat));
    assert_false(process_status_read(pid, &status));
    assert_int_equal(procfs_read(pid, "comm", text, sizeof text).length, 0);
    assert_string_equal(text, "");
    assert_int_equal(procfs_read_link(pid, "exe", text, sizeof text).length, 0);
    assert_int_equal(process_parent(pid), 0);
    assert_int_equal(netns_of_process(pid), 0);
    assert_int_equal(executable_open(pid, &file), -1);
    assert_false(cgroups_hold_process((char *[]){"/"}, 1, pid));
    assert_false(maps_read(pid, NULL, NULL));
    assert_int_equal(errno, ENOENT);
    struct procfs_listing threads = procfs_listing_open(pid, "task");
    assert_false(procfs_listing_next(&threads));
    procfs_listing_close(&threads);
}

static void no_pid_is_taken_for_this_process(void **state)
{
    struct process_stat stat;

    assert_true(procfs_is_ours());
    assert_int_equal(procfs_inode(PROCFS_SELF, "ns/net"), netns_of_process((uint32_t)getpid()));
    assert_false(process_stat_read(0, &stat));
    assert_false(process_stat_read(UINT32_MAX, &stat));
    assert_false(process_stat_read(UINT32_MAX - 1, &stat));
}

static void children_are_listed_from_the_youngest(void **state)
{
    uint32_t started[3];
    uint32_t listed[2];

    for (size_t index = 0; index < ARRAY_LENGTH(started); index++)
        started[index] = start_child("child");
    assert_int_equal(process_children((uint32_t)getpid(), listed, ARRAY_LENGTH(listed)), 2);
    assert_memory_equal(listed, ((uint32_t[]){started[2], started[1]}), sizeof listed);
    assert_int_equal(process_children(started[0], listed, ARRAY_LENGTH(listed)), 0);
    for (size_t index = 0; index < ARRAY_LENGTH(started); index++)
        end_child(started[index], 0);
}

static void *find_own_thread(void *found)
{
    struct procfs_listing threads = procfs_listing_open(getpid(), "task");
    struct process_status status;

    while (procfs_listing_next(&threads)) {
        if (threads.number == (uint32_t)gettid() && process_status_read(threads.number, &status))
            *(uint32_t *)found = status.pid;
    }
    procfs_listing_close(&threads);
    return NULL;
}

static void a_thread_is_listed_and_names_its_process(void **state)
{
    uint32_t process = 0;
    pthread_t thread;

    assert_int_equal(pthread_create(&thread, NULL, find_own_thread, &process), 0);
    pthread_join(thread, NULL);
    assert_int_equal(process, getpid());
}

static void a_socket_is_found_by_descriptor_and_by_port(void **state)
{
    uint32_t pid = (uint32_t)getpid();
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int descriptor = socket(AF_INET, SOCK_DGRAM, 0);
    struct procfs_listing descriptors = procfs_listing_open(pid, "fd");
    struct stat status;
    uint32_t inode;

    assert_int_equal(bind(descriptor, (struct sockaddr *)&address, sizeof address), 0);
    assert_int_equal(getsockname(descriptor, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
    assert_int_equal(fstat(descriptor, &status), 0);
    while ((inode = descriptors_next_socket(&descriptors)) && inode != status.st_ino)
        continue;
    assert_int_equal(inode, status.st_ino);
    assert_int_equal(descriptors.number, descriptor);
    assert_int_equal(descriptor_socket(pid, (uint32_t)descriptor), inode);
    assert_int_equal(descriptor_socket(pid, (uint32_t)dirfd(descriptors.folder)), 0);
    procfs_listing_close(&descriptors);

    uint16_t port = ntohs(address.sin_port);
    const struct scope scope = {.ports = {{1, 9}, {port, port}}, .port_count = 2};
    assert_true(descriptors_use_port(pid, &scope));
    assert_false(descriptors_use_port(pid, &(struct scope){.ports = {{1, 9}}, .port_count = 1}));
    close(descriptor);
    assert_false(descriptors_use_port(pid, &scope));
}

/* Its path does not outlast the call, so it is not kept. */
static void keep_if_wanted(void *taker, const struct code_mapping *mapping)
{
    struct code_mapping *wanted = taker;

    if (mapping->start <= wanted->start && wanted->start - mapping->start < mapping->length)
        *wanted = (struct code_mapping){mapping->start, mapping->length, 0, mapping->device, mapping->inode, NULL};
}

static void a_mapped_file_is_found_by_its_path_only_if_it_is_the_same(void **state)
{
    uint32_t gone = start_child("brief");
    struct code_mapping mapping = {.start = (uintptr_t)keep_if_wanted};
    char path[PATH_MAX];
    struct stat status;

    end_child(gone, 0);
    assert_true(maps_read((uint32_t)getpid(), keep_if_wanted, &mapping));
    mapping.path = procfs_read_link(PROCFS_SELF, "exe", path, sizeof path).data;
    assert_int_equal(close(mapped_file_locate((uint32_t)getpid(), &mapping, &status)), 0);

    assert_int_equal(stat(path, &status), 0);
    mapping.inode = status.st_ino;
    mapping.device = status.st_dev;
    assert_int_equal(close(mapped_file_locate(gone, &mapping, &status)), 0);
    mapping.device++;
    assert_int_equal(mapped_file_locate(gone, &mapping, &status), -1);
    assert_int_equal(errno, ENOENT);
    assert_int_equal(close(mapped_file_open(gone, OWN_ROOT, &mapping, &status)), 0);
    mapping.inode++;
    assert_int_equal(mapped_file_open(gone, OWN_ROOT, &mapping, &status), -1);
}

/* Whether `asked` is held in a child that keeps only `kept`. */
static bool is_held_with(int kept, int asked)
{
    pid_t pid = fork();
    int status;

    if (!pid) {
        struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
        struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

        sets[CAP_TO_INDEX(kept)].permitted = sets[CAP_TO_INDEX(kept)].effective = CAP_TO_MASK(kept);
        _exit(syscall(SYS_capset, &header, sets) ? 2 : capability_held(asked));
    }
    assert_int_equal(waitpid(pid, &status, 0), pid);
    assert_in_range(WEXITSTATUS(status), 0, 1);
    return WEXITSTATUS(status);
}

static void a_wider_capability_stands_for_a_narrower_one(void **state)
{
    if (geteuid()) {
        assert_false(capability_held(CAP_BPF) || capability_reads_other_users());
        return;
    }
    assert_true(is_held_with(CAP_DAC_OVERRIDE, CAP_DAC_READ_SEARCH));
    assert_false(is_held_with(CAP_DAC_OVERRIDE, CAP_SYS_PTRACE));
    if (capability_held(CAP_SYS_ADMIN)) {
        assert_true(is_held_with(CAP_SYS_ADMIN, CAP_BPF) && is_held_with(CAP_SYS_ADMIN, CAP_PERFMON));
        assert_false(is_held_with(CAP_SYS_ADMIN, CAP_NET_RAW));
    }
}

static void settings_and_own_memory_are_read(void **state)
{
    uint64_t before;
    uint64_t after;
    uint64_t shared;
    long value;

    assert_true(sysctl_read("kernel/ngroups_max", &value));
    assert_int_equal(value, NGROUPS_MAX);
    assert_false(sysctl_read("kernel/no_such_setting", &value));

    assert_true(own_memory_read(&before, &shared));
    void *memory = mmap(NULL, 16 * MIB, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    assert_true(own_memory_read(&after, &shared));
    assert_in_range(after - before, 8 * MIB, 32 * MIB);
    assert_true(shared < after - 8 * MIB);
    munmap(memory, 16 * MIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_comm_shifts_a_field),
        cmocka_unit_test(a_cut_stat_is_refused),
        cmocka_unit_test(a_cut_line_of_status_is_not_believed),
        cmocka_unit_test(a_file_or_link_is_cut_to_its_buffer),
        cmocka_unit_test(a_process_ends_as_a_zombie_and_then_reads_as_nothing),
        cmocka_unit_test(no_pid_is_taken_for_this_process),
        cmocka_unit_test(children_are_listed_from_the_youngest),
        cmocka_unit_test(a_thread_is_listed_and_names_its_process),
        cmocka_unit_test(a_socket_is_found_by_descriptor_and_by_port),
        cmocka_unit_test(a_mapped_file_is_found_by_its_path_only_if_it_is_the_same),
        cmocka_unit_test(a_wider_capability_stands_for_a_narrower_one),
        cmocka_unit_test(settings_and_own_memory_are_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
