#ifndef TALKMAP_RECORDER_STACK_TABLE_H
#define TALKMAP_RECORDER_STACK_TABLE_H

#include "base/table.h"
#include "proc/identity/name.h"
#include "profile/profile.h"
#include "recorder/common/language.h"

/* Unwound stacks and their weights. They get their names only at the end, when a JIT's perf map is complete and
 * reading symbols can't make a ring overflow. */

struct stack_weight {
    uint64_t count;
    uint64_t amount; /* nanoseconds, or bytes */
    bool in_table;   /* else it is an owner's */
};

/* A part of the weight of a stack in the table. */
struct stack_share {
    const struct stack_weight *stack;
    uint64_t count;
    uint64_t amount;
};

/* A process from one exec to the next. */
struct stack_owner {
    uint32_t pid;
    char name[NAME_SIZE];
    struct address_space *space;
    const struct language *language; /* NULL for a native program */
    void *runtime;                   /* the language's */
    struct stack_weight unsampled;   /* weight with no stack */
    struct stack_weight overflow;    /* stacks that found no room */
};

struct stack_table {
    struct table stacks;
    size_t bytes;
};

/* False if memory ran out. */
bool stack_table_init(struct stack_table *table);
/* Accepts a zeroed table. */
void stack_table_destroy(struct stack_table *table);

bool stack_table_is_full(const struct stack_table *table);

/* Unwinds a stack and returns its weight, for the caller to add to. That lasts until the next flush. */
struct stack_weight *stack_table_find(struct stack_table *table, struct stack_owner *owner,
                                      const struct raw_stack *raw);

/* Names the stacks and moves them to `profile`. */
void stack_table_flush(struct stack_table *table, struct symbol_cache *symbols, struct profile *profile);
/* Copies some to `profile`, with other weights. */
void stack_table_name(const struct stack_share *shares, size_t count, struct symbol_cache *symbols,
                      struct profile *profile);
/* Moves the weights that have no stack. */
void stack_table_flush_owner(struct stack_owner *owner, struct profile *profile);

/* The frame that such weights go under. */
const char *stack_table_no_stack(const struct profile *profile);

#endif
