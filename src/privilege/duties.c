/* How each errand is done, and which requests the helper accepts. This is all the code that runs with its privileges.
 */
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <linux/magic.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "privilege/helper.h"
#include "privilege/work.h"

#define UPROBE_TYPE_PATH "/sys/bus/event_source/devices/uprobe/type"
#define UPROBE_RETURN 1
#define OWN_DESCRIPTOR "/proc/self/fd/%d"

/* One errand under way. A step gives a descriptor or 0, or -1 with errno. */
struct duty {
    const struct errand *errand;
    int given;
    struct errand_answer *answer;
    const struct helper_brief *brief; /* for a check */
};

static int close_after(int descriptor, int result)
{
    int cause = errno;

    close(descriptor);
    errno = cause;
    return result;
}

static bool is_named_input(const struct duty *duty)
{
    for (size_t index = 0; index < duty->brief->input_count; index++) {
        if (!strcmp(duty->brief->inputs[index], duty->errand->name))
            return true;
    }
    return duty->brief->keylog && !strcmp(duty->brief->keylog, duty->errand->name);
}

static int open_input(const struct duty *duty)
{
    return open(duty->errand->name, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static bool is_the_output(const struct duty *duty)
{
    struct stat named;
    struct stat given;

    if (duty->errand->kind == ERRAND_REMOVE_OUTPUT)
        return !strcmp(duty->brief->output, duty->errand->name);
    return !stat(duty->brief->output, &named) && !fstat(duty->given, &given) && named.st_dev == given.st_dev &&
           named.st_ino == given.st_ino;
}

static int seal_output(const struct duty *duty)
{
    return fchmod(duty->given, S_IRUSR | S_IWUSR);
}

static int remove_output(const struct duty *duty)
{
    return unlink(duty->errand->name);
}

static bool is_plain_socket(const struct duty *duty)
{
    int family = duty->errand->numbers[0];
    int protocol = duty->errand->numbers[1];

    if (family == AF_NETLINK)
        return protocol == NETLINK_SOCK_DIAG || protocol == NETLINK_ROUTE || protocol == NETLINK_NETFILTER;
    return (duty->brief->work & WORK_PROFILES) && (family == AF_INET || family == AF_INET6) && !protocol;
}

static int open_socket(const struct duty *duty)
{
    int family = duty->errand->numbers[0];

    if (duty->given >= 0 && setns(duty->given, CLONE_NEWNET))
        return -1;
    return socket(family, (family == AF_NETLINK ? SOCK_RAW : SOCK_STREAM | SOCK_NONBLOCK) | SOCK_CLOEXEC,
                  duty->errand->numbers[1]);
}

static int list_addresses(const struct duty *duty)
{
    struct errand_addresses *found = &duty->answer->addresses;
    struct ifaddrs *list = NULL;

    if (setns(duty->given, CLONE_NEWNET) || getifaddrs(&list))
        return -1;
    for (const struct ifaddrs *item = list; item; item = item->ifa_next) {
        const void *raw = item->ifa_addr;
        int family = raw ? item->ifa_addr->sa_family : AF_UNSPEC;

        if (family != AF_INET && family != AF_INET6)
            continue;
        struct address address = family == AF_INET
                                     ? address_from_ipv4(&((const struct sockaddr_in *)raw)->sin_addr, 0)
                                     : address_from_ipv6(&((const struct sockaddr_in6 *)raw)->sin6_addr, 0);
        if (!address_is_loopback(&address) && found->count++ < ERRAND_MAX_ADDRESSES)
            found->items[found->count - 1] = address;
    }
    freeifaddrs(list);
    return 0;
}

static int ask_uname(const struct duty *duty)
{
    return setns(duty->given, CLONE_NEWUTS) ? -1 : uname(&duty->answer->host);
}

static bool is_stack(const struct errand *errand)
{
    return !strcmp(errand->name, "stack");
}

static bool is_stack_or_mapping(const struct duty *duty)
{
    const char *name = duty->errand->name;
    struct statfs system;

    return !fstatfs(duty->given, &system) && system.f_type == PROC_SUPER_MAGIC &&
           (is_stack(duty->errand) || (strchr(name, '-') && !name[strspn(name, "0123456789abcdef-")]));
}

static int open_in_proc(const struct duty *duty)
{
    int descriptor = openat(duty->given, duty->errand->name, (is_stack(duty->errand) ? O_RDONLY : O_PATH) | O_CLOEXEC);

    /* The kernel refuses a stack only as it is read, by the capabilities of whoever opened it. */
    if (descriptor >= 0 && is_stack(duty->errand) && pread(descriptor, &(char){0}, 1, 0) < 0)
        return close_after(descriptor, -1);
    return descriptor;
}

static bool is_software_event(const struct duty *duty)
{
    return duty->errand->event.type == PERF_TYPE_SOFTWARE && duty->errand->event.size == sizeof duty->errand->event;
}

static int open_event(const struct duty *duty)
{
    const struct errand *errand = duty->errand;
    bool is_cgroup = duty->given >= 0;

    return (int)syscall(SYS_perf_event_open, &errand->event, is_cgroup ? duty->given : errand->numbers[0],
                        errand->numbers[1], -1, PERF_FLAG_FD_CLOEXEC | (is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
}

static int open_uprobe(const struct duty *duty)
{
    int type_file = open(UPROBE_TYPE_PATH, O_RDONLY | O_CLOEXEC);
    char type[16] = "";
    char path[32];

    if (type_file < 0 || close_after(type_file, (int)read(type_file, type, sizeof type - 1)) < 0)
        return -1;
    snprintf(path, sizeof path, OWN_DESCRIPTOR, duty->given);
    struct perf_event_attr event = {.type = (uint32_t)strtoul(type, NULL, 10),
                                    .size = sizeof event,
                                    .config = duty->errand->numbers[0] ? UPROBE_RETURN : 0,
                                    .uprobe_path = (uintptr_t)path,
                                    .probe_offset = duty->errand->event.probe_offset};
    return (int)syscall(SYS_perf_event_open, &event, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
}

static bool is_name_with(const struct errand *errand, const char *prefix)
{
    return !strncmp(errand->name, prefix, strlen(prefix)) && !strchr(errand->name, '/');
}

static bool is_jvm_file(const struct duty *duty)
{
    return is_name_with(duty->errand, "talkmap-") || is_name_with(duty->errand, ".attach_pid");
}

static bool is_jvm_socket(const struct duty *duty)
{
    return is_name_with(duty->errand, ".java_pid");
}

static int create_jvm_file(const struct duty *duty)
{
    return openat(duty->given, duty->errand->name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
}

static int remove_jvm_file(const struct duty *duty)
{
    return unlinkat(duty->given, duty->errand->name, 0);
}

static int connect_to_jvm(const struct duty *duty)
{
    int located = openat(duty->given, duty->errand->name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct stat status;

    if (located < 0)
        return -1;
    if (fstat(located, &status) || !S_ISSOCK(status.st_mode)) {
        errno = ENOTSOCK;
        return close_after(located, -1);
    }
    snprintf(address.sun_path, sizeof address.sun_path, OWN_DESCRIPTOR, located);
    int connection = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (connection >= 0 && connect(connection, (struct sockaddr *)&address, sizeof address))
        connection = close_after(connection, -1);
    return close_after(located, connection);
}

static int send_quit(const struct duty *duty)
{
    return (int)syscall(SYS_pidfd_send_signal, duty->given, SIGQUIT, NULL, 0);
}

static const struct {
    unsigned work;                            /* any of which allows it */
    bool (*accepts)(const struct duty *duty); /* may be NULL */
    int (*perform)(const struct duty *duty);
    bool makes_descriptor;
    bool enters_namespace;
} DUTIES[ERRAND_KIND_COUNT] = {
    [ERRAND_OPEN_INPUT] = {WORK_FOREIGN_INPUT, is_named_input, open_input, true, false},
    [ERRAND_SEAL_OUTPUT] = {WORK_FOREIGN_OUTPUT, is_the_output, seal_output, false, false},
    [ERRAND_REMOVE_OUTPUT] = {WORK_FOREIGN_OUTPUT, is_the_output, remove_output, false, false},
    [ERRAND_OPEN_SOCKET] = {WORK_PCAP | WORK_PROFILES, is_plain_socket, open_socket, true, true},
    [ERRAND_LIST_ADDRESSES] = {WORK_PCAP, NULL, list_addresses, false, true},
    [ERRAND_UNAME] = {WORK_PROCESSES, NULL, ask_uname, false, true},
    [ERRAND_OPEN_IN_PROC] = {WORK_TLS | WORK_PROFILES, is_stack_or_mapping, open_in_proc, true, false},
    [ERRAND_OPEN_EVENT] = {WORK_TLS | WORK_PROFILES, is_software_event, open_event, true, false},
    [ERRAND_OPEN_UPROBE] = {WORK_TLS, NULL, open_uprobe, true, false},
    [ERRAND_CREATE_JVM_FILE] = {WORK_PROFILES, is_jvm_file, create_jvm_file, true, false},
    [ERRAND_REMOVE_JVM_FILE] = {WORK_PROFILES, is_jvm_file, remove_jvm_file, false, false},
    [ERRAND_CONNECT_TO_JVM] = {WORK_PROFILES, is_jvm_socket, connect_to_jvm, true, false},
    [ERRAND_SEND_QUIT] = {WORK_PROFILES, NULL, send_quit, false, false},
};

static bool borrows_user(const struct errand *errand)
{
    return errand->user.user || errand->user.group;
}

bool duty_changes_thread(const struct errand *errand)
{
    return DUTIES[errand->kind].enters_namespace || borrows_user(errand);
}

bool duty_is_allowed(const struct helper_brief *brief, const struct errand *errand, int given)
{
    if (errand->kind >= ERRAND_KIND_COUNT || !(DUTIES[errand->kind].work & brief->work))
        return false;
    return !DUTIES[errand->kind].accepts || DUTIES[errand->kind].accepts(&(struct duty){errand, given, .brief = brief});
}

int duty_perform(const struct errand *errand, int given, struct errand_answer *answer)
{
    /* The raw calls change only this thread; libc's would change them all. Without the right, it acts as it is. */
    if (borrows_user(errand) && !syscall(SYS_setresgid, -1, errand->user.group, -1))
        syscall(SYS_setresuid, -1, errand->user.user, -1);
    int result = DUTIES[errand->kind].perform(&(struct duty){.errand = errand, .given = given, .answer = answer});

    answer->cause = result < 0 ? errno : 0;
    return DUTIES[errand->kind].makes_descriptor ? result : -1;
}
