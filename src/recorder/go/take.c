#include "recorder/go/take.h"

#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/descriptor.h"
#include "profile/numbered.h"
#include "profile/pprof.h"

#define MAX_ANSWER_BYTES (16 * MIB)
#define ANSWER_NS (30 * SECOND_NS)
#define FIRST_ANSWER_NS (5 * SECOND_NS) /* nothing can stop that wait */
#define LONGEST_SECONDS 3600
#define BLOCK_LINE "`runtime.SetBlockProfileRate(10000)`"
#define MUTEX_LINE "`runtime.SetMutexProfileFraction(100)`"

enum way {
    WAY_NONE,
    WAY_SNAPSHOT,
    WAY_TIMED,
    /* Go would subtract the totals itself, given `seconds`, but then a stop would lose them. */
    WAY_DIFFERENCE,
};

static const struct {
    enum way way;
    const char *path;
    const char *note;
} KINDS[PROFILE_KINDS] = {
    [PROFILE_ON_CPU] = {WAY_TIMED, "profile", ""},
    /* Without a collection, the figures may be minutes old. */
    [PROFILE_HEAP] = {WAY_SNAPSHOT, "heap?gc=1", "Live bytes after a garbage collection, as Go estimates them."},
    [PROFILE_ALLOC] =
        {WAY_SNAPSHOT, "allocs",
         "Bytes allocated from the process's start to its last garbage collection, as Go estimates them."},
    [PROFILE_BLOCK] = {WAY_DIFFERENCE, "block", "Waits that ended in the window."},
    [PROFILE_MUTEX] = {WAY_DIFFERENCE, "mutex", "Waits for a mutex, under the stack that unlocked it."},
    [PROFILE_GOROUTINE] = {WAY_SNAPSHOT, "goroutine", ""},
    [PROFILE_THREADCREATE] = {WAY_SNAPSHOT, "threadcreate", "Go keeps the stacks of few of the threads that it makes."},
};

bool take_has_kind(enum profile_kind kind)
{
    return KINDS[kind].way != WAY_NONE;
}

bool take_is_snapshot(enum profile_kind kind)
{
    return KINDS[kind].way == WAY_SNAPSHOT;
}

