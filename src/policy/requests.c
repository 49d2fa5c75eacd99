#include "policy/requests.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/pattern.h"
#include "proto/protocols.h"
#include "sample/rules/rules.h"

#define SLOTS (2 * REQUESTS_MAX_SERVICES)

/* The policies that have an HTTP checker. */
struct watchlist {
    const struct request_watch *any; /* NULL if none is for `*` */
    size_t count;
    struct request_watch watches[];
};

struct requests {
    struct watchlist *_Atomic next; /* the thread that swaps it for NULL owns it */

    /* The capture thread's own. */
    struct watchlist *current;
    struct matcher *matcher;
    uint64_t dropped;
    size_t count;
    uint16_t slots[SLOTS]; /* a place in `sums` plus 1, or 0 */
    struct counters counters;
    struct request_sums sums[REQUESTS_MAX_SERVICES];

    pthread_mutex_t lock; /* for what follows; held only to copy */
    size_t taken;
    size_t waiting_count;
    struct request_sums waiting[REQUESTS_MAX_WAITING];
};

static void watchlist_destroy(struct watchlist *list)
{
    for (size_t index = 0; list && index < list->count; index++)
        policy_release(list->watches[index].policy);
    free(list);
}

struct requests *requests_create(void)
{
    struct requests *requests = calloc(1, sizeof *requests);

    if (!requests || !(requests->matcher = matcher_create())) {
        free(requests);
        return NULL;
    }
    pthread_mutex_init(&requests->lock, NULL);
    return requests;
}

void requests_destroy(struct requests *requests)
{
    if (!requests)
        return;
    watchlist_destroy(requests->next);
    watchlist_destroy(requests->current);
    matcher_destroy(requests->matcher);
    pthread_mutex_destroy(&requests->lock);
    free(requests);
}

bool requests_watch(struct requests *requests, const struct request_watch *watches, size_t count)
{
    struct watchlist *list = calloc(1, sizeof *list + count * sizeof *watches);

    if (!list)
        return false;
    for (const struct request_watch *watch = watches; watch < watches + count; watch++) {
        if (!policy_measures_requests(watch->policy))
            continue;
        if (policy_is_for_any(watch->policy))
            list->any = &list->watches[list->count];
        list->watches[list->count++] = (struct request_watch){policy_hold(watch->policy), watch->serial};
    }
    watchlist_destroy(atomic_exchange(&requests->next, list));
    return true;
}

static struct request_sums *find_sums(struct requests *requests, uint64_t serial, const char *service)
{
    size_t length = strnlen(service, NAME_SIZE - 1);
    size_t slot = hash_bytes(serial, service, length) % SLOTS;

    for (; requests->slots[slot]; slot = (slot + 1) % SLOTS) {
        struct request_sums *sums = &requests->sums[requests->slots[slot] - 1];
        if (sums->serial == serial && !strncmp(sums->service, service, NAME_SIZE - 1))
            return sums;
    }
    if (requests->count == REQUESTS_MAX_SERVICES)
        return NULL;
    struct request_sums *sums = &requests->sums[requests->count++];
    *sums = (struct request_sums){.serial = serial};
    memcpy(sums->service, service, length);
    requests->slots[slot] = (uint16_t)requests->count;
    return sums;
}

static bool is_counted(struct requests *requests, const struct policy_checker *checker, const struct call *call)
{
    return policy_monitor_is_http(checker->monitor) &&
           (!checker->filter ||
            matcher_test(requests->matcher, checker->filter, rules_subject(call), call->end_ns, &requests->counters));
}

static void count_call(struct requests *requests, const struct request_watch *watch, const char *service,
                       const struct call *call)
{
    struct request_sums *sums = find_sums(requests, watch->serial, service);
    bool timed = call->answered && !call->refused_login;

    requests->dropped += !sums;
    for (size_t at = 0; sums && at < watch->policy->target_count; at++) {
        const struct policy_target *target = &watch->policy->targets[at];

        for (size_t index = 0; index < target->checker_count; index++) {
            struct request_tally *tally = &sums->tallies[at][request_tally_place(target->checkers[index].monitor)];
            if (!is_counted(requests, &target->checkers[index], call))
                continue;
            tally->requests++;
            tally->errors += call_has_failed(call);
            tally->answered += timed;
            tally->answered_ns += timed ? time_between(call->start_ns, call->end_ns) : 0;
        }
    }
}

static int compare_service(const void *service, const void *watch)
{
    return strcmp(service, ((const struct request_watch *)watch)->policy->service);
}

static void count_named(struct requests *requests, const char *service, const struct call *call)
{
    const struct watchlist *list = requests->current;
    const struct request_watch *named =
        bsearch(service, list->watches, list->count, sizeof *list->watches, compare_service);

    if (named && named != list->any)
        count_call(requests, named, service, call);
}

void requests_offer(struct requests *requests, const struct call_site *site, const struct call *call)
{
    if (atomic_load_explicit(&requests->next, memory_order_relaxed)) {
        watchlist_destroy(requests->current);
        requests->current = atomic_exchange(&requests->next, NULL);
    }
    const struct watchlist *list = requests->current;
    if (!list || !list->count || protocol_family(call->protocol) != FAMILY_HTTP)
        return;
    count_named(requests, site->target_name, call);
    if (strcmp(site->target_service, site->target_name) != 0)
        count_named(requests, site->target_service, call);
    if (list->any && site->conversation->server.process)
        count_call(requests, list->any, site->target_service, call);
}

uint64_t requests_end_second(struct requests *requests, uint64_t second, struct counters *counters)
{
    uint64_t dropped = requests->dropped;

    if (!requests->count)
        return 0;
    pthread_mutex_lock(&requests->lock);
    size_t kept = MIN(requests->count, REQUESTS_MAX_WAITING - requests->waiting_count);
    for (size_t index = 0; index < kept; index++) {
        requests->sums[index].second = second;
        requests->waiting[requests->waiting_count++] = requests->sums[index];
    }
    pthread_mutex_unlock(&requests->lock);
    dropped += requests->count - kept;

    counters_add_limits(counters, &requests->counters);
    requests->counters.limit_count = requests->count = requests->dropped = 0;
    memset(requests->slots, 0, sizeof requests->slots);
    return dropped;
}

bool requests_take(struct requests *requests, struct request_sums *sums)
{
    pthread_mutex_lock(&requests->lock);
    bool found = requests->taken < requests->waiting_count;
    if (found)
        *sums = requests->waiting[requests->taken++];
    if (requests->taken == requests->waiting_count)
        requests->taken = requests->waiting_count = 0;
    pthread_mutex_unlock(&requests->lock);
    return found;
}
