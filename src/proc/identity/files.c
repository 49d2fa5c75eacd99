#include "proc/identity/files.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "proc/identity/cgroup.h"
#include "proc/identity/words.h"

#define PROC_PATH_SIZE 48

static char *path_of(uint32_t pid, const char *file, char path[PROC_PATH_SIZE])
{
    snprintf(path, PROC_PATH_SIZE, "/proc/%u/%s", pid, file);
    return path;
}

/* A NUL follows the result. */
static struct slice read_file(uint32_t pid, const char *file, char *text, size_t size)
{
    char path[PROC_PATH_SIZE];
    size_t length = 0;
    int descriptor = open(path_of(pid, file, path), O_RDONLY | O_CLOEXEC);

    if (descriptor >= 0) {
        for (ssize_t got; length < size - 1 && (got = read(descriptor, text + length, size - 1 - length)) > 0;)
            length += (size_t)got;
        close(descriptor);
    }
    text[length] = '\0';
    return (struct slice){text, length};
}

static struct slice read_link_end(uint32_t pid, const char *file, char target[PATH_MAX])
{
    char path[PROC_PATH_SIZE];
    ssize_t length = readlink(path_of(pid, file, path), target, PATH_MAX);
    return word_last_part((struct slice){target, length > 0 ? (size_t)length : 0});
}

static bool read_status_number(struct process_files *files, uint32_t pid, const char *label, uint32_t *number)
{
    const char *line = strstr(read_file(pid, "status", files->status, sizeof files->status).data, label);
    if (line)
        *number = (uint32_t)strtoul(line + strlen(label), NULL, 10);
    return line != NULL;
}

/* The kernel tells a hostname only to a thread inside its namespace. Entering our own first proves that there is a
 * way back. A container's /etc/hostname would be a file of its choosing, which could block. */
static struct slice read_hostname(uint32_t pid, struct utsname *host)
{
    char path[PROC_PATH_SIZE];
    int ours = open("/proc/thread-self/ns/uts", O_RDONLY | O_CLOEXEC);
    int theirs = open(path_of(pid, "ns/uts", path), O_RDONLY | O_CLOEXEC);
    bool known = false;

    if (ours >= 0 && theirs >= 0 && setns(ours, CLONE_NEWUTS) == 0 && setns(theirs, CLONE_NEWUTS) == 0) {
        known = uname(host) == 0;
        setns(ours, CLONE_NEWUTS);
    }
    if (ours >= 0)
        close(ours);
    if (theirs >= 0)
        close(theirs);
    return slice_of(known ? host->nodename : "");
}

struct slice process_files_arguments(struct process_files *files, uint32_t pid)
{
    return read_file(pid, "cmdline", files->arguments, sizeof files->arguments);
}

struct slice process_files_cgroup(struct process_files *files, uint32_t pid)
{
    return cgroup_choose_path(read_file(pid, "cgroup", files->cgroups, sizeof files->cgroups));
}

uint32_t process_files_parent(struct process_files *files, uint32_t pid)
{
    uint32_t parent = 0;
    read_status_number(files, pid, "\nPPid:", &parent);
    return parent;
}

bool process_files_facts(struct process_files *files, uint32_t pid, struct process_facts *facts)
{
    *facts = (struct process_facts){.pid = pid};
    facts->arguments = process_files_arguments(files, pid);
    facts->executable = read_link_end(pid, "exe", files->executable);
    facts->folder = read_link_end(pid, "cwd", files->folder);
    facts->command = word_without_suffix(read_file(pid, "comm", files->command, sizeof files->command), SLICE("\n"));
    facts->cgroup = process_files_cgroup(files, pid);
    if (cgroup_parse(facts->cgroup).container[0])
        facts->hostname = read_hostname(pid, &files->host);
    /* Last, so that a process that went away meanwhile is not named from half its facts. */
    return read_status_number(files, pid, "\nUid:", &facts->uid);
}
