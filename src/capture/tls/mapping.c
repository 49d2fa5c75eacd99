#include "capture/tls/mapping.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "proc/procfs/maps.h"

#define PROC_PATH_SIZE 80

struct listing {
    uint32_t pid;
    mapping_taker *take;
    void *taker;
};

static void take_code(void *taker, const struct code_mapping *code)
{
    const struct listing *listing = taker;
    struct mapping mapping = {.pid = listing->pid,
                              .start = code->start,
                              .end = code->start + code->length,
                              .device = code->device,
                              .inode = code->inode,
                              .path = code->path};

    if (code->inode)
        listing->take(listing->taker, &mapping);
}

bool mappings_list(uint32_t pid, mapping_taker *take, void *taker)
{
    char path[PROC_PATH_SIZE];

    snprintf(path, sizeof path, "/proc/%u/maps", pid);
    return maps_read(path, take_code, &(struct listing){.pid = pid, .take = take, .taker = taker});
}

/* Closes `located` unless it is the mapped file. Overlayfs and btrfs show one device in a mapping and another to
 * stat, so the device is compared only where the path could have led anywhere. */
static int confirm(int located, const struct mapping *mapping, bool anywhere, struct stat *status)
{
    if (located < 0)
        return -1;
    if (!fstat(located, status) && S_ISREG(status->st_mode) && status->st_ino == mapping->inode &&
        (!anywhere || status->st_dev == mapping->device))
        return located;
    close(located);
    errno = ENOENT;
    return -1;
}

static int locate_in_root(const struct mapping *mapping, struct stat *status)
{
    const struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_SYMLINKS};
    char path[PROC_PATH_SIZE];

    snprintf(path, sizeof path, "/proc/%u/root", mapping->pid);
    int root = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (root < 0)
        return -1;
    int located = confirm((int)syscall(SYS_openat2, root, mapping->path, &how, sizeof how), mapping, false, status);
    /* systemd's filters refuse openat2. */
    if (located < 0 && errno != ENOENT)
        located = confirm(openat(root, mapping->path + 1, O_PATH | O_CLOEXEC), mapping, true, status);
    close(root);
    return located;
}

int mapping_locate(const struct mapping *mapping, struct stat *status)
{
    char path[PROC_PATH_SIZE];

    snprintf(path, sizeof path, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, mapping->pid, mapping->start, mapping->end);
    int located = open(path, O_PATH | O_CLOEXEC);
    int cause = errno;
    if (located >= 0) {
        if (!fstat(located, status) && S_ISREG(status->st_mode))
            return located;
        close(located);
        errno = ENODEV;
        return -1;
    }
    /* The mapping has been split, its process has ended, or a capability is missing. */
    if (mapping->path[0] == '/' && (located = locate_in_root(mapping, status)) < 0)
        located = confirm(open(mapping->path, O_PATH | O_CLOEXEC), mapping, true, status);
    errno = cause;
    return located;
}

int mapping_open(int located)
{
    char path[PROC_PATH_SIZE];

    snprintf(path, sizeof path, "/proc/self/fd/%d", located);
    /* Another's lease on the file would make this wait. */
    return open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}
