#include "recorder/jvm/guard.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "privilege/descriptors.h"
#include "privilege/helper.h"

/* What is aimed at talkmap's name or process group must miss the guard. */
static void await_death(const struct jvm *jvm, int parent)
{
    int kept[] = {parent, jvm->pidfd, jvm->root, jvm->tmp, helper_descriptor()};
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    prctl(PR_SET_NAME, "jvm-guard");
    descriptors_close_all_but(kept, ARRAY_LENGTH(kept));
    while (poll(&(struct pollfd){.fd = parent, .events = POLLIN}, 1, -1) <= 0)
        continue;
}

pid_t guard_start(const struct jvm *jvm, void (*clean_up)(void *argument), void *argument, struct error *error)
{
    int parent = (int)syscall(SYS_pidfd_open, getpid(), 0);
    pid_t guard = parent < 0 ? -1 : fork();

    if (!guard) {
        await_death(jvm, parent);
        clean_up(argument);
        _exit(0);
    }
    if (guard < 0)
        error_set(error, "no process can be started to clean up after it: %m");
    if (parent >= 0)
        close(parent);
    return guard;
}

void guard_dismiss(pid_t guard)
{
    kill(guard, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(guard, NULL, 0));
}
