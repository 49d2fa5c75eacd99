#include "proc/procfs/procfs.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/ascii.h"
#include "base/macros.h"
#include "privilege/errands.h"

struct procfs_path procfs_path(int64_t pid, const char *name)
{
    struct procfs_path path;

    if (pid >= 0)
        snprintf(path.text, sizeof path.text, "/proc/%u/%s", (uint32_t)pid, name);
    else
        snprintf(path.text, sizeof path.text, "/proc/%s%s", pid == PROCFS_SELF ? "thread-self/" : "", name);
    return path;
}

struct procfs_path procfs_descriptor_path(int descriptor)
{
    struct procfs_path path;

    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

int procfs_open(int64_t pid, const char *name, int flags)
{
    return open(procfs_path(pid, name).text, flags | O_CLOEXEC);
}

int procfs_open_guarded(uint32_t pid, const char *folder, const char *name)
{
    int located = procfs_open(pid, folder, O_PATH | O_DIRECTORY);

    if (located < 0)
        return -1;
    int descriptor = errand_open_in_proc(located, name);
    close(located);
    return descriptor;
}

static struct slice terminate(char *text, ssize_t length)
{
    text[MAX(length, 0)] = '\0';
    return (struct slice){text, (size_t)MAX(length, 0)};
}

/* One read is enough, since the kernel makes the whole text at once. Only tables come a page at a time. */
struct slice procfs_read_opened(int descriptor, char *text, size_t size)
{
    if (descriptor < 0)
        return terminate(text, 0);
    ssize_t length = read(descriptor, text, size - 1);
    close(descriptor);
    return terminate(text, length);
}

struct slice procfs_read(int64_t pid, const char *name, char *text, size_t size)
{
    return procfs_read_opened(procfs_open(pid, name, O_RDONLY), text, size);
}

struct slice procfs_read_thread(uint32_t pid, uint32_t tid, const char *name, char *text, size_t size)
{
    char below[48];

    snprintf(below, sizeof below, "task/%u/%s", tid, name);
    return procfs_read(pid, below, text, size);
}

struct slice procfs_read_link(int64_t pid, const char *name, char *text, size_t size)
{
    return terminate(text, readlink(procfs_path(pid, name).text, text, size - 1));
}

uint64_t procfs_inode(int64_t pid, const char *name)
{
    struct stat status;

    return stat(procfs_path(pid, name).text, &status) ? 0 : status.st_ino;
}

bool procfs_read_lines(int64_t pid, const char *name, bool (*take)(void *taker, char *line), void *taker)
{
    FILE *stream = fopen(procfs_path(pid, name).text, "re");
    char *line = NULL;
    size_t room = 0;

    if (!stream)
        return false;
    for (bool wanted = true; wanted && getline(&line, &room, stream) > 0;) {
        line[strcspn(line, "\n")] = '\0';
        wanted = take(taker, line);
    }
    free(line);
    fclose(stream);
    return true;
}

bool procfs_split(char *line, char **fields, size_t count)
{
    char *rest = NULL;

    for (size_t index = 0; index < count; index++) {
        if (!(fields[index] = strtok_r(index ? NULL : line, " ", &rest)))
            return false;
    }
    return true;
}

struct procfs_listing procfs_listing_open(int64_t pid, const char *name)
{
    return (struct procfs_listing){.folder = opendir(procfs_path(pid, name).text)};
}

bool procfs_listing_next(struct procfs_listing *listing)
{
    for (const struct dirent *entry; listing->folder && (entry = readdir(listing->folder));) {
        if (ascii_is_digit(entry->d_name[0])) {
            listing->name = entry->d_name;
            listing->number = (uint32_t)strtoul(entry->d_name, NULL, 10);
            return true;
        }
    }
    return false;
}

void procfs_listing_close(struct procfs_listing *listing)
{
    if (listing->folder)
        closedir(listing->folder);
}

size_t procfs_list_processes(uint32_t *pids, size_t size)
{
    struct procfs_listing processes = procfs_listing_open(PROCFS_MACHINE, "");
    size_t count = 0;

    while (count < size && procfs_listing_next(&processes))
        pids[count++] = processes.number;
    procfs_listing_close(&processes);
    return count;
}

bool procfs_is_ours(void)
{
    char target[16];

    return strtol(procfs_read_link(PROCFS_MACHINE, "self", target, sizeof target).data, NULL, 10) == getpid();
}
