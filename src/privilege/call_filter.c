#include "privilege/call_filter.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "base/macros.h"
#include "privilege/work.h"

#define ANY_WORK 0
#define USES_SOCKETS (WORK_PROCESSES | WORK_PROFILES | WORK_NETWORK)
#define NEW_NAMESPACES                                                                                                 \
    (CLONE_NEWCGROUP | CLONE_NEWIPC | CLONE_NEWNET | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWUSER | CLONE_NEWUTS)

/* By their names on any architecture. */
static const struct {
    unsigned work;
    const char *names;
} CALLS[] = {
    {ANY_WORK, "brk madvise mmap mprotect mremap munmap"},
    {ANY_WORK, "exit exit_group futex rseq set_robust_list sched_getaffinity sched_yield wait4 prctl"},
    {ANY_WORK, "kill tgkill restart_syscall rt_sigaction rt_sigpending rt_sigprocmask rt_sigreturn rt_sigtimedwait"},
    {ANY_WORK, "sigaltstack signalfd4 capget capset prlimit64 getrusage sysinfo uname getrandom getcpu"},
    {ANY_WORK, "getpid getppid gettid getpgid getpgrp getuid geteuid getgid getegid"},
    {ANY_WORK, "clock_getres clock_gettime clock_nanosleep gettimeofday nanosleep time"},
    {ANY_WORK, "timer_create timer_delete timer_settime"},
    {ANY_WORK, "poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait eventfd2"},
    {ANY_WORK, "open openat close close_range dup dup2 dup3 fcntl pipe pipe2 tee lseek getcwd getdents64"},
    {ANY_WORK, "read readv pread64 write writev pwrite64 fadvise64"},
    {ANY_WORK, "access faccessat faccessat2 readlink readlinkat stat lstat fstat newfstatat statx statfs fstatfs"},
    {ANY_WORK, "fchmod ftruncate memfd_create unlink unlinkat"},
    {ANY_WORK, "socketpair sendmsg recvmsg recvfrom"}, /* for the helper */
    {USES_SOCKETS, "bind connect getpeername getsockname getsockopt setsockopt sendmmsg sendto shutdown"},
    {WORK_NETWORK, "accept accept4 listen"},
    {WORK_NETWORK, "fchown flock fdatasync fsync link linkat mkdir mkdirat rmdir rename renameat renameat2"},
    {WORK_EBPF | WORK_PROFILES, "bpf"},
    {WORK_TLS | WORK_PROFILES, "perf_event_open"},
    {WORK_TLS, "inotify_add_watch inotify_rm_watch"},
    {WORK_PROFILES, "process_vm_readv pidfd_open pidfd_send_signal setsid sendfile copy_file_range"},
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    {ANY_WORK, "ptrace getdents mkdir mkdirat"},
#endif
};

/* None of them types into a terminal. */
static const unsigned long IOCTLS[] = {
    FIONREAD,
    FIONBIO,
    TCFLSH,
    TCGETS,
    TCSBRK,
    TCSETS,
    TCSETSF,
    TCSETSW,
    TCXONC,
    TIOCGPGRP,
    TIOCGWINSZ,
    SIOCGIFFLAGS,
    SIOCGIFINDEX,
    SIOCGIFNAME,
    SIOCGIFHWADDR,
    PERF_EVENT_IOC_DISABLE,
    PERF_EVENT_IOC_ENABLE,
    PERF_EVENT_IOC_SET_BPF,
    PERF_EVENT_IOC_SET_OUTPUT,
};

static const int FAMILIES[] = {AF_UNIX, AF_INET, AF_INET6, AF_NETLINK};

/* These return 0 or a negative errno, as libseccomp does. */
static int allow_names(scmp_filter_ctx filter, const char *names)
{
    char name[32];
    int failure = 0;

    for (int length; !failure && sscanf(names, "%31s%n", name, &length) == 1; names += length) {
        int number = seccomp_syscall_resolve_name(name);
        failure = number < 0 ? 0 : seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 0);
    }
    return failure;
}

static int allow_work(scmp_filter_ctx filter, unsigned work)
{
    int failure =
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1, SCMP_A0(SCMP_CMP_MASKED_EQ, NEW_NAMESPACES, 0));

    for (size_t index = 0; !failure && index < ARRAY_LENGTH(CALLS); index++) {
        if (CALLS[index].work == ANY_WORK || (CALLS[index].work & work))
            failure = allow_names(filter, CALLS[index].names);
    }
    for (size_t index = 0; !failure && index < ARRAY_LENGTH(IOCTLS); index++)
        failure = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(ioctl), 1, SCMP_A1(SCMP_CMP_EQ, IOCTLS[index], 0));
    for (size_t index = 0; !failure && (work & USES_SOCKETS) && index < ARRAY_LENGTH(FAMILIES); index++)
        failure = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(socket), 1,
                                   SCMP_A0(SCMP_CMP_EQ, (scmp_datum_t)FAMILIES[index], 0));
    return failure;
}

bool call_filter_install(unsigned work, struct error *error)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(ENOSYS));

    if (!filter)
        return error_set(error, "out of memory");
    seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_ERRNO(ENOSYS));
    /* Before Linux 5.16 a filter would otherwise turn off speculative stores, which slows parsing. */
    seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
    int failure = seccomp_attr_set(filter, SCMP_FLTATR_CTL_TSYNC, 1);
    failure = failure ? failure : allow_work(filter, work);
    failure = failure ? failure : seccomp_load(filter);
    seccomp_release(filter);
    return !failure || error_set(error, "%s", strerror(-failure));
}
