#include "recorder/stack_table.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"
#include "symbols/names/inline_table.h"
#include "symbols/names/kernel_names.h"

#define MAX_BYTES (16 * MIB)
#define MAX_KERNEL_DEPTH 64
#define MAX_NAMES_BYTES (2 * KIB)

/* It has no padding, so it is compared as bytes. */
struct stack_shape {
    struct stack_owner *owner;
    uint16_t kernel_depth;
    uint16_t user_depth;
    uint16_t names_length;
    uint16_t cut;
};

struct stack {
    struct table_link link;
    struct stack_weight weight;
    struct stack_shape shape;
    uint64_t words[]; /* kernel addresses, then user places, both leaf first; then kernel names */
};

bool stack_table_init(struct stack_table *table)
{
    table->bytes = 0;
    return table_init(&table->stacks);
}

static void free_stacks(struct stack_table *table)
{
    table_free_items(&table->stacks);
    table->bytes = 0;
}

void stack_table_destroy(struct stack_table *table)
{
    free_stacks(table);
    table_destroy(&table->stacks);
}

bool stack_table_is_full(const struct stack_table *table)
{
    return table->bytes >= MAX_BYTES;
}

static size_t body_bytes(const struct stack_shape *shape)
{
    return ((size_t)shape->kernel_depth + shape->user_depth) * sizeof(uint64_t) + shape->names_length;
}

static struct stack_weight *intern(struct stack_table *table, const struct stack_shape *shape, const uint64_t *words)
{
    size_t length = body_bytes(shape);
    uint64_t hash = hash_bytes(hash_bytes(table->stacks.seed, shape, sizeof *shape), words, length);

    table_for_each_match (struct stack, known, link, &table->stacks, hash) {
        if (!memcmp(&known->shape, shape, sizeof *shape) && !memcmp(known->words, words, length))
            return &known->weight;
    }
    struct stack *stack = stack_table_is_full(table) ? NULL : malloc(sizeof *stack + length);
    if (!stack)
        return &shape->owner->overflow;
    *stack = (struct stack){.weight.in_table = true, .shape = *shape};
    memcpy(stack->words, words, length);
    table_insert(&table->stacks, &stack->link, hash);
    table->bytes += sizeof *stack + length;
    return &stack->weight;
}

struct stack_weight *stack_table_find(struct stack_table *table, struct stack_owner *owner, const struct raw_stack *raw)
{
    uint64_t words[PROFILE_MAX_DEPTH + MAX_NAMES_BYTES / sizeof(uint64_t)];
    struct stack_shape shape = {.owner = owner,
                                .kernel_depth = (uint16_t)MIN(raw->kernel_depth, MAX_KERNEL_DEPTH),
                                .names_length = (uint16_t)MIN(raw->kernel_names.length, MAX_NAMES_BYTES)};
    size_t room = PROFILE_MAX_DEPTH - (shape.names_length ? MAX_KERNEL_DEPTH : shape.kernel_depth);
    bool whole = !raw->user_hidden;

    for (size_t index = 0; index < shape.kernel_depth; index++)
        words[index] = raw->kernel[index];
    if (raw->has_user && owner->language)
        shape.user_depth =
            (uint16_t)owner->language->unwind(owner->runtime, raw, words + shape.kernel_depth, room, &whole);
    else if (raw->has_user)
        shape.user_depth =
            (uint16_t)address_space_unwind(owner->space, &raw->user, words + shape.kernel_depth, room, &whole);
    if (shape.names_length)
        memcpy(words + shape.kernel_depth + shape.user_depth, raw->kernel_names.data, shape.names_length);
    shape.cut = !whole || raw->kernel_depth > MAX_KERNEL_DEPTH;
    return intern(table, &shape, words);
}

static void add(struct profile *profile, const struct stack_owner *owner, struct stack_weight weight,
                const struct profile_frame *frames, size_t depth)
{
    profile_add(profile, &(struct profile_stack){.pid = owner->pid,
                                                 .process = slice_of(owner->name),
                                                 .frames = frames,
                                                 .depth = depth,
                                                 .values = {weight.count, weight.amount}});
}

