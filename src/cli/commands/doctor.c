#include <limits.h>
#include <stdarg.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/text.h"
#include "cli/backend.h"
#include "cli/scope.h"
#include "proc/procfs/cgroups.h"
#include "proc/procfs/namespaces.h"
#include "proc/procfs/procfs.h"
#include "recorder/recorder.h"

#define BTF_PATH "/sys/kernel/btf/vmlinux"

/* What came of checking one backend. */
struct finding {
    const char *name;
    bool works;
    struct counters counters;
    struct error error;
};

/* The names that sources note as unseen. */
static const struct {
    const char *name;
    const char *meaning;
} UNSEEN[] = {
    {"unix", "Unix sockets, which need eBPF and its Unix probes"},
    {"unix_payload", "the calls on Unix sockets, since their probes don't load on this kernel"},
    {"tls", "the calls inside TLS, since their probes don't load on this kernel"},
    {"other_cgroups", "sockets outside this cgroup namespace; start the container with --cgroupns=host"},
    {"other_pids", "pids and idle connections outside this pid namespace; start the container with --pid=host"},
    {"container_loopback", "loopback traffic inside other network namespaces; name them with --netns, or use eBPF"},
    {"container_processes", "the owners of sockets in other network namespaces; grant CAP_SYS_ADMIN"},
    {"processes", "which process owns some of the sockets; those ends show as addresses"},
};

__attribute__((format(printf, 2, 3))) static void print_row(const char *label, const char *format, ...)
{
    char text[2048];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    printf("  %-18s", label);
    text_write_printable(stdout, slice_of(text));
    putchar('\n');
}

static void print_lockdown(void)
{
    FILE *stream = fopen("/sys/kernel/security/lockdown", "re");
    char modes[128];
    const char *mode = stream && fgets(modes, sizeof modes, stream) ? strchr(modes, '[') : NULL;

    if (stream)
        fclose(stream);
    if (!mode)
        print_row("lockdown", "none reported");
    else if (!strncmp(mode, "[confidentiality]", strlen("[confidentiality]")))
        print_row("lockdown", "confidentiality, which forbids eBPF to read kernel memory; integrity would allow it");
    else
        print_row("lockdown", "%.*s", (int)strcspn(mode + 1, "]"), mode + 1);
}

static void print_namespace(const char *label, const char *link, uint64_t first_inode, const char *consequence)
{
    uint64_t inode = procfs_inode(PROCFS_SELF, link);

    if (inode && inode != first_inode)
        print_row(label, "not the machine's: %s", consequence);
    else
        print_row(label, "the machine's");
}

static void print_machine(void)
{
    struct utsname system;
    char mount[PATH_MAX];

    puts("This machine");
    if (!uname(&system))
        print_row("kernel", "%s %s", system.release, system.machine);
    print_row("BTF", "%s",
              access(BTF_PATH, F_OK) ? "missing: eBPF needs /sys mounted and a kernel with CONFIG_DEBUG_INFO_BTF=y"
                                     : BTF_PATH);
    print_row("cgroup v2", "%s", cgroups_find_mount(mount) ? mount : "not mounted: mount -t cgroup2 none FOLDER");
    print_lockdown();
    print_namespace("pid namespace", "ns/pid", FIRST_PID_NAMESPACE,
                    "processes outside it have no pid here; start the container with --pid=host");
    print_namespace("cgroup namespace", "ns/cgroup", FIRST_CGROUP_NAMESPACE,
                    "eBPF sees only the cgroups below its root; start the container with --cgroupns=host");
    print_namespace("user namespace", "ns/user", FIRST_USER_NAMESPACE, "root here can't load eBPF; run outside it");
}

static void print_unseen(const char *name)
{
    for (size_t index = 0; index < ARRAY_LENGTH(UNSEEN); index++) {
        if (!strcmp(UNSEEN[index].name, name)) {
            print_row("can't see", "%s: %s", name, UNSEEN[index].meaning);
            return;
        }
    }
    print_row("can't see", "%s", name);
}

