#include "proc/procfs/cgroups.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "proc/procfs/procfs.h"

struct mount_listing {
    void (*take)(void *taker, const char *folder, const char *cgroup);
    void *taker;
};

struct folder_search {
    char folder[PATH_MAX];
    char *cgroup;
};

struct process_search {
    char *const *cgroups;
    size_t count;
    bool inside;
};

/* The kernel writes a space, a tab, a newline or a backslash in a mount's path as `\` and three octal digits. */
static char *unescape(char *path)
{
    for (char *at = path; (at = strchr(at, '\\')) && strnlen(at, 4) == 4; at++) {
        *at = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
        memmove(at + 1, at + 4, strlen(at + 4) + 1);
    }
    return path;
}

/* ID PARENT DEVICE ROOT FOLDER OPTIONS... - TYPE SOURCE OPTIONS */
static bool take_mount_line(void *taker, char *line)
{
    const struct mount_listing *listing = taker;
    char *fields[5];

    if (strstr(line, " - cgroup2 ") && procfs_split(line, fields, ARRAY_LENGTH(fields)))
        listing->take(listing->taker, unescape(fields[4]), unescape(fields[3]));
    return true;
}

void cgroups_list_mounts(void (*take)(void *taker, const char *folder, const char *cgroup), void *taker)
{
    procfs_read_lines(PROCFS_SELF, "mountinfo", take_mount_line, &(struct mount_listing){take, taker});
}

static void keep_first_folder(void *first, const char *folder, const char *cgroup)
{
    (void)cgroup;
    if (!*(char *)first)
        snprintf(first, PATH_MAX, "%s", folder);
}

bool cgroups_find_mount(char folder[PATH_MAX])
{
    *folder = '\0';
    cgroups_list_mounts(keep_first_folder, folder);
    return *folder;
}

/* What follows `folder` in `path`: empty or beginning with a slash. NULL if `path` is not in or below it. */
static const char *path_below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") ? strlen(folder) : 0;

    return !strncmp(path, folder, length) && (!path[length] || path[length] == '/') ? path + length : NULL;
}

/* A later mount hides an earlier one, so the last that holds the folder counts. */
static void try_mount(void *taker, const char *folder, const char *cgroup)
{
    struct folder_search *search = taker;
    const char *below = path_below(search->folder, folder);

    if (!below)
        return;
    free(search->cgroup);
    if (asprintf(&search->cgroup, "%s%s", strcmp(cgroup, "/") ? cgroup : "", below) < 0)
        search->cgroup = NULL;
}

char *cgroup_of_folder(const char *folder)
{
    struct folder_search search = {.cgroup = NULL};

    if (realpath(folder, search.folder))
        cgroups_list_mounts(try_mount, &search);
    return search.cgroup;
}

/* The line of cgroup v2 reads `0::PATH`. */
static bool take_cgroup_line(void *taker, char *line)
{
    struct process_search *search = taker;

    for (size_t index = 0; !strncmp(line, "0::", 3) && index < search->count; index++)
        search->inside |= path_below(line + 3, search->cgroups[index]) != NULL;
    return !search->inside;
}

bool cgroups_hold_process(char *const *cgroups, size_t count, uint32_t pid)
{
    struct process_search search = {.cgroups = cgroups, .count = count};

    procfs_read_lines(pid, "cgroup", take_cgroup_line, &search);
    return search.inside;
}