static void add_named(const struct stack *stack, struct stack_weight weight, struct kernel_names *kernel,
                      struct profile *profile)
{
    const struct stack_shape *shape = &stack->shape;
    const uint64_t *places = stack->words + shape->kernel_depth;
    struct slice names = {(const char *)(places + shape->user_depth), shape->names_length};
    struct profile_frame frames[PROFILE_MAX_DEPTH];
    struct profile_frame *const end = frames + PROFILE_MAX_DEPTH;
    struct profile_frame *root = end;

    for (size_t index = 0; index < shape->kernel_depth; index++)
        *--root = kernel_names_find(kernel, stack->words[index] - (index > 0));
    for (const char *newline; end - root < MAX_KERNEL_DEPTH && (newline = memchr(names.data, '\n', names.length));) {
        struct slice name = slice_head(names, (size_t)(newline - names.data));
        *--root = (struct profile_frame){.name = name, .module = SLICE("kernel"), .kernel = true};
        names = slice_skip(names, name.length + 1);
    }
    for (size_t index = 0; index < shape->user_depth; index++) {
        struct profile_frame inlined[INLINE_MAX_DEPTH];
        /* Inlined functions never take the room of real ones. */
        size_t room = MIN((size_t)(root - frames) - (shape->user_depth - index), INLINE_MAX_DEPTH);
        size_t count = is_language_place(places[index]) ? 0 : address_space_name_inlined(places[index], inlined, room);

        for (size_t level = 0; level < count; level++)
            *--root = inlined[level];
        *--root = is_language_place(places[index]) ? shape->owner->language->name(shape->owner->runtime, places[index])
                                                   : address_space_name(shape->owner->space, places[index]);
        root->script = is_language_place(places[index]);
    }
    if (root == end)
        *--root = (struct profile_frame){.name = SLICE("[unknown]"), .module = SLICE("")};

    /* `profile_add` may count this stack as cut too, for lack of room. It must count only once. */
    uint64_t cut_before = profile_facts(profile)->cut;
    add(profile, shape->owner, weight, root, (size_t)(end - root));
    if (shape->cut)
        profile_facts(profile)->cut = cut_before + weight.count;
}

void stack_table_flush(struct stack_table *table, struct symbol_cache *symbols, struct profile *profile)
{
    struct kernel_names *kernel = kernel_names_open(symbols);

    for (struct table_link *link = NULL; (link = table_next(&table->stacks, link));) {
        const struct stack *stack = CONTAINER_OF(link, struct stack, link);

        if (stack->weight.count)
            add_named(stack, stack->weight, kernel, profile);
    }
    kernel_names_close(kernel);
    free_stacks(table);
}

void stack_table_name(const struct stack_share *shares, size_t count, struct symbol_cache *symbols,
                      struct profile *profile)
{
    struct kernel_names *kernel = kernel_names_open(symbols);

    for (const struct stack_share *share = shares; count--; share++)
        add_named(CONTAINER_OF(share->stack, struct stack, weight),
                  (struct stack_weight){.count = share->count, .amount = share->amount}, kernel, profile);
    kernel_names_close(kernel);
}

const char *stack_table_no_stack(const struct profile *profile)
{
    return profile_event_well_known(profile_event(profile)) == PROFILE_OFF_CPU ? "[not sampled]" : "[no stack]";
}

void stack_table_flush_owner(struct stack_owner *owner, struct profile *profile)
{
    uint64_t cut_before = profile_facts(profile)->cut;

    if (owner->overflow.count)
        add(profile, owner, owner->overflow, &(struct profile_frame){.name = SLICE("[other]")}, 1);
    profile_facts(profile)->cut = cut_before + owner->overflow.count;
    if (owner->unsampled.count || owner->unsampled.amount)
        add(profile, owner, owner->unsampled, &(struct profile_frame){.name = slice_of(stack_table_no_stack(profile))},
            1);
    owner->overflow = owner->unsampled = (struct stack_weight){0};
}