static void print_blind_spots(const struct backend_settings *settings, enum backend backend,
                              const struct counters *counters)
{
    char missing[CAPABILITIES_TEXT_SIZE];

    for (size_t index = 0; index < counters->unseen_count; index++)
        print_unseen(counters->unseen[index]);
    if (backend == BACKEND_PCAP) {
        if (backend_lacks_capabilities(NEED_OWNERS, missing))
            print_row("can't name", "other users' processes; run as root, or grant %s", missing);
        print_row("may not name", "a process that lives for only milliseconds; eBPF does");
    } else if (!settings->source.unix_payload) {
        print_row("can't read", "the calls on Unix sockets, only their bytes; add --unix-payload");
    }
    if (settings->source.scope.cgroup_count && backend == BACKEND_EBPF)
        print_row("can't see", "sockets made outside the cgroup, as by socket activation; scope by --port for those");
    if (backend == BACKEND_PCAP)
        print_row("can't read", "the calls inside TLS, only their encrypted bytes; eBPF does, with --tls");
    else if (!settings->source.tls)
        print_row("can't read", "the calls inside TLS, only their encrypted bytes; add --tls");
    else
        print_row("can't read", "the calls inside TLS where neither end is a process in scope with OpenSSL or Go");
}

static void examine(const struct backend_settings *settings, enum backend backend, struct finding *finding)
{
    char missing[CAPABILITIES_TEXT_SIZE];

    finding->works = backend_check(settings, backend, &finding->counters, &finding->error);
    printf("\n%s: %s\n", finding->name, finding->works ? "works" : "does not work");
    if (finding->works) {
        print_blind_spots(settings, backend, &finding->counters);
        return;
    }
    print_row("cause", "%s", finding->error.text);
    if (backend_lacks_capabilities(backend_needs(settings, backend), missing))
        print_row("capabilities", "run as root, or grant %s", missing);
}

static void examine_profiling(void)
{
    struct recorder_reach reach;
    struct error error;

    if (!recorder_check(&reach, &error)) {
        puts("\nProfiling: does not work");
        print_row("cause", "%s", error.text);
        return;
    }
    puts("\nProfiling: works");
    if (reach.only_on_cpu)
        print_row("can't profile", "time off the CPU, wall time or memory, which need Linux 6.0");
    if (!reach.kernel)
        print_row("can't profile", "time in the kernel, or off the CPU; run as root, or grant CAP_PERFMON");
    else if (!reach.sleepers)
        print_row("can't read", "the kernel stack of a thread that never wakes; run as root, or grant CAP_SYS_ADMIN");
    if (!reach.other_users)
        print_row("can't profile",
                  "other users' processes; run as root, or grant CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
}

static enum exit_status run_doctor(void *argument, const struct operands *operands, struct error *error)
{
    const struct backend_settings *settings = argument;
    enum backend wanted = backend_wanted(settings);
    enum exit_status status = backend_verify(settings, error);
    struct finding ebpf = {.name = "eBPF"};
    struct finding pcap = {.name = "pcap"};
    char scope[1024];

    (void)operands;
    if (status != STATUS_DONE)
        return status;
    print_machine();
    print_row("scope", "%s", scope_describe(&settings->source.scope, scope, sizeof scope));
    if (wanted != BACKEND_PCAP)
        examine(settings, BACKEND_EBPF, &ebpf);
    if (wanted != BACKEND_EBPF)
        examine(settings, BACKEND_PCAP, &pcap);
    examine_profiling();
    printf("\nCapture that will be used: %s\n", ebpf.works ? "ebpf" : pcap.works ? "pcap" : "none");
    if (ebpf.works || pcap.works)
        return STATUS_DONE;
    error_set(error, "no live capture would work here; a capture file can still be read with -r");
    return STATUS_FAILED;
}

static const struct flag_group DOCTOR_GROUPS[] = {
    {"Capture", BACKEND_FLAGS, 0},
    {SCOPE_TITLE, SCOPE_FLAGS, offsetof(struct backend_settings, source.scope)},
    {0},
};

static const struct example DOCTOR_EXAMPLES[] = {
    {"sudo talkmap doctor", "Which capture works here, and what it can't see"},
    {"sudo talkmap doctor --capture pcap --netns /run/netns/shop", "The same for one backend and scope"},
    {0},
};

const struct command DOCTOR_COMMAND = {
    .name = "doctor",
    .summary = "Say which capture will be used and what it can't see",
    .description = "Says which capture a live command with the same flags would use, what it can't see, and how to\n"
                   "mend that. It attaches nothing and reads no traffic. The exit status is 1 if no live capture\n"
                   "would work.\n",
    .groups = DOCTOR_GROUPS,
    .examples = DOCTOR_EXAMPLES,
    .settings_size = sizeof(struct backend_settings),
    .run = run_doctor,
};
