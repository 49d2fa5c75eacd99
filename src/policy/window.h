#ifndef TALKMAP_POLICY_WINDOW_H
#define TALKMAP_POLICY_WINDOW_H

#include "base/table.h"
#include "policy/policy.h"
#include "proc/identity/name.h"

/* Zero it before filling it: keys are compared as bytes. */
struct window_key {
    uint64_t serial; /* of the policy's entry */
    uint64_t birth;
    uint32_t pid;    /* 0 for a measurement of the whole service */
    uint16_t target; /* places in the policy */
    uint16_t checker;
    char service[NAME_SIZE];
};

/* Which of one checker's last `period` seconds reached its threshold. Each such second is a match, and a window exists
 * only while it has one. */
struct window {
    struct table_link link;
    struct window_key key;
    uint64_t second;       /* the latest that it covers */
    uint64_t retry_second; /* after a refused start */
    double value;          /* of the last match */
    uint32_t period;
    uint32_t count; /* the matches that fire it */
    uint32_t matches;
    bool reached; /* it had `count` matches at some second since it was last evaluated */
    uint64_t bits[];
};

/* NULL if memory ran out or the table holds `cap` already. */
struct window *window_find(struct table *windows, const struct window_key *key, const struct policy_checker *checker,
                           size_t cap);
void window_remove(struct table *windows, struct window *window);
/* Walks all: pass NULL for the first. */
struct window *window_next(const struct table *windows, const struct window *window);

/* Forgets what lies more than a period before `second`. */
void window_advance(struct window *window, uint64_t second);
void window_add_match(struct window *window, uint64_t second, double value);
void window_clear(struct window *window);

#endif
