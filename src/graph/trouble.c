#include "graph/trouble.h"

size_t trouble_list(const struct edge_totals *totals, struct trouble troubles[TROUBLE_KINDS])
{
    const struct trouble kinds[TROUBLE_KINDS] = {
        {"errors", totals->errors},
        {"unanswered", totals->unanswered},
        {"failed_connects", totals->failed_connects},
        {"abandoned", totals->abandoned},
        {"refused_logins", totals->refused_logins},
        {"slow_connects", totals->slow_connects},
        {"waiting", totals->waiting},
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
