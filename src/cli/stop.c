#include "cli/stop.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/command.h"

/* `timeout` and `sudo` deliver one request twice: to the process and to its group. */
#define REPEAT_GRACE_NS SECOND_NS

struct stop {
    int signals;
    int requested;
    int destroyed;
    pthread_t thread;
    bool started;
};

/* False once the stop is being destroyed. */
static bool wait_for_signal(const struct stop *stop)
{
    struct pollfd waits[] = {{.fd = stop->signals, .events = POLLIN}, {.fd = stop->destroyed, .events = POLLIN}};
    struct signalfd_siginfo signal;

    while (read(stop->signals, &signal, sizeof signal) < 0) {
        if (poll(waits, 2, -1) > 0 && waits[1].revents)
            return false;
    }
    return true;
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
    eventfd_write(stop->requested, 1);
    while (wait_for_signal(stop)) {
        if (clock_read_ns(CLOCK_MONOTONIC) - first_ns >= REPEAT_GRACE_NS)
            give_up();
    }
    return NULL;
}

struct stop *stop_create(struct error *error)
{
    struct stop *stop = calloc(1, sizeof *stop);
    sigset_t signals;

    if (!stop)
        return error_null(error, "out of memory");
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    stop->signals = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
    stop->requested = eventfd(0, EFD_CLOEXEC);
    stop->destroyed = eventfd(0, EFD_CLOEXEC);
    if (stop->signals >= 0 && stop->requested >= 0 && stop->destroyed >= 0) {
        errno = pthread_create(&stop->thread, NULL, watch_signals, stop);
        stop->started = !errno;
    }
    if (stop->started)
        return stop;
    error_set(error, "cannot watch for signals: %m");
    stop_destroy(stop);
    return NULL;
}

void stop_destroy(struct stop *stop)
{
    if (!stop)
        return;
    if (stop->started) {
        eventfd_write(stop->destroyed, 1);
        pthread_join(stop->thread, NULL);
    }
    close(stop->signals);
    close(stop->requested);
    close(stop->destroyed);
    free(stop);
}

int stop_descriptor(const struct stop *stop)
{
    return stop->requested;
}
