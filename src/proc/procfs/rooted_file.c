#include "proc/procfs/rooted_file.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MAX_DETOURS 32

/* Takes an O_PATH descriptor, whose opening has woken no device or FIFO, and closes it. */
static int open_located(int located, struct stat *status)
{
    char path[32];
    struct statfs system;
    int descriptor = -1;

    if (located < 0)
        return -1;
    /* Reading the kernel's own files can block or have effects. All but those of sysfs claim to be empty. */
    if (!fstat(located, status) && S_ISREG(status->st_mode) && status->st_size > 0 && !fstatfs(located, &system) &&
        system.f_type != SYSFS_MAGIC && system.f_type != PROC_SUPER_MAGIC) {
        snprintf(path, sizeof path, "/proc/self/fd/%d", located);
        /* Another's lease on the file would make this wait. */
        descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    }
    close(located);
    return descriptor;
}

int linked_file_open(const char *link, struct stat *status)
{
    return open_located(open(link, O_PATH | O_CLOEXEC), status);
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

int rooted_file_open(int root, const char *path, struct stat *status)
{
    char rest[PATH_MAX] = "";
    bool again = replace_part(rest, 0, 0, path);
    int located = -1;

    for (int detours = 0; again && detours <= MAX_DETOURS; detours++)
        located = descend(root, rest, &again);
    return open_located(located, status);
}
