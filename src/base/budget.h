#ifndef TALKMAP_BASE_BUDGET_H
#define TALKMAP_BASE_BUDGET_H

#include <stdbool.h>

#include "base/clock.h"
#include "base/macros.h"

/* Bounds the share of one core that a kind of work takes. Set the first two fields and zero the rest. */
struct budget {
    uint64_t one_in;   /* the share: 10 is a tenth */
    uint64_t burst_ns; /* the work that may be done at once after a quiet time */
    uint64_t paid_ns;  /* the monotonic time by which the work done so far is back within the share */
};

static inline bool budget_allows(const struct budget *budget, uint64_t now_ns)
{
    return time_between(now_ns, budget->paid_ns) <= budget->burst_ns * budget->one_in;
}

static inline void budget_spend(struct budget *budget, uint64_t now_ns, uint64_t work_ns)
{
    budget->paid_ns = MAX(budget->paid_ns, now_ns) + work_ns * budget->one_in;
}

#endif
