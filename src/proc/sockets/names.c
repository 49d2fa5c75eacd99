#include "proc/sockets/names.h"

#include <stdlib.h>

#include "base/macros.h"
#include "proc/identity/process.h"
#include "proc/identity/scope_filter.h"
#include "proc/procfs/procfs.h"
#include "talkmap/time.h"

#define REMEMBERED_PIDS 2048
#define NAME_LIFE_NS SECOND_NS /* an exec of another file shows at once; a new title or script within this */

struct name {
    struct named_process named;
    uint32_t pid;
    uint64_t executable;
    uint64_t read_ns;
    uint64_t met_ns; /* when the pid was first read */
};

struct names {
    struct process_namer *namer;
    struct scope_filter filter;
    struct name remembered[REMEMBERED_PIDS];
};

struct names *names_create(const struct scope *scope, struct error *error)
{
    struct names *names = calloc(1, sizeof *names);

    if (!names || !(names->namer = process_namer_create()))
        error_set(error, "out of memory");
    else if (scope_filter_init(&names->filter, scope, error))
        return names;
    names_destroy(names);
    return NULL;
}

void names_destroy(struct names *names)
{
    if (!names)
        return;
    for (size_t index = 0; index < REMEMBERED_PIDS; index++)
        process_release(names->remembered[index].named.process);
    scope_filter_destroy(&names->filter);
    process_namer_destroy(names->namer);
    free(names);
}

struct named_process names_find(struct names *names, uint32_t pid, uint64_t now_ns)
{
    struct name *name = &names->remembered[pid % REMEMBERED_PIDS];
    uint64_t executable = procfs_inode(pid, "exe");
    bool gone = !executable;
    uint64_t met_ns = name->pid == pid ? name->met_ns : now_ns;
    /* A launcher execs soon after it starts, if at all, so a name is cached no longer than its process has been
     * known. */
    uint64_t life_ns = MIN(time_between(met_ns, name->read_ns), NAME_LIFE_NS);
    if (name->pid == pid && name->named.process && (gone || name->executable == executable) &&
        time_between(name->read_ns, now_ns) < (gone ? NAME_LIFE_NS : life_ns))
        return name->named;

    process_release(name->named.process);
    *name = (struct name){{process_read(names->namer, pid), 0}, pid, executable, now_ns, met_ns};
    if (names->filter.scope.pid_count && scope_filter_has_ancestor_of(&names->filter, pid))
        name->named.proofs |= PROOF_PID;
    if (names->filter.scope.cgroup_count && scope_filter_has_cgroup_of(&names->filter, pid))
        name->named.proofs |= PROOF_CGROUP;
    return name->named;
}
