#include "recorder/go/go.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/thread.h"
#include "proc/identity/name.h"
#include "proc/procfs/namespaces.h"
#include "proc/procfs/procfs.h"
#include "proc/procfs/rooted_file.h"
#include "recorder/go/take.h"
#include "symbols/elf/go_table.h"

struct program {
    bool is_other; /* it was read, and is not Go */
    bool sets_block_rate;
};

/* One process. Each has a thread while it is asked, so that all cover the same time, and a slow one delays no other. */
struct member {
    struct recording *recording;
    struct take take;
    char name[NAME_SIZE];
    pthread_t thread;
    bool failed;
    struct error failure;
    struct profile *profile;
};

struct recording {
    struct profile_request request;
    bool (*step)(struct member *member, uint32_t netns);
    int stop;
    size_t count;
    struct member members[];
};

/* The linker drops what nothing calls, so the function table tells what a program can do. */
static bool read_functions(struct elf_file *file, uint32_t pid, struct program *program, struct error *why)
{
    struct go_table *table = go_table_read(file, why);
    struct elf_range range;

    if (!table)
        return error_set(why, "can't tell whether pid %u has net/http/pprof: %s", pid, why->text);
    bool has_pprof = go_table_find(table, "net/http/pprof.Index", &range);
    program->sets_block_rate = go_table_find(table, "runtime.SetBlockProfileRate", &range);
    go_table_destroy(table);
    return has_pprof || error_set(why,
                                  "pid %u is a Go program with no pprof endpoint; add `import _ \"net/http/pprof\"` "
                                  "and " ENDPOINT_LINE " to it",
                                  pid);
}

/* Whether it has net/http/pprof. */
static bool read_program(uint32_t pid, struct program *program, struct error *why)
{
    struct stat status;
    int descriptor = executable_open(pid, &status);

    *program = (struct program){0};
    if (descriptor < 0 && (errno == EACCES || errno == EPERM))
        return error_set(why, "no permission to read the program of pid %u; run as root, or grant CAP_SYS_PTRACE", pid);
    if (descriptor < 0)
        return error_set(why, "no such process: pid %u has exited, or runs no program", pid);
    struct elf_file *file = elf_file_open(descriptor, why);
    program->is_other = !file || !go_built(file);
    bool has_pprof = program->is_other ? error_set(why, "pid %u is not a Go program, so it has no net/http/pprof", pid)
                                       : read_functions(file, pid, program, why);
    elf_file_close(file);
    close(descriptor);
    return has_pprof;
}

static enum aptitude judge(const struct profile_request *request, uint32_t pid, enum profile_kind kind,
                           struct error *why)
{
    bool is_named = request->only == &GO_PROFILER || request->url;
    struct program program;
    struct error lack;

    if (request->kind_count != 1 || !take_has_kind(kind) || (kind == PROFILE_ON_CPU && !is_named))
        return APTITUDE_NONE;
    if (read_program(pid, &program, &lack))
        return APTITUDE_BEST;
    if (is_named || !program.is_other)
        *why = lack;
    return APTITUDE_NONE;
}

static bool has_exited(const struct member *member)
{
    return poll(&(struct pollfd){.fd = member->take.exited, .events = POLLIN}, 1, 0) > 0;
}

static void *run_step(void *argument)
{
    struct member *member = argument;
    struct netns_visit visit;
    uint32_t pid = member->take.pid;

    if (netns_enter(procfs_path(pid, "ns/net").text, &visit, &member->failure)) {
        member->failed = has_exited(member) || !member->recording->step(member, visit.inode);
        netns_leave(&visit, &(struct error){""}); /* the thread ends here anyway */
    } else {
        member->failed = true;
        error_set(&member->failure, "can't reach the sockets of pid %u: %s", pid, member->failure.text);
    }
    if (member->failed && has_exited(member))
        error_set(&member->failure, "pid %u exited before it gave its profile", pid);
    return NULL;
}

/* Runs it for each member that has not failed. False, with a cause, once all have. */
static bool step_all(struct recording *recording, bool (*step)(struct member *member, uint32_t netns),
                     struct error *error)
{
    bool started[GO_MAX_PROCESSES];
    bool any = false;

