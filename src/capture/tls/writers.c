#include "capture/tls/writers.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "proc/procfs/procfs.h"

/* It is ignored by default, so it is harmless if another thread gets it. */
#define LEASE_SIGNAL SIGURG
/* How long a writer that was refused may take to leave its `open`. */
#define RENEWAL_TRIES 50
#define RENEWAL_PAUSE_US 2000

void writers_open(struct writers *writers)
{
    sigset_t signals;

    sigemptyset(&signals);
    sigaddset(&signals, LEASE_SIGNAL);
    writers->signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    writers->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
}

void writers_close(struct writers *writers)
{
    if (writers->signals >= 0)
        close(writers->signals);
    if (writers->inotify >= 0)
        close(writers->inotify);
}

static bool take_lease(int file)
{
    const struct f_owner_ex this_thread = {.type = F_OWNER_TID, .pid = gettid()};

    return !fcntl(file, F_SETSIG, LEASE_SIGNAL) && !fcntl(file, F_SETOWN_EX, &this_thread) &&
           !fcntl(file, F_SETLEASE, F_RDLCK);
}

struct writer_watch writers_watch(const struct writers *writers, int file)
{
    return (struct writer_watch){
        .leased = take_lease(file),
        .number = inotify_add_watch(writers->inotify, procfs_descriptor_path(file).text, IN_MODIFY),
    };
}

void writers_unwatch(const struct writers *writers, struct writer_watch watch)
{
    if (watch.number >= 0)
        inotify_rm_watch(writers->inotify, watch.number);
}

int writers_next(const struct writers *writers)
{
    struct signalfd_siginfo signal;
    struct inotify_event event; /* of a file, so it has no name */

    while (read(writers->signals, &signal, sizeof signal) > 0)
        continue;
    while (read(writers->inotify, &event, sizeof event) == sizeof event) {
        if (event.mask & IN_MODIFY)
            return event.wd;
    }
    return -1;
}

bool writers_are_waiting(struct writer_watch watch, int file)
{
    if (!watch.leased || fcntl(file, F_GETLEASE) == F_RDLCK)
        return false;
    /* The kernel refuses this while a writer waits. If it doesn't, the lease is still broken, and must be replaced. */
    for (int tries = 0; tries < RENEWAL_TRIES; tries++) {
        if (take_lease(file))
            return fcntl(file, F_SETLEASE, F_UNLCK) || !take_lease(file);
        usleep(RENEWAL_PAUSE_US);
    }
    return true;
}
