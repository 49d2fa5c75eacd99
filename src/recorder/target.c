#include "recorder/target.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "privilege/capabilities.h"
#include "proc/procfs/procfs.h"
#include "proc/procfs/stat.h"
#include "proc/procfs/thread.h"
#include "recorder/common/foreign_memory.h"
#include "recorder/perf/events.h"
#include "recorder/recorder.h"

static bool check_process(uint32_t pid, struct error *error)
{
    struct process_status status;
    struct process_stat stat;

    if (!procfs_is_ours())
        return error_set(error, "/proc is missing or belongs to another pid namespace; mount this one's");
    if (!process_status_read(pid, &status) || !process_stat_read(pid, &stat))
        return error_set(error, "no such process: pid %u", pid);
    if (status.pid != pid)
        return error_set(error, "%u is a thread of process %u; profile that pid", pid, status.pid);
    if (stat.kernel)
        return error_set(error, "pid %u is a kernel thread, which has no program to profile", pid);
    if (stat.ended)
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
    int descriptor = procfs_open(pid, "maps", O_RDONLY);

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
    long paranoia;
    int enough = kind == PROFILE_ON_CPU ? 2 : 1;

    sysctl_read("kernel/perf_event_paranoid", &paranoia);
    /* Debian's kernels add a level 3, at which CAP_PERFMON is not enough. */
    bool privileged = capability_held(CAP_SYS_ADMIN) || (paranoia <= 2 && capability_held(CAP_PERFMON));
    errno = cause;
    if (cause == ENOSYS || cause == EINVAL || cause == E2BIG)
        return error_set(error, "profiles need a kernel with CONFIG_PERF_EVENTS: %m");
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
    if (kind != PROFILE_ON_CPU && perf_events_are_old())
        return error_set(error, "this kernel is too old for any but on-CPU profiles: the others need Linux 6.0");
    return !cause || *user_only || explain_refusal(cause, kind, error);
}

bool recorder_check(struct recorder_reach *reach, struct error *error)
{
    char stack[64];
    bool user_only;

    if (!target_check_access(PROFILE_ON_CPU, &user_only, error))
        return false;
    *reach = (struct recorder_reach){
        .kernel = !user_only,
        .only_on_cpu = perf_events_are_old(),
        .other_users = capability_reads_other_users(),
        .sleepers = procfs_read(PROCFS_SELF, "stack", stack, sizeof stack).length > 0,
    };
    return true;
}

bool target_read_blocked(uint32_t pid, uint32_t tid, struct blocks_bpf *probes, struct blocked_thread *thread)
{
    struct raw_stack *stack = &thread->stack;
    struct process_stat stat;
    struct thread_call call;
    struct thread_call afterwards;

    if (!process_stat_read_thread(pid, tid, &stat) || strchr("RZX", stat.state))
        return false;
    thread_read_call(pid, tid, &call);
    if (call.running)
        return false;
    *stack = (struct raw_stack){.tid = tid, .user_hidden = !*call.line, .has_user = call.pc != 0};
    stack->kernel_names = thread_read_kernel_stack(pid, tid, thread->kernel_names, sizeof thread->kernel_names);
    if (stack->has_user) {
        stack->user.pc = call.pc;
        stack->user.registers[REGISTER_SP] = call.sp;
        stack->user.known = UINT32_C(1) << REGISTER_SP;
        block_probes_complete(probes, tid, &stack->user);
        stack->user.stack = foreign_memory_read(tid, call.sp, thread->bytes, sizeof thread->bytes);
    }
    thread_read_call(pid, tid, &afterwards);
    return !strcmp(call.line, afterwards.line);
}
