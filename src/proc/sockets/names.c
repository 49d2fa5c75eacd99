#include "proc/sockets/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "proc/identity/process.h"
#include "proc/procfs/boundary.h"
#include "talkmap/time.h"

#include "base/macros.h"

#define REMEMBERED_PIDS 2048
#define NAME_LIFE_NS SECOND_NS /* an exec of another file shows at once; a new title or script within this */

struct name {
    struct named_process named;
    uint32_t pid;
    ino_t executable;
    uint64_t read_ns;
    uint64_t met_ns; /* when the pid was first read */
};

struct names {
    struct process_namer *namer;
    struct boundary boundary;
    struct name remembered[REMEMBERED_PIDS];
};

struct names *names_create(const struct scope *scope, struct error *error)
{
    struct names *names = calloc(1, sizeof *names);

    if (!names || !(names->namer = process_namer_create()))
        error_set(error, "out of memory");
    else if (boundary_init(&names->boundary, scope, error))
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
    boundary_destroy(&names->boundary);
    process_namer_destroy(names->namer);
    free(names);
}

struct named_process names_find(struct names *names, uint32_t pid, uint64_t now_ns)
{
    struct name *name = &names->remembered[pid % REMEMBERED_PIDS];
    struct stat executable = {0};
    char path[40];

    snprintf(path, sizeof path, "/proc/%u/exe", pid);
    bool gone = stat(path, &executable);
    uint64_t met_ns = name->pid == pid ? name->met_ns : now_ns;
    /* A launcher becomes its program soon or never, so a name is trusted for as long as its process was known. */
    uint64_t life_ns = MIN(time_between(met_ns, name->read_ns), NAME_LIFE_NS);
    if (name->pid == pid && name->named.process && (gone || name->executable == executable.st_ino) &&
        time_between(name->read_ns, now_ns) < (gone ? NAME_LIFE_NS : life_ns))
        return name->named;

    process_release(name->named.process);
    *name = (struct name){{process_read(names->namer, pid), 0}, pid, executable.st_ino, now_ns, met_ns};
    if (names->boundary.scope.pid_count && boundary_has_ancestor_of(&names->boundary, pid))
        name->named.proofs |= PROOF_PID;
    if (names->boundary.scope.cgroup_count && boundary_has_cgroup_of(&names->boundary, pid))
        name->named.proofs |= PROOF_CGROUP;
    return name->named;
}
