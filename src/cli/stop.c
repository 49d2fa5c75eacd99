#include "cli/stop.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/command.h"

/* `timeout` and `sudo` deliver one request twice: to the process and to its group. */
#define REPEAT_GRACE_NS SECOND_NS

/* False once the stop is being closed. */
static bool wait_for_signal(const struct stop *stop)
{
    int number = 0;

    return !sigwait(&stop->signals, &number) && !stop->closing;
}

static void give_up(void)
{
    /* Standard error may be the very pipe that has stalled. */
    struct pollfd messages = {.fd = STDERR_FILENO, .events = POLLOUT};

    if (poll(&messages, 1, 0) > 0)
        log_line("stopped by a second signal; the output is incomplete");
    _exit(STATUS_FAILED);
}

static void *watch_signals(void *argument)
{
    const struct stop *stop = argument;

    if (!wait_for_signal(stop))
        return NULL;
    uint64_t first_ns = clock_read_ns(CLOCK_MONOTONIC);
    eventfd_write(stop->descriptor, 1);
    while (wait_for_signal(stop)) {
        if (clock_read_ns(CLOCK_MONOTONIC) - first_ns >= REPEAT_GRACE_NS)
            give_up();
    }
    return NULL;
}

bool stop_open(struct stop *stop, struct error *error)
{
    sigemptyset(&stop->signals);
    sigaddset(&stop->signals, SIGINT);
    sigaddset(&stop->signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop->signals, NULL);
    stop->descriptor = eventfd(0, EFD_CLOEXEC);
    if (stop->descriptor < 0)
        return error_set(error, "cannot watch for signals: %m");
    stop->started = thread_start(&stop->thread, "signal", watch_signals, stop, error);
    if (!stop->started)
        close(stop->descriptor);
    return stop->started;
}

void stop_close(struct stop *stop)
{
    if (!stop->started)
        return;
    stop->closing = true;
    pthread_kill(stop->thread, SIGINT); /* wakes its sigwait */
    pthread_join(stop->thread, NULL);
    close(stop->descriptor);
}
