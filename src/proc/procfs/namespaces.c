#include "proc/procfs/namespaces.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "privilege/errands.h"
#include "proc/procfs/procfs.h"

#define OWN_PATH "/proc/thread-self/ns/net"
#define NAMELESS_INODE 1 /* stands for the thread's own namespace where there is no /proc */

uint32_t netns_of_process(uint32_t pid)
{
    return (uint32_t)procfs_inode(pid, "ns/net");
}

static bool move_to(int target, const char *path, struct netns_visit *visit, struct error *error)
{
    int home = open(OWN_PATH, O_RDONLY | O_CLOEXEC);

    if (home < 0)
        return error_set(error, "cannot enter the namespace %s, since %s shows no way back: %m", path, OWN_PATH);
    if (setns(target, CLONE_NEWNET)) {
        error_set(error, "cannot enter the namespace %s: %m%s", path,
                  errno == EPERM ? " (it needs root, or CAP_SYS_ADMIN beside CAP_NET_RAW)" : "");
        close(home);
        return false;
    }
    visit->home = home;
    return true;
}

bool netns_enter(const char *path, struct netns_visit *visit, struct error *error)
{
    uint32_t own = (uint32_t)procfs_inode(PROCFS_SELF, "ns/net");
    struct stat status;
    bool entered = false;

    *visit = (struct netns_visit){.inode = own ? own : NAMELESS_INODE, .home = -1};
    if (!path)
        return true;
    int target = open(path, O_RDONLY | O_CLOEXEC);
    if (target < 0 || fstat(target, &status)) {
        error_set(error, "cannot open the namespace %s: %m", path);
    } else {
        visit->inode = (uint32_t)status.st_ino;
        entered = visit->inode == own || move_to(target, path, visit, error);
    }
    if (target >= 0)
        close(target);
    return entered;
}

bool netns_leave(struct netns_visit *visit, struct error *error)
{
    if (visit->home < 0)
        return true;
    bool left = !setns(visit->home, CLONE_NEWNET) || error_set(error, "cannot return to its own namespace: %m");
    close(visit->home);
    visit->home = -1;
    return left;
}

int netns_open(uint32_t pid, uint32_t *inode)
{
    int descriptor = procfs_open(pid, "ns/net", O_RDONLY);
    struct stat status;

    *inode = descriptor >= 0 && !fstat(descriptor, &status) ? (uint32_t)status.st_ino : 0;
    return descriptor;
}

/* The kernel tells a hostname only to a thread inside its namespace. A container's /etc/hostname would be a file of its
 * choosing, which could block. */
bool uname_of_process(uint32_t pid, struct utsname *host)
{
    int theirs = procfs_open(pid, "ns/uts", O_RDONLY);

    if (theirs < 0)
        return false;
    bool known = errand_uname(theirs, host);
    close(theirs);
    return known;
}