    recording->step = step;
    for (size_t index = 0; index < recording->count; index++) {
        struct member *member = &recording->members[index];
        started[index] = !member->failed && thread_start(&member->thread, "pprof", run_step, member, &member->failure);
    }
    for (size_t index = 0; index < recording->count; index++) {
        struct member *member = &recording->members[index];
        if (started[index])
            pthread_join(member->thread, NULL);
        member->failed |= !started[index];
        any |= !member->failed;
    }
    if (!any)
        *error = recording->members[0].failure;
    return any;
}

static bool begin(struct member *member, uint32_t netns)
{
    struct take *take = &member->take;

    return endpoint_open(&take->endpoint, take->pid, netns, member->recording->request.url, &member->failure) &&
           take_begin(take, &member->failure);
}

static bool finish(struct member *member, uint32_t netns)
{
    const struct recording *recording = member->recording;

    if (netns != member->take.endpoint.listeners.netns)
        return error_set(&member->failure, "pid %u moved to another network namespace", member->take.pid);
    member->profile = take_finish(&member->take, recording->request.duration_ns, recording->stop, &member->failure);
    return member->profile != NULL;
}

/* The pidfd comes first, so that all that follows is of one process for as long as that has not exited. */
static bool identify(struct member *member, struct process_namer *namer)
{
    struct take *take = &member->take;
    struct program program;

    take->exited = (int)syscall(SYS_pidfd_open, take->pid, 0);
    if (take->exited < 0)
        return error_set(&member->failure, "can't profile pid %u: %m", take->pid);
    if (!read_program(take->pid, &program, &member->failure))
        return false;
    take->sets_block_rate = program.sets_block_rate;
    struct process *process = namer ? process_read(namer, take->pid) : NULL;
    snprintf(member->name, sizeof member->name, "%s", process ? process->name : "");
    process_release(process);
    return true;
}

static void destroy(struct recording *recording)
{
    for (struct member *member = recording->members; member < recording->members + recording->count; member++) {
        if (member->take.exited >= 0)
            close(member->take.exited);
        endpoint_close(&member->take.endpoint);
        profile_destroy(member->take.before);
        profile_destroy(member->profile);
    }
    free(recording);
}

static void *open_recording(const struct profile_request *request, struct error *error)
{
    size_t count = MIN(request->pid_count, GO_MAX_PROCESSES);
    struct recording *recording = calloc(1, sizeof *recording + count * sizeof(struct member));

    if (!recording)
        return error_null(error, "out of memory");
    recording->request = *request;
    recording->count = count;
    struct process_namer *namer = process_namer_create();
    for (size_t index = 0; index < count; index++) {
        struct member *member = &recording->members[index];
        member->recording = recording;
        member->take = (struct take){.kind = request->kinds[0], .pid = request->pids[index], .process = member->name};
        member->failed = !identify(member, namer);
    }
    process_namer_destroy(namer);
    if (step_all(recording, begin, error))
        return recording;
    destroy(recording);
    return NULL;
}

static struct profile *sum(const struct recording *recording, struct error *error)
{
    struct profile *profile = profile_create(recording->request.kinds[0]);
    size_t missing = recording->request.pid_count - recording->count;
    struct error cause;
    char lead[96];

    if (!profile)
        return error_null(error, "out of memory");
    error_set(&cause, "at most %d Go processes are asked at once", GO_MAX_PROCESSES);
    for (const struct member *member = recording->members; member < recording->members + recording->count; member++) {
        missing += member->failed;
        if (member->failed)
            cause = member->failure;
        else
            profile_merge(profile, member->profile, 0);
    }
    snprintf(lead, sizeof lead, "%zu of %zu Go processes could not be profiled", missing, recording->request.pid_count);
    if (missing)
        profile_note_cause(profile, lead, &cause);
    return profile;
}

static bool run(void *opened, int stop, struct profile *profiles[PROFILER_MAX_EVENTS], struct error *error)
{
    struct recording *recording = opened;

    recording->stop = stop;
    profiles[0] = step_all(recording, finish, error) ? sum(recording, error) : NULL;
    destroy(recording);
    return profiles[0] != NULL;
}

const struct profiler GO_PROFILER = {
    .method = "net/http/pprof", .judge = judge, .is_snapshot = take_is_snapshot, .open = open_recording, .run = run};
