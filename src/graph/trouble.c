#include "graph/trouble.h"

#include "base/macros.h"

size_t trouble_list(const struct edge_totals *totals, struct trouble troubles[TROUBLE_KINDS])
{
    const struct trouble kinds[TROUBLE_KINDS] = {
        {TROUBLE_ERRORS, "errors", totals->errors},
        {TROUBLE_UNANSWERED, "unanswered", totals->unanswered},
        {TROUBLE_FAILED_CONNECTS, "failed_connects", totals->failed_connects},
        {TROUBLE_ABANDONED, "abandoned", totals->abandoned},
        {TROUBLE_REFUSED_LOGINS, "refused_logins", totals->refused_logins},
        {TROUBLE_SLOW_CONNECTS, "slow_connects", totals->slow_connects},
        {TROUBLE_WAITING, "waiting", totals->waiting},
    };
    size_t count = 0;

    for (size_t index = 0; index < TROUBLE_KINDS; index++) {
        if (kinds[index].count)
            troubles[count++] = kinds[index];
    }
    return count;
}

uint64_t trouble_count(const struct edge_totals *totals)
{
    struct trouble troubles[TROUBLE_KINDS];
    uint64_t sum = 0;

    for (size_t index = trouble_list(totals, troubles); index--;)
        sum += troubles[index].count;
    return sum;
}

uint64_t trouble_attempts(const struct edge_totals *totals)
{
    uint64_t requests = totals->calls + totals->unanswered + totals->waiting + totals->refused_logins;
    uint64_t attempts = (requests ? requests : totals->connections) + totals->failed_connects;
    uint64_t troubles = trouble_count(totals);

    return MAX(attempts, troubles);
}
