#include "policy/window.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"

#define WORD_BITS 64

static size_t bytes_for(uint32_t period)
{
    return howmany(period, WORD_BITS) * sizeof(uint64_t);
}

struct window *window_find(struct table *windows, const struct window_key *key, const struct policy_checker *checker,
                           size_t cap)
{
    uint64_t hash = hash_bytes(windows->seed, key, sizeof *key);

    table_for_each_match (struct window, window, link, windows, hash) {
        if (!memcmp(&window->key, key, sizeof *key))
            return window;
    }
    struct window *window = windows->count < cap ? calloc(1, sizeof *window + bytes_for(checker->period)) : NULL;
    if (!window)
        return NULL;
    window->key = *key;
    window->period = checker->period;
    window->count = checker->count;
    table_insert(windows, &window->link, hash);
    return window;
}

void window_remove(struct table *windows, struct window *window)
{
    table_remove(windows, &window->link);
    free(window);
}

struct window *window_next(const struct table *windows, const struct window *window)
{
    return table_item(table_next(windows, window ? &window->link : NULL), offsetof(struct window, link));
}

static void forget_matches(struct window *window)
{
    memset(window->bits, 0, bytes_for(window->period));
    window->matches = 0;
}

static void mark(struct window *window, uint64_t second, bool match)
{
    uint64_t *word = &window->bits[second % window->period / WORD_BITS];
    uint64_t bit = UINT64_C(1) << (second % window->period % WORD_BITS);

    if (match == ((*word & bit) != 0))
        return;
    *word ^= bit;
    window->matches = match ? window->matches + 1 : window->matches - 1;
}

void window_advance(struct window *window, uint64_t second)
{
    if (second >= window->second + window->period) {
        forget_matches(window);
        window->second = second;
    }
    while (window->second < second)
        mark(window, ++window->second, false);
}

void window_add_match(struct window *window, uint64_t second, double value)
{
    window_advance(window, second);
    if (second + window->period <= window->second)
        return;
    mark(window, second, true);
    window->value = value;
    window->reached |= window->matches >= window->count;
}

void window_clear(struct window *window)
{
    forget_matches(window);
    window->reached = false;
}
