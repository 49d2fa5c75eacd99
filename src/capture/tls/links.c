#include "capture/tls/links.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/thread.h"
#include "ebpf/loader.h"
#include "privilege/errands.h"
#include "proc/procfs/procfs.h"

/* From Linux 6.6, and so newer than the oldest headers and libbpf that talkmap builds with. */
#define ATTACH_UPROBE_MULTI 48
#define UPROBE_MULTI_RETURN 1
#define SYSCALL_URETPROBE 335

#define MAX_DETACHERS 64

struct multiple_request {
    uint32_t program;
    uint32_t target;
    uint32_t attach_type;
    uint32_t link_flags;
    uint64_t path;
    uint64_t offsets;
    uint64_t counter_offsets;
    uint64_t cookies;
    uint32_t count;
    uint32_t flags;
};

static int link_multiple(int program, const char *path, const uint64_t *offsets, const uint64_t *cookies, size_t count,
                         bool is_return)
{
    struct multiple_request request = {
        .program = (uint32_t)program,
        .attach_type = ATTACH_UPROBE_MULTI,
        .path = (uintptr_t)path,
        .offsets = (uintptr_t)offsets,
        .cookies = (uintptr_t)cookies,
        .count = (uint32_t)count,
        .flags = is_return ? UPROBE_MULTI_RETURN : 0,
    };

    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof request);
}

static bool is_multiple(const struct bpf_program *program)
{
    return (int)bpf_program__expected_attach_type(program) == ATTACH_UPROBE_MULTI;
}

/* A kernel that has such links gets as far as finding that a folder is no file. */
void tls_attach_prepare(struct bpf_program *program)
{
    const struct bpf_insn nothing[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    const uint64_t offset = 0;
    LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
    int trial = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", nothing, ARRAY_LENGTH(nothing), &options);

    if (trial < 0)
        return;
    if (link_multiple(trial, "/", &offset, NULL, 1, false) < 0 && errno == EBADF)
        bpf_program__set_expected_attach_type(program, options.expected_attach_type);
    close(trial);
}

bool tls_links_check(const struct bpf_program *const programs[TLS_ROLE_COUNT], struct error *error)
{
    for (size_t role = 0; role < TLS_ROLE_COUNT; role++) {
        if (programs[role] && !is_multiple(programs[role]) && access("/sys/bus/event_source/devices/uprobe", F_OK))
            return error_set(error, "--tls needs a kernel with uprobes (CONFIG_UPROBE_EVENTS)");
    }
    return true;
}

static void exit_successfully(int number)
{
    (void)number;
    _exit(EXIT_SUCCESS);
}

/* A fixed kernel lets the call past the filter, and answers a stray one with SIGILL. */
static _Noreturn void try_return_call_under_filter(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYSCALL_URETPROBE, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EDOM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog filter = {.len = ARRAY_LENGTH(rules), .filter = rules};
    sigset_t none;

    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGILL, exit_successfully);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
        _exit(EXIT_FAILURE);
    _exit(syscall(SYSCALL_URETPROBE) < 0 && errno == EDOM ? EXIT_FAILURE : EXIT_SUCCESS);
}

/* From 6.11 a return probe on x86-64 makes a system call in the probed program, which a container's filter
 * refuses. 6.14 exempts it, and so do later releases of some kernels in between. */
bool tls_links_returns_are_safe(void)
{
    int status = 0;

    if (TLS_MACHINE != EM_X86_64 || loader_kernel_is_before(6, 11) || !loader_kernel_is_before(6, 14))
        return true;
    pid_t child = fork();
    if (!child)
        try_return_call_under_filter();
    return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) == child && WIFEXITED(status) &&
           WEXITSTATUS(status) == EXIT_SUCCESS;
}

static struct bpf_link *link_single(const struct bpf_program *program, int file, uint64_t offset, uint64_t cookie,
                                    bool is_return)
{
    LIBBPF_OPTS(bpf_perf_event_opts, options, .bpf_cookie = cookie);
    int event = errand_open_uprobe(file, offset, is_return);
    struct bpf_link *link = event < 0 ? NULL : bpf_program__attach_perf_event_opts(program, event, &options);

    if (!link && event >= 0)
        close(event);
    return link;
}

static bool attach_role(struct tls_links *links, int file, const struct tls_sites *sites, enum tls_role role,
                        uint64_t cookie, const struct bpf_program *program)
{
    uint64_t offsets[TLS_MAX_SITES];
    uint64_t cookies[TLS_MAX_SITES];
    size_t count = 0;

    for (size_t index = 0; index < sites->count; index++) {
        if (sites->sites[index].role == role) {
            offsets[count] = sites->sites[index].offset;
            cookies[count++] = cookie;
        }
    }
    if (count && is_multiple(program)) {
        int link = link_multiple(bpf_program__fd(program), procfs_descriptor_path(file).text, offsets, cookies, count,
                                 role == TLS_SSL_RETURN);
        if (link >= 0)
            links->links[links->count++] = (struct tls_link){.multiple = link};
        return link >= 0;
    }
    for (size_t index = 0; index < count; index++) {
        struct bpf_link *link = link_single(program, file, offsets[index], cookie, role == TLS_SSL_RETURN);
        if (!link)
            return false;
        links->links[links->count++] = (struct tls_link){.single = link};
    }
    return true;
}

bool tls_links_attach(struct tls_links *links, int descriptor, const struct tls_sites *sites, uint64_t cookie,
                      const struct bpf_program *const programs[TLS_ROLE_COUNT])
{
    links->count = 0;
    for (int role = 0; role < TLS_ROLE_COUNT; role++) {
        if (programs[role] && !attach_role(links, descriptor, sites, (enum tls_role)role, cookie, programs[role])) {
            int cause = errno;
            tls_links_detach(&links, 1);
            errno = cause;
            return false;
        }
    }
    return true;
}

struct detachment {
    struct tls_links *const *sets;
    size_t count;
    atomic_size_t next;
};

static void *detach_some(void *argument)
{
    struct detachment *work = argument;

    for (size_t at; (at = atomic_fetch_add(&work->next, 1)) < work->count * TLS_MAX_SITES;) {
        const struct tls_links *links = work->sets[at / TLS_MAX_SITES];
        const struct tls_link *link = &links->links[at % TLS_MAX_SITES];
        if (at % TLS_MAX_SITES >= links->count)
            continue;
        if (link->single)
            bpf_link__destroy(link->single);
        else
            close(link->multiple);
    }
    return NULL;
}

void tls_links_detach(struct tls_links *const *sets, size_t count)
{
    struct detachment work = {.sets = sets, .count = count};
    pthread_t threads[MAX_DETACHERS];
    struct error ignored;
    size_t started = 0;
    size_t total = 0;

    for (size_t index = 0; index < count; index++)
        total += sets[index]->count;
    while (started + 1 < MIN(total, MAX_DETACHERS) &&
           thread_start(&threads[started], "detaching", detach_some, &work, &ignored))
        started++;
    detach_some(&work);
    while (started)
        pthread_join(threads[--started], NULL);
    for (size_t index = 0; index < count; index++)
        sets[index]->count = 0;
}
