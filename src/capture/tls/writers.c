#include "capture/tls/writers.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/inotify.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "proc/procfs/procfs.h"

/* It is ignored by default, so it is harmless if another thread gets it. */
#define LEASE_SIGNAL SIGURG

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

struct writer_watch writers_watch(const struct writers *writers, int file)
{
    const struct f_owner_ex this_thread = {.type = F_OWNER_TID, .pid = gettid()};

    return (struct writer_watch){
        .leased = !fcntl(file, F_SETSIG, LEASE_SIGNAL) && !fcntl(file, F_SETOWN_EX, &this_thread) &&
                  !fcntl(file, F_SETLEASE, F_RDLCK),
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
    return watch.leased && fcntl(file, F_GETLEASE) != F_RDLCK;
}
