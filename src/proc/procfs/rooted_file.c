#include "proc/procfs/rooted_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "proc/procfs/procfs.h"

#define MAX_REWRITES 32 /* of one path, for its links and dots */
#define LINK_SIZE 48

int located_file_open(int located, struct stat *status)
{
    struct statfs system;

    /* Reading the kernel's own files can block or have effects. All but those of sysfs claim to be empty. */
    if (fstat(located, status) || !S_ISREG(status->st_mode) || status->st_size <= 0 || fstatfs(located, &system) ||
        system.f_type == SYSFS_MAGIC || system.f_type == PROC_SUPER_MAGIC) {
        errno = ENODEV;
        return -1;
    }
    /* Without O_NONBLOCK, another process's lease on the file would make this wait. */
    return open(procfs_descriptor_path(located).text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* Closes `located`, which may be -1. */
static int reopen(int located, struct stat *status)
{
    if (located < 0)
        return -1;
    int descriptor = located_file_open(located, status);
    close(located);
    return descriptor;
}

int executable_open(uint32_t pid, struct stat *status)
{
    return reopen(procfs_open(pid, "exe", O_PATH), status);
}

/* Puts `text` in place of the part of `path` from `from` to `to`. */
static bool replace_part(char path[PATH_MAX], size_t from, size_t to, const char *text)
{
    char changed[PATH_MAX];
    int length = snprintf(changed, sizeof changed, "%.*s%s%s", (int)from, path, text, path + to);

    if (length < 0 || length >= PATH_MAX)
        return false;
    memcpy(path, changed, (size_t)length + 1);
    return true;
}

/* Goes down one name at a time. At a link or a dot it rewrites `path` and asks to be called again. This is what
 * openat2 does with RESOLVE_IN_ROOT, but systemd's filters refuse that call. */
static int descend(int root, char path[PATH_MAX], bool *again)
{
    int at = root == OWN_ROOT ? open("/", O_PATH | O_CLOEXEC) : fcntl(root, F_DUPFD_CLOEXEC, 0);
    char text[PATH_MAX];
    size_t parent = 0;

    *again = false;
    for (size_t start = strspn(path, "/"), end; at >= 0 && path[start]; start = end + strspn(path + end, "/")) {
        int next = -1;
        ssize_t length;
        end = start + strcspn(path + start, "/");
        snprintf(text, sizeof text, "%.*s", (int)(end - start), path + start);
        if (!strcmp(text, ".") || !strcmp(text, "..")) {
            *again = replace_part(path, text[1] ? parent : start, end, "");
        } else if ((next = openat(at, text, O_PATH | O_NOFOLLOW | O_CLOEXEC)) >= 0 &&
                   (length = readlinkat(next, "", text, sizeof text - 1)) > 0) {
            text[length] = '\0';
            *again = replace_part(path, text[0] == '/' ? 0 : start, end, text);
            close(next);
            next = -1;
        }
        close(at);
        at = next;
        parent = start;
    }
    return at;
}

int rooted_path_locate(int root, const char *path)
{
    char rest[PATH_MAX] = "";
    bool again = replace_part(rest, 0, 0, path);
    int located = -1;

    for (int rewrites = 0; again && rewrites <= MAX_REWRITES; rewrites++)
        located = descend(root, rest, &again);
    return located;
}

int rooted_file_open(int root, const char *path, struct stat *status)
{
    return reopen(rooted_path_locate(root, path), status);
}

static bool is_same_as_ours(uint32_t pid, const char *link)
{
    struct stat theirs;
    struct stat ours;

    return !stat(procfs_path(pid, link).text, &theirs) && !stat(procfs_path(PROCFS_SELF, link).text, &ours) &&
           theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino;
}

int process_root_open(uint32_t pid)
{
    if (is_same_as_ours(pid, "ns/mnt") && is_same_as_ours(pid, "root"))
        return OWN_ROOT;
    int root = procfs_open(pid, "root", O_PATH | O_DIRECTORY);
    return root < 0 ? OWN_ROOT : root;
}

static int locate_by_link(uint32_t pid, const struct code_mapping *mapping, char link[LINK_SIZE])
{
    snprintf(link, LINK_SIZE, "map_files/%" PRIx64 "-%" PRIx64, mapping->start, mapping->start + mapping->length);
    return procfs_open_guarded(pid, "map_files", strchr(link, '/') + 1);
}

static bool links_to(uint32_t pid, const char *link, const char *path)
{
    char target[PATH_MAX + 1];

    return procfs_read_link(pid, link, target, sizeof target).length && !strcmp(target, path);
}

/* Closes `located` and gives -1, unless it is a regular file with the mapping's inode. The device is not compared,
 * since overlayfs and btrfs show one in a mapping and another to stat. */
static int keep_if_mapped(int located, const struct code_mapping *mapping, struct stat *status)
{
    if (located < 0 || (!fstat(located, status) && S_ISREG(status->st_mode) && status->st_ino == mapping->inode))
        return located;
    close(located);
    return -1;
}

/* By the time that a mapping is reported, its address or its path may lead to another file. Hence the checks. */
int mapped_file_open(uint32_t pid, int root, const struct code_mapping *mapping, struct stat *status)
{
    char link[LINK_SIZE];
    int located = locate_by_link(pid, mapping, link);

    /* Overlayfs may show one inode in a mapping and another to stat, so the same path is proof too. */
    if (located >= 0 && !links_to(pid, link, mapping->path))
        located = keep_if_mapped(located, mapping, status);
    /* The mapping has been split, its process has ended, or a capability is missing. */
    if (located < 0)
        located = keep_if_mapped(rooted_path_locate(root, mapping->path), mapping, status);
    if (located < 0 && links_to(pid, "exe", mapping->path))
        located = keep_if_mapped(procfs_open(pid, "exe", O_PATH), mapping, status);
    /* For a process that has only changed its root, /proc gives paths from ours. */
    if (located < 0 && root != OWN_ROOT)
        located = keep_if_mapped(rooted_path_locate(OWN_ROOT, mapping->path), mapping, status);
    return reopen(located, status);
}

/* In our own root the path may name an unrelated file, which must get no probe. So there the device must match too. */
static int locate_by_path(uint32_t pid, const struct code_mapping *mapping, struct stat *status)
{
    int root = procfs_open(pid, "root", O_PATH | O_DIRECTORY);
    int located = -1;

    if (root >= 0) {
        located = keep_if_mapped(rooted_path_locate(root, mapping->path), mapping, status);
        close(root);
    }
    if (located >= 0)
        return located;
    located = keep_if_mapped(rooted_path_locate(OWN_ROOT, mapping->path), mapping, status);
    if (located < 0 || status->st_dev == mapping->device)
        return located;
    close(located);
    return -1;
}

int mapped_file_locate(uint32_t pid, const struct code_mapping *mapping, struct stat *status)
{
    char link[LINK_SIZE];
    int located = locate_by_link(pid, mapping, link);
    int cause = located < 0 ? errno : ENODEV;

    if (located < 0 && mapping->path[0] == '/') {
        located = locate_by_path(pid, mapping, status);
    } else if (located >= 0 && (fstat(located, status) || !S_ISREG(status->st_mode))) {
        close(located);
        located = -1;
    }
    errno = cause;
    return located;
}
