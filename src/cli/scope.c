#include "cli/scope.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/ascii.h"
#include "proc/procfs/cgroups.h"
#include "proc/procfs/stat.h"

static bool has_room(size_t count, struct error *error)
{
    return count < SCOPE_MAX_VALUES || error_set(error, "this flag can be given at most %d times", SCOPE_MAX_VALUES);
}

static bool add_path(const char **paths, size_t *count, const char *path, struct error *error)
{
    if (!has_room(*count, error))
        return false;
    paths[(*count)++] = path;
    return true;
}

static bool take_netns(void *target, const char *text, struct error *error)
{
    struct scope *scope = target;
    return add_path(scope->netns_paths, &scope->netns_count, text, error);
}

bool scope_take_cgroup(void *target, const char *text, struct error *error)
{
    struct scope *scope = target;
    return add_path(scope->cgroup_paths, &scope->cgroup_count, text, error);
}

static bool take_pid(void *target, const char *text, struct error *error)
{
    struct scope *scope = target;

    return has_room(scope->pid_count, error) &&
           flag_parse_number(text, INT32_MAX, &scope->pids[scope->pid_count++], error);
}

static bool take_port_number(const char **at, uint16_t *port)
{
    size_t digits = strspn(*at, ASCII_DIGITS);
    unsigned long long number = digits ? strtoull(*at, NULL, 10) : 0;

    *at += digits;
    *port = (uint16_t)number;
    return number && number <= UINT16_MAX;
}

static bool take_port_range(const char **at, struct port_range *range)
{
    if (!take_port_number(at, &range->first))
        return false;
    range->last = range->first;
    if (**at != '-')
        return true;
    ++*at;
    return take_port_number(at, &range->last);
}

static bool take_ports(void *target, const char *text, struct error *error)
{
    struct scope *scope = target;

    for (;; text += 1 + strspn(text + 1, " ")) {
        struct port_range range;
        if (!take_port_range(&text, &range) || (*text && *text != ','))
            return error_set(error, "not a whole number from 1 to 65535, or a list such as 80,443,8000-8099");
        if (range.first > range.last)
            return error_set(error, "the range runs backwards; did you mean %u-%u?", range.last, range.first);
        if (scope->port_count == SCOPE_MAX_PORT_RANGES)
            return error_set(error, "at most %d ports or ranges can be given", SCOPE_MAX_PORT_RANGES);
        scope->ports[scope->port_count++] = range;
        if (!*text)
            return true;
    }
}

const struct flag SCOPE_FLAGS[] = {
    {.name = "--netns",
     .value = "PATH",
     .take = take_netns,
     .help = "A network namespace: /run/netns/NAME or /proc/PID/ns/net"},
    {.name = "--cgroup", .value = "PATH", .take = scope_take_cgroup, .help = "A cgroup v2 folder, with those below it"},
    {.name = "--pid", .value = "PID", .take = take_pid, .help = "A process and its descendants, at either end"},
    {.name = "--port", .value = "PORTS", .take = take_ports, .help = "Ports at either end, such as 80,443,8000-8099"},
    {0},
};

/* Adds a suggestion to the error if `path` exists below `folder`. */
static bool suggest_below(const char *folder, const char *path, struct error *error)
{
    char whole[PATH_MAX];

    snprintf(whole, sizeof whole, "%s/%s", folder, path + strspn(path, "/"));
    return access(whole, F_OK) ? false : error_set(error, "%s; did you mean %s?", error->text, whole);
}

static bool verify_netns(const char *path, struct error *error)
{
    struct statfs system;

    /* The file system is checked first, since merely opening a device or a FIFO can have effects. */
    if (statfs(path, &system)) {
        bool denied = errno == EACCES || errno == EPERM;
        error_set(error, "--netns %s: %m%s", path,
                  denied ? " (another user's process needs root or CAP_SYS_PTRACE)" : "");
        return suggest_below("/run/netns", path, error);
    }
    if (system.f_type != NSFS_MAGIC)
        return error_set(error, "--netns %s: not a network namespace, such as /run/netns/NAME or /proc/PID/ns/net",
                         path);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_set(error, "--netns %s: %m", path);
    int type = ioctl(descriptor, NS_GET_NSTYPE);
    close(descriptor);
    return type == CLONE_NEWNET || error_set(error, "--netns %s: a namespace, but not a network namespace", path);
}

static bool verify_cgroup(const char *path, struct error *error)
{
    char mount[PATH_MAX];
    struct statfs system;
    struct stat status;

    if (statfs(path, &system) || stat(path, &status)) {
        error_set(error, "--cgroup %s: %m", path);
        return cgroups_find_mount(mount) && suggest_below(mount, path, error);
    }
    if (system.f_type == CGROUP2_SUPER_MAGIC && S_ISDIR(status.st_mode))
        return true;
    if (cgroups_find_mount(mount))
        return error_set(error, "--cgroup %s: not a cgroup v2 folder; those are under %s", path, mount);
    return error_set(error, "--cgroup %s: not a cgroup v2 folder, and cgroup v2 is not mounted", path);
}

static bool verify_pid(uint32_t pid, struct error *error)
{
    struct process_status status;

    if (kill((pid_t)pid, 0) && errno == ESRCH)
        return error_set(error, "--pid %u: no such process", pid);
    if (process_status_read(pid, &status) && status.pid != pid)
        return error_set(error, "--pid %u: a thread, not a process; did you mean %u?", pid, status.pid);
    return true;
}

bool scope_verify(const struct scope *scope, struct error *error)
{
    bool valid = true;

    for (size_t index = 0; valid && index < scope->netns_count; index++)
        valid = verify_netns(scope->netns_paths[index], error);
    for (size_t index = 0; valid && index < scope->cgroup_count; index++)
        valid = verify_cgroup(scope->cgroup_paths[index], error);
    for (size_t index = 0; valid && index < scope->pid_count; index++)
        valid = verify_pid(scope->pids[index], error);
    return valid;
}

static void describe_value(char *text, size_t size, const char *kind, size_t index, const char *value)
{
    size_t length = strlen(text);

    snprintf(text + length, size - length, "%s%s %s", length && !index ? ", " : "", index ? " or" : kind, value);
}

static void describe_range(char *text, size_t size, const char *kind, size_t index, uint32_t first, uint32_t last)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%u", first);

    if (last != first)
        snprintf(digits + length, sizeof digits - (size_t)length, "-%u", last);
    describe_value(text, size, kind, index, digits);
}

char *scope_describe(const struct scope *scope, char *text, size_t size)
{
    text[0] = '\0';
    for (size_t index = 0; index < scope->netns_count; index++)
        describe_value(text, size, "netns", index, scope->netns_paths[index]);
    for (size_t index = 0; index < scope->cgroup_count; index++)
        describe_value(text, size, "cgroup", index, scope->cgroup_paths[index]);
    for (size_t index = 0; index < scope->pid_count; index++)
        describe_range(text, size, "pid", index, scope->pids[index], scope->pids[index]);
    for (size_t index = 0; index < scope->port_count; index++)
        describe_range(text, size, "port", index, scope->ports[index].first, scope->ports[index].last);
    if (!text[0])
        snprintf(text, size, "the whole machine");
    return text;
}
