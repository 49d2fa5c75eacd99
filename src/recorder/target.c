#include "recorder/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "recorder/perf/events.h"
#include "recorder/recorder.h"

#define PATH_SIZE 64
#define LINE_SIZE 512
#define PF_KTHREAD 0x200000

/* Fields of a `stat` file, counted from the state. */
enum {
    STAT_FLAGS = 6,
    STAT_USER_TIME = 11,
    STAT_SYSTEM_TIME = 12,
    STAT_THREADS = 17
};

/* Empty if it can't be read. */
static char *read_text(const char *path, char *text, size_t size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t length = descriptor < 0 ? 0 : read(descriptor, text, size - 1);

    if (descriptor >= 0)
        close(descriptor);
    text[MAX(length, 0)] = '\0';
    return text;
}

static char *read_thread_file(uint32_t pid, uint32_t tid, const char *file, char *text, size_t size)
{
    char path[PATH_SIZE];

    snprintf(path, sizeof path, "/proc/%u/task/%u/%s", pid, tid, file);
    return read_text(path, text, size);
}

/* From the state on, which follows a name that may hold anything. */
static const char *read_stat(uint32_t pid, uint32_t tid, char text[LINE_SIZE])
{
    const char *name_end = strrchr(read_thread_file(pid, tid, "stat", text, LINE_SIZE), ')');

    return name_end && name_end[1] ? name_end + 2 : "";
}

static uint64_t stat_number(const char *fields, int index)
{
    for (; index && fields; index--)
        fields = strchr(fields + (*fields == ' '), ' ');
    return fields ? strtoull(fields, NULL, 10) : 0;
}

static uint64_t status_number(const char *status, const char *label, int base)
{
    const char *line = strstr(status, label);

    return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

static bool holds_capability(int number)
{
    char status[4 * KIB];

    return status_number(read_text("/proc/thread-self/status", status, sizeof status), "\nCapEff:", 16) >> number & 1;
}

static bool proc_is_ours(void)
{
    char target[PATH_SIZE] = "";

    return readlink("/proc/self", target, sizeof target - 1) > 0 && strtol(target, NULL, 10) == getpid();
}

static bool check_process(uint32_t pid, struct error *error)
{
    char text[4 * KIB];

    if (!proc_is_ours())
        return error_set(error, "/proc is missing or belongs to another pid namespace; mount this one's");
    uint64_t group = status_number(read_thread_file(pid, pid, "status", text, sizeof text), "\nTgid:", 10);
    if (!group)
        return error_set(error, "no such process: pid %u", pid);
    if (group != pid)
        return error_set(error, "%u is a thread of process %u; profile that pid", pid, (uint32_t)group);
    const char *fields = read_stat(pid, pid, text);
    if (stat_number(fields, STAT_FLAGS) & PF_KTHREAD)
        return error_set(error, "pid %u is a kernel thread, which has no program to profile", pid);
    /* The first thread may end before the others. */
    if (*fields == 'Z' && stat_number(fields, STAT_THREADS) <= 1)
        return error_set(error, "pid %u is a zombie: it has exited, and its parent has not yet waited for it", pid);
    return true;
}

int target_open(uint32_t pid, struct error *error)
{
    if (!check_process(pid, error))
        return -1;
    int descriptor = (int)syscall(SYS_pidfd_open, pid, 0);
    if (descriptor < 0)
        target_explain(pid, errno, error);
    return descriptor;
}

bool target_check_readable(uint32_t pid, struct error *error)
{
    char path[PATH_SIZE];

    snprintf(path, sizeof path, "/proc/%u/maps", pid);
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor >= 0)
        close(descriptor);
    else if (errno == EACCES || errno == EPERM) {
        target_explain(pid, errno, error);
        return false;
    }
    return true;
}

void target_explain(uint32_t pid, int cause, struct error *error)
{
    errno = cause;
    if (cause == ESRCH)
        error_set(error, "no such process: pid %u has just exited", pid);
    else if (cause == EACCES || cause == EPERM)
        error_set(error,
                  "no permission to profile pid %u, which is another user's or protected; run as root, or "
                  "grant CAP_PERFMON and CAP_SYS_PTRACE",
                  pid);
    else if (cause == EMFILE)
        error_set(error, "no descriptors are left to profile pid %u; raise `ulimit -n`", pid);
    else
        error_set(error, "can't profile pid %u: %m", pid);
}

