#include "recorder/go/go.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/descriptor.h"
#include "proc/procfs/namespaces.h"
#include "proc/procfs/procfs.h"
#include "proc/procfs/rooted_file.h"
#include "recorder/common/group.h"
#include "recorder/go/take.h"
#include "symbols/elf/go_table.h"

struct program {
    bool is_other; /* it was read, and is not Go */
    bool sets_block_rate;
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

static bool has_exited(const struct take *take)
{
    return descriptor_is_readable(take->exited);
}

static bool explain_exit(struct member *member)
{
    if (has_exited(member->work))
        error_set(&member->failure, "pid %u exited before it gave its profile", member->pid);
    return false;
}

/* The pidfd comes first, so that all that follows is of one process for as long as that has not exited. */
static bool begin(struct member *member)
{
    struct take *take = member->work;
    struct program program;

    *take = (struct take){.kind = member->group->request.kinds[0],
                          .pid = member->pid,
                          .process = member->name,
                          .exited = (int)syscall(SYS_pidfd_open, member->pid, 0)};
    if (take->exited < 0)
        return error_set(&member->failure, "can't profile pid %u: %m", take->pid);
    if (!read_program(take->pid, &program, &member->failure))
        return false;
    take->sets_block_rate = program.sets_block_rate;
    return (endpoint_open(&take->endpoint, take->pid, member->group->request.url, &member->failure) &&
            !has_exited(take) && take_begin(take, &member->failure)) ||
           explain_exit(member);
}

static bool finish(struct member *member)
{
    struct take *take = member->work;

    if (netns_of_process(take->pid) != take->endpoint.listeners.netns)
        error_set(&member->failure, "pid %u moved to another network namespace", take->pid);
    else if (!has_exited(take))
        member->profiles[0] =
            take_finish(take, member->group->request.duration_ns, member->group->stop, &member->failure);
    return member->profiles[0] || explain_exit(member);
}

static void clear(struct member *member)
{
    struct take *take = member->work;

    if (take->exited >= 0)
        close(take->exited);
    endpoint_close(&take->endpoint);
    profile_destroy(take->before);
}

static void *open_recording(const struct profile_request *request, struct error *error)
{
    static const struct group_steps steps = {"Go", GO_MAX_PROCESSES, sizeof(struct take), begin, finish, clear};

    return group_open(&steps, request, error);
}

const struct profiler GO_PROFILER = {.method = "net/http/pprof",
                                     .judge = judge,
                                     .is_snapshot = take_is_snapshot,
                                     .open = open_recording,
                                     .run = group_run};
