#include "base/thread.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "talkmap/time.h"

struct start {
    void *(*run)(void *);
    void *argument;
};

static void (*first_step)(void);

void thread_set_first_step(void (*step)(void))
{
    first_step = step;
}

static void *begin(void *argument)
{
    struct start start = *(struct start *)argument;

    free(argument);
    if (first_step)
        first_step();
    return start.run(start.argument);
}

bool thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument, struct error *error)
{
    struct start *start = malloc(sizeof *start);
    sigset_t all;
    sigset_t before;

    if (!start)
        return error_set(error, "out of memory");
    *start = (struct start){run, argument};
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(thread, NULL, begin, start);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code)
        free(start);
    return !code || error_set(error, "can't start the %s thread: %s", name, strerror(code));
}

bool thread_wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, uint64_t deadline_ns)
{
    struct timespec deadline = {(time_t)(deadline_ns / SECOND_NS), (long)(deadline_ns % SECOND_NS)};

    return pthread_cond_clockwait(condition, lock, CLOCK_MONOTONIC, &deadline) == 0;
}
