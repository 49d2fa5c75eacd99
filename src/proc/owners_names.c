#include "proc/owners_names.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "proc/owners_holders.h"
#include "proc/process.h"
#include "talkmap/time.h"

#include "base/macros.h"

#define REMEMBERED_PIDS 2048
#define NAME_LIFE_NS SECOND_NS /* an exec of another file shows at once; a new title or script within this */
#define MAX_ANCESTORS 256

struct name {
    struct named_process named;
    uint32_t pid;
    ino_t executable;
    uint64_t read_ns;
    uint64_t met_ns; /* when the pid was first read */
};

struct names {
    struct process_namer *namer;
    struct scope scope;
    char *cgroups[SCOPE_MAX_VALUES]; /* as /proc/PID/cgroup spells them */
    struct name remembered[REMEMBERED_PIDS];
};

/* What follows `folder` in `path`: empty or beginning with a slash. NULL if `path` is not in or below it. */
static const char *path_below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") ? strlen(folder) : 0;

    return !strncmp(path, folder, length) && (!path[length] || path[length] == '/') ? path + length : NULL;
}

/* A mount may show only a part of the hierarchy, so its root goes in front of the rest of the path. */
static char *cgroup_of_folder(const char *folder)
{
    char *path = realpath(folder, NULL);
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    char *line = NULL;
    char *cgroup = NULL;
    size_t size = 0;

    while (path && mounts && getline(&line, &size, mounts) > 0) {
        char *fields[5];
        char *rest = NULL;

        if (!strstr(line, " - cgroup2 "))
            continue;
        for (size_t index = 0; index < ARRAY_LENGTH(fields); index++)
            fields[index] = strtok_r(index ? NULL : line, " ", &rest);
        const char *below = fields[4] ? path_below(path, fields[4]) : NULL;
        if (!below)
            continue;
        free(cgroup);
        if (asprintf(&cgroup, "%s%s", strcmp(fields[3], "/") ? fields[3] : "", below) < 0)
            cgroup = NULL;
    }
    if (mounts)
        fclose(mounts);
    free(line);
    free(path);
    return cgroup;
}

struct names *names_create(const struct scope *scope, struct error *error)
{
    struct names *names = calloc(1, sizeof *names);

    if (!names || !(names->namer = process_namer_create())) {
        error_set(error, "out of memory");
        goto failed;
    }
    names->scope = *scope;
    for (size_t index = 0; index < scope->cgroup_count; index++) {
        names->cgroups[index] = cgroup_of_folder(scope->cgroup_paths[index]);
        if (!names->cgroups[index]) {
            error_set(error, "--cgroup %s: not on any cgroup v2 mount that /proc lists", scope->cgroup_paths[index]);
            goto failed;
        }
    }
    return names;
failed:
    names_destroy(names);
    return NULL;
}

void names_destroy(struct names *names)
{
    if (!names)
        return;
    for (size_t index = 0; index < REMEMBERED_PIDS; index++)
        process_release(names->remembered[index].named.process);
    for (size_t index = 0; index < SCOPE_MAX_VALUES; index++)
        free(names->cgroups[index]);
    process_namer_destroy(names->namer);
    free(names);
}

static bool is_in_cgroups(const struct names *names, uint32_t pid)
{
    char path[40];
    char *line = NULL;
    size_t size = 0;
    bool inside = false;

    snprintf(path, sizeof path, "/proc/%u/cgroup", pid);
    FILE *listing = fopen(path, "re");
    if (!listing)
        return false;
    while (getline(&line, &size, listing) > 0) {
        line[strcspn(line, "\n")] = '\0';
        for (size_t index = 0; !strncmp(line, "0::", 3) && index < names->scope.cgroup_count; index++)
            inside |= path_below(line + 3, names->cgroups[index]) != NULL;
    }
    free(line);
    fclose(listing);
    return inside;
}

static bool descends_from_pids(const struct scope *scope, uint32_t pid)
{
    for (int step = 0; pid && step < MAX_ANCESTORS; step++, pid = holders_parent(pid)) {
        for (size_t index = 0; index < scope->pid_count; index++) {
            if (scope->pids[index] == pid)
                return true;
        }
    }
    return false;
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
    if (names->scope.pid_count && descends_from_pids(&names->scope, pid))
        name->named.proofs |= PROOF_PID;
    if (names->scope.cgroup_count && is_in_cgroups(names, pid))
        name->named.proofs |= PROOF_CGROUP;
    return name->named;
}