static uint64_t now(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

/* One answer is unzipped at a time, however many processes are asked. */
static struct profile *read_answer(const struct take *take, const struct http_answer *answer, struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const struct pprof_options options = {&PROFILE_EVENTS[take->kind], take->pid, take->process, 0};

    pthread_mutex_lock(&lock);
    struct profile *profile = pprof_read(encoding_slice(&answer->body), &options, error);
    pthread_mutex_unlock(&lock);
    if (!profile)
        error_set(error, "the answer of pid %u under %s is refused: %s", take->pid, take->endpoint.base, error->text);
    return profile;
}

static struct profile *fetch(const struct take *take, uint64_t wait_ns, int stop, struct error *error)
{
    const struct http_get get = {KINDS[take->kind].path, MAX_ANSWER_BYTES, now() + wait_ns, stop, 0};
    struct http_answer answer;
    struct profile *profile =
        endpoint_get(&take->endpoint, get, &answer, error) ? read_answer(take, &answer, error) : NULL;

    free(answer.body.data);
    return profile;
}

/* Only the text form tells the rate. */
static bool mutex_rate_is_zero(const struct take *take)
{
    const struct http_get get = {"mutex?debug=1", 64 * KIB, now() + FIRST_ANSWER_NS, -1, 0};
    struct http_answer answer;

    endpoint_get(&take->endpoint, get, &answer, &(struct error){""});
    bool zero = http_answer_has(&answer, "\nsampling period=0\n");
    free(answer.body.data);
    return zero;
}

bool take_begin(struct take *take, struct error *error)
{
    if (take->kind == PROFILE_MUTEX && mutex_rate_is_zero(take))
        return error_set(error, "pid %u has a mutex profile rate of 0; add " MUTEX_LINE " to it", take->pid);
    if (KINDS[take->kind].way == WAY_DIFFERENCE && !(take->before = fetch(take, FIRST_ANSWER_NS, -1, error)))
        return false;
    if (take->kind == PROFILE_BLOCK && !take->sets_block_rate && !profile_stack_count(take->before))
        return error_set(error, "pid %u has a block profile rate of 0; add " BLOCK_LINE " to it", take->pid);
    take->begun_ns = now();
    return true;
}

/* Merging `before` into `after` leaves the stacks of `after` in their places, and so finds each one's earlier values.
 */
static struct profile *subtract(struct profile *after, const struct profile *before, struct error *error)
{
    struct profile_frame frames[PROFILE_MAX_DEPTH];
    size_t count = profile_stack_count(after);
    uint64_t(*totals)[PROFILE_COLUMNS] = calloc(count + 1, sizeof *totals);
    struct profile *difference = totals ? profile_create_for(profile_event(after)) : NULL;

    for (size_t index = 0; difference && index < count; index++)
        memcpy(totals[index], profile_numbered_at(after, index).values, sizeof *totals);
    if (difference)
        profile_facts(difference)->cut = time_between(profile_read_facts(before)->cut, profile_facts(after)->cut);
    profile_merge(after, before, 0);
    for (size_t index = 0; difference && index < count; index++) {
        struct profile_stack stack = profile_stack_at(after, index, frames);
        for (size_t column = 0; column < PROFILE_COLUMNS; column++) {
            uint64_t earlier = stack.values[column] - totals[index][column];
            stack.values[column] = totals[index][column] - MIN(earlier, totals[index][column]);
        }
        if (stack.values[PROFILE_COUNT])
            profile_add(difference, &stack);
    }
    free(totals);
    return difference ? difference : error_null(error, "out of memory");
}

static struct profile *take_difference(const struct take *take, uint64_t end_ns, int stop, struct error *error)
{
    struct pollfd ends[] = {{.fd = stop, .events = POLLIN}, {.fd = take->exited, .events = POLLIN}};

    while (now() < end_ns) {
        uint64_t wait_ns = MIN(time_between(now(), end_ns), 60 * SECOND_NS);
        if (poll(ends, ARRAY_LENGTH(ends), (int)(wait_ns / MILLISECOND_NS) + 1) > 0)
            break;
    }
    struct profile *after = fetch(take, ANSWER_NS, stop, error);
    struct profile *difference = NULL;
    /* Nothing tells the block rate, but with any in use, a server's own waits soon show. */
    if (after && take->kind == PROFILE_BLOCK && !profile_stack_count(after))
        error_set(error,
                  "pid %u has never recorded a block, so its block profile rate is 0 or too high; add " BLOCK_LINE
                  " to it",
                  take->pid);
    else if (after)
        difference = subtract(after, take->before, error);
    profile_destroy(after);
    if (difference && take->kind == PROFILE_BLOCK && !profile_stack_count(difference))
        profile_note(difference, SLICE("Go recorded no block. If its rate is 0 again, add " BLOCK_LINE "."));
    return difference;
}

/* Before Go 1.23, a server refuses a profile that would outlast its WriteTimeout. Then it is taken in shorter pieces.
 */
static struct profile *take_timed(const struct take *take, uint64_t end_ns, int stop, struct error *error)
{
    struct profile *sum = NULL;
    uint64_t longest = LONGEST_SECONDS;

    for (bool more = true; more;) {
        uint64_t start_ns = now();
        uint64_t seconds = MIN(longest, time_between(start_ns, end_ns) / SECOND_NS + 1);
        char path[64];
        struct http_answer answer;

        snprintf(path, sizeof path, "%s?seconds=%" PRIu64, KINDS[take->kind].path, seconds);
        const struct http_get get = {path, MAX_ANSWER_BYTES, end_ns + ANSWER_NS, stop, end_ns};
        struct profile *piece =
            endpoint_get(&take->endpoint, get, &answer, error) ? read_answer(take, &answer, error) : NULL;
        bool too_long = answer.is_pprof && seconds > 1 && http_answer_has(&answer, "WriteTimeout");
        free(answer.body.data);
        longest = too_long ? seconds / 2 : longest;
        more = too_long || (piece && now() - start_ns >= SECOND_NS && now() < end_ns && !descriptor_is_readable(stop));
        if (sum && piece) {
            profile_merge(sum, piece, 0);
            profile_note(sum, SLICE("It was taken in pieces that the server would accept, with short gaps between."));
            profile_destroy(piece);
        } else if (piece) {
            sum = piece;
        } else if (sum && !too_long) {
            profile_note(sum, slice_of(error->text));
        }
    }
    return sum;
}

struct profile *take_finish(struct take *take, uint64_t duration_ns, int stop, struct error *error)
{
    enum way way = KINDS[take->kind].way;
    uint64_t start_ns = way == WAY_DIFFERENCE ? take->begun_ns : now();
    uint64_t end_ns = start_ns + MIN(duration_ns, INT64_MAX / 2);
    struct profile *profile = way == WAY_SNAPSHOT ? fetch(take, ANSWER_NS, stop, error)
                              : way == WAY_TIMED  ? take_timed(take, end_ns, stop, error)
                                                  : take_difference(take, end_ns, stop, error);

    if (!profile)
        return NULL;
    /* The process's own clock may be another, and its word is untrusted. */
    struct profile_facts *facts = profile_facts(profile);
    facts->end_ns = clock_read_ns(CLOCK_REALTIME);
    facts->start_ns = facts->end_ns - (now() - start_ns);
    profile_note(profile, slice_of(KINDS[take->kind].note));
    return profile;
}
