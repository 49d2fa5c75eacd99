#include "symbols/names/demangle.h"

#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

#include "base/macros.h"
#include "talkmap/time.h"

/* A short symbol that refers back to its own parts can spell gigabytes, or take years to spell nothing, and the
 * demanglers have no way to stop. So they are left by a jump. They hold no lock and no memory where they loop. */

#define MAX_CPU_NS (20 * MILLISECOND_NS)

enum outcome {
    OUTCOME_NONE,
    OUTCOME_FULL,
    OUTCOME_LATE,
};

struct output {
    char *name;
    size_t length;
};

static _Thread_local sigjmp_buf way_out;
static _Thread_local volatile sig_atomic_t spelling;

static void append(const char *text, size_t length, void *opaque)
{
    struct output *output = opaque;
    size_t taken = MIN(length, SYMBOL_NAME_SIZE - 1 - output->length);

    memcpy(output->name + output->length, text, taken);
    output->length += taken;
    output->name[output->length] = '\0';
    if (taken < length)
        siglongjmp(way_out, OUTCOME_FULL);
}

static void give_up(int signal)
{
    (void)signal;
    if (spelling)
        siglongjmp(way_out, OUTCOME_LATE);
}

static bool spell(const char *symbol, char *name, timer_t timer)
{
    struct output rust = {.name = name};
    struct output cpp = {.name = name};

    switch (sigsetjmp(way_out, 0)) {
    case OUTCOME_FULL:
        return true;
    case OUTCOME_LATE:
        return false;
    default:
        spelling = true;
        timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = MAX_CPU_NS}, NULL);
        /* Rust's older symbols are valid C++ as well, so Rust goes first. */
        return (rust_demangle_callback(symbol, DMGL_NO_OPTS, append, &rust) && rust.length) ||
               (cplus_demangle_v3_callback(symbol, DMGL_NO_OPTS, append, &cpp) && cpp.length);
    }
}

static bool spell_in_time(const char *symbol, char *name)
{
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGVTALRM, ._sigev_un._tid = gettid()};
    sigset_t alarm;
    sigset_t before;
    timer_t timer;

    if (sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = give_up}, NULL) ||
        timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &timer))
        return false;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGVTALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, &before);
    bool spelt = spell(symbol, name, timer);
    spelling = false;
    timer_delete(timer);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return spelt;
}

void demangle(const char *symbol, char name[SYMBOL_NAME_SIZE])
{
    if (*symbol != '_' || !spell_in_time(symbol, name))
        snprintf(name, SYMBOL_NAME_SIZE, "%.*s", SYMBOL_NAME_SIZE - 1, symbol);
}