static bool explain_refusal(int cause, enum profile_kind kind, struct error *error)
{
    char text[32];
    long paranoia = strtol(read_text("/proc/sys/kernel/perf_event_paranoid", text, sizeof text), NULL, 10);
    int enough = kind == PROFILE_ON_CPU ? 2 : 1;
    /* Debian's kernels add a level 3, at which CAP_PERFMON is not enough. */
    bool privileged = holds_capability(CAP_SYS_ADMIN) || (paranoia <= 2 && holds_capability(CAP_PERFMON));

    errno = cause;
    if (cause == ENOSYS || cause == EINVAL || cause == E2BIG)
        return error_set(error, "profiles need Linux 6.0 or later, built with CONFIG_PERF_EVENTS: %m");
    if (cause != EACCES && cause != EPERM)
        return error_set(error, "can't open a perf event: %m");
    if (cause == EACCES && paranoia > enough && !privileged)
        return error_set(error,
                         "no permission to profile: kernel.perf_event_paranoid is %ld; run as root, grant %s, or "
                         "set it to %d",
                         paranoia, paranoia > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON", enough);
    return error_set(error, "no permission to profile: a seccomp filter, a user namespace, lockdown or a security "
                            "module refuses perf_event_open; run as root on the host, or under systemd add the "
                            "drop-in profile.conf");
}

bool target_check_access(enum profile_kind kind, bool *user_only, struct error *error)
{
    int cause = perf_events_try(false);

    /* A context switch happens in the kernel, so a user-only event never samples one. */
    *user_only = cause && kind == PROFILE_ON_CPU && !perf_events_try(true);
    return !cause || *user_only || explain_refusal(cause, kind, error);
}

bool recorder_check(struct recorder_reach *reach, struct error *error)
{
    char symbols[LINE_SIZE];
    bool user_only;

    if (!target_check_access(PROFILE_ON_CPU, &user_only, error))
        return false;
    *reach = (struct recorder_reach){
        .kernel = !user_only,
        .other_users = holds_capability(CAP_SYS_PTRACE) &&
                       (holds_capability(CAP_DAC_READ_SEARCH) || holds_capability(CAP_DAC_OVERRIDE)),
        .sleepers = *read_text("/proc/thread-self/stack", symbols, sizeof symbols) != '\0',
    };
    return true;
}

void target_list_threads(uint32_t pid, thread_taker *take, void *context)
{
    char path[PATH_SIZE];

    snprintf(path, sizeof path, "/proc/%u/task", pid);
    DIR *folder = opendir(path);
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint32_t tid = (uint32_t)strtoul(entry->d_name, NULL, 10);

        if (tid)
            take(context, tid);
    }
    closedir(folder);
}

uint64_t target_thread_cpu_time(uint32_t pid, uint32_t tid)
{
    char text[LINE_SIZE];
    const char *fields = read_stat(pid, tid, text);

    return stat_number(fields, STAT_USER_TIME) + stat_number(fields, STAT_SYSTEM_TIME);
}

/* Lines like `[<0>] do_wait+0x5d/0x130` become `do_wait`. Without CAP_SYS_ADMIN only the leaf is told. */
static struct slice read_kernel_names(uint32_t pid, uint32_t tid, char *text, size_t size)
{
    size_t length = 0;

    if (!*read_thread_file(pid, tid, "stack", text, size)) {
        length = strlen(read_thread_file(pid, tid, "wchan", text, size));
        text[length] = '\n';
        return (struct slice){text, length > 1 ? length + 1 : 0};
    }
    for (const char *name = text; (name = strstr(name, "] "));) {
        size_t name_length = strcspn(name += 2, "+\n");
        const char *line_end = strchr(name, '\n');

        if (!line_end)
            break;
        memmove(text + length, name, name_length);
        length += name_length;
        text[length++] = '\n';
        name = line_end;
    }
    return (struct slice){text, length};
}

/* The line ends with sp and pc. */
static bool parse_call(const char *line, struct stack_sample *sample)
{
    const char *pc = strrchr(line, ' ');
    const char *sp = pc ? memrchr(line, ' ', (size_t)(pc - line)) : NULL;

    if (!sp)
        return false;
    sample->pc = strtoull(pc, NULL, 16);
    sample->registers[REGISTER_SP] = strtoull(sp, NULL, 16);
    sample->known = UINT32_C(1) << REGISTER_SP;
    return sample->pc != 0;
}

static struct slice read_memory(uint32_t tid, uint64_t address, void *bytes, size_t size)
{
    struct iovec local = {bytes, size};
    struct iovec remote = {(void *)(uintptr_t)address, size}; // NOLINT(performance-no-int-to-ptr)
    ssize_t length = process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0);

    return (struct slice){bytes, (size_t)MAX(length, 0)};
}

bool target_read_blocked(uint32_t pid, uint32_t tid, struct block_probes *probes, struct blocked_thread *thread)
{
    struct raw_stack *stack = &thread->stack;
    char call[LINE_SIZE];
    char text[LINE_SIZE];
    char state = *read_stat(pid, tid, text);

    if (!state || strchr("RZX", state) || *read_thread_file(pid, tid, "syscall", call, sizeof call) == 'r')
        return false;
    *stack = (struct raw_stack){.user_hidden = !*call};
    stack->kernel_names = read_kernel_names(pid, tid, thread->kernel_names, sizeof thread->kernel_names);
    stack->has_user = parse_call(call, &stack->user);
    if (stack->has_user) {
        block_probes_complete(probes, tid, &stack->user);
        stack->user.stack = read_memory(tid, stack->user.registers[REGISTER_SP], thread->bytes, sizeof thread->bytes);
    }
    return !strcmp(call, read_thread_file(pid, tid, "syscall", text, sizeof text));
}
