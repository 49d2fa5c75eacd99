#include "profile/profile.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/macros.h"
#include "base/table.h"
#include "profile/numbered.h"

/* Room beyond the cap, so that each process can still have an `[other]` of its own. */
#define OTHER_RESERVE (64 * KIB)
/* What an entry costs in the allocator, the buckets and the list. */
#define ENTRY_OVERHEAD 40
#define NONE PROFILE_NO_FRAME

/* Names, frames and stacks are all byte strings that are kept once and numbered. */
struct entry {
    struct table_link link;
    uint32_t number;
    uint32_t length;
    uint32_t key[];
};

struct set {
    struct table table;
    struct entry **entries;
    size_t capacity;
};

enum {
    FRAME_NAME,
    FRAME_MODULE,
    FRAME_FLAGS,
    FRAME_FILE, /* this and the next are left out of a frame that has neither */
    FRAME_LINE,
    FRAME_WORDS
};
enum {
    STACK_PID,
    STACK_PROCESS,
    STACK_FRAMES
};

struct profile {
    struct profile_event event;
    struct profile_facts facts;
    struct set names;
    struct set frames;
    struct set stacks;
    uint64_t (*values)[PROFILE_COLUMNS]; /* by stack */
    size_t value_capacity;
    uint64_t total_count;
    size_t bytes;
    size_t cap;
};

static void destroy_set(struct set *set)
{
    for (size_t index = 0; index < set->table.count; index++)
        free(set->entries[index]);
    free(set->entries);
    table_destroy(&set->table);
}

static struct slice key_of(const struct entry *entry)
{
    return (struct slice){(const char *)entry->key, entry->length};
}

/* NONE if it is new and would take the profile past `cap`. */
static uint32_t intern(struct profile *profile, struct set *set, struct slice key, size_t cap)
{
    uint64_t hash = hash_bytes(set->table.seed, key.data, key.length);

    table_for_each_match (struct entry, entry, link, &set->table, hash) {
        if (slice_equals(key_of(entry), key))
            return entry->number;
    }
    size_t size = sizeof(struct entry) + key.length;
    bool fits = profile->bytes + size + ENTRY_OVERHEAD <= cap &&
                array_reserve(&set->entries, &set->capacity, set->table.count + 1, sizeof(struct entry *));
    struct entry *entry = fits ? malloc(size) : NULL;
    if (!entry)
        return NONE;
    entry->number = (uint32_t)set->table.count;
    entry->length = (uint32_t)key.length;
    if (key.length)
        memcpy(entry->key, key.data, key.length);
    set->entries[entry->number] = entry;
    table_insert(&set->table, &entry->link, hash);
    profile->bytes += size + ENTRY_OVERHEAD;
    return entry->number;
}

static uint32_t intern_name(struct profile *profile, struct slice name, size_t cap)
{
    return intern(profile, &profile->names, slice_head(name, PROFILE_MAX_NAME), cap);
}

static uint32_t intern_frame(struct profile *profile, const struct profile_frame *frame, size_t cap)
{
    bool has_source = frame->file.length || frame->line;
    const uint32_t key[FRAME_WORDS] = {
        [FRAME_NAME] = intern_name(profile, frame->name, cap),
        [FRAME_MODULE] = intern_name(profile, frame->module, cap),
        [FRAME_FLAGS] = profile_frame_flags(frame),
        [FRAME_FILE] = has_source ? intern_name(profile, frame->file, cap) : 0,
        [FRAME_LINE] = frame->line,
    };
    size_t words = has_source ? FRAME_WORDS : FRAME_FILE;

    if (key[FRAME_NAME] == NONE || key[FRAME_MODULE] == NONE || key[FRAME_FILE] == NONE)
        return NONE;
    return intern(profile, &profile->frames, (struct slice){(const char *)key, words * sizeof *key}, cap);
}

static bool add_within(struct profile *profile, const struct numbered_stack *stack, size_t cap)
{
    uint32_t key[STACK_FRAMES + PROFILE_MAX_DEPTH];
    size_t count = profile_stack_count(profile);

    key[STACK_PID] = stack->pid;
    key[STACK_PROCESS] = intern_name(profile, stack->process, cap);
    if (key[STACK_PROCESS] == NONE ||
        !array_reserve(&profile->values, &profile->value_capacity, count + 1, sizeof *profile->values))
        return false;
    for (size_t level = 0; level < stack->depth; level++) {
        if (stack->frames[level] == NONE)
            return false;
        key[STACK_FRAMES + level] = stack->frames[level];
    }
    struct slice bytes = {(const char *)key, (STACK_FRAMES + stack->depth) * sizeof *key};
    uint32_t number = intern(profile, &profile->stacks, bytes, cap);
    if (number == NONE)
        return false;
    if (number == count)
        memset(profile->values[number], 0, sizeof *profile->values);
    for (size_t column = 0; column < PROFILE_COLUMNS; column++)
        profile->values[number][column] = profile_sum(profile->values[number][column], stack->values[column]);
    profile->total_count = profile_sum(profile->total_count, stack->values[PROFILE_COUNT]);
    return true;
}

static bool add_as_other(struct profile *profile, struct numbered_stack stack)
{
    const struct profile_frame frame = {.name = SLICE("[other]")};
    const uint32_t number = intern_frame(profile, &frame, SIZE_MAX);

    stack.frames = &number;
    stack.depth = 1;
    if (add_within(profile, &stack, profile->cap + OTHER_RESERVE))
        return true;
    stack.pid = 0;
    stack.process = frame.name;
    return add_within(profile, &stack, SIZE_MAX);
}

static void add_stack(struct profile *profile, const struct numbered_stack *stack, bool cut)
{
    bool whole = add_within(profile, stack, profile->cap);

    if (!whole && !add_as_other(profile, *stack))
        profile->facts.lost = profile_sum(profile->facts.lost, stack->values[PROFILE_COUNT]);
    else if (!whole || cut)
        profile->facts.cut = profile_sum(profile->facts.cut, stack->values[PROFILE_COUNT]);
}

struct profile *profile_create(enum profile_kind kind)
{
    return profile_create_for(&PROFILE_EVENTS[kind]);
}

struct profile *profile_create_for(const struct profile_event *event)
{
    struct profile *profile = calloc(1, sizeof *profile);

    if (!profile)
        return NULL;
    profile->event = *event;
    profile->cap = PROFILE_MAX_BYTES;
    if (table_init(&profile->names.table) && table_init(&profile->frames.table) && table_init(&profile->stacks.table))
        return profile;
    profile_destroy(profile);
    return NULL;
}

void profile_destroy(struct profile *profile)
{
    if (!profile)
        return;
    destroy_set(&profile->names);
    destroy_set(&profile->frames);
    destroy_set(&profile->stacks);
    free(profile->values);
    free(profile);
}

void profile_set_cap(struct profile *profile, size_t bytes)
{
    profile->cap = MIN(bytes, UINT32_MAX); /* so numbers fit their type */
}

const struct profile_event *profile_event(const struct profile *profile)
{
    return &profile->event;
}

struct profile_facts *profile_facts(struct profile *profile)
{
    return &profile->facts;
}

const struct profile_facts *profile_read_facts(const struct profile *profile)
{
    return &profile->facts;
}

bool profile_next_note(struct slice *notes, struct slice *sentence)
{
    if (!notes->length)
        return false;
    const char *end = memchr(notes->data, '\n', notes->length);
    *sentence = slice_head(*notes, end ? (size_t)(end - notes->data) : notes->length);
    *notes = slice_skip(*notes, sentence->length + 1);
    return true;
}

void profile_note(struct profile *profile, struct slice sentence)
{
    char *text = profile->facts.notes;
    size_t used = strlen(text);

    for (struct slice notes = {text, used}, earlier; profile_next_note(&notes, &earlier);) {
        if (slice_equals(earlier, sentence))
            return;
    }
    if (sentence.length && sentence.length + 1 < PROFILE_NOTES_SIZE - used)
        snprintf(text + used, PROFILE_NOTES_SIZE - used, "%.*s\n", (int)sentence.length, sentence.data);
}

void profile_note_cause(struct profile *profile, const char *lead, const struct error *cause)
{
    char sentence[PROFILE_NOTES_SIZE / 2];

    snprintf(sentence, sizeof sentence, "%.100s: %.*s.", lead, (int)MIN(strcspn(cause->text, "\n"), 400), cause->text);
    profile_note(profile, slice_of(sentence));
}

uint64_t profile_total_count(const struct profile *profile)
{
    return profile->total_count;
}

uint32_t profile_number_frame(struct profile *profile, const struct profile_frame *frame)
{
    return intern_frame(profile, frame, profile->cap);
}

void profile_add_numbered(struct profile *profile, const struct numbered_stack *stack)
{
    add_stack(profile, stack, false);
}

void profile_add(struct profile *profile, const struct profile_stack *stack)
{
    uint32_t numbers[PROFILE_MAX_DEPTH];
    const struct numbered_stack numbered = {
        .pid = stack->pid,
        .process = stack->process,
        .frames = numbers,
        .depth = MIN(stack->depth, PROFILE_MAX_DEPTH),
        .values = {stack->values[PROFILE_COUNT], stack->values[PROFILE_AMOUNT]},
    };
    size_t dropped = stack->depth - numbered.depth;

    for (size_t level = 0; level < numbered.depth; level++)
        numbers[level] = profile_number_frame(profile, &stack->frames[dropped + level]);
    add_stack(profile, &numbered, dropped > 0);
}

static void merge_method(char into[PROFILE_METHOD_SIZE], const char *from)
{
    size_t used = strlen(into);

    if (!strstr(into, from) && used + strlen(" and ") + strlen(from) < PROFILE_METHOD_SIZE)
        memcpy(stpcpy(into + used, used ? " and " : ""), from, strlen(from) + 1);
}

static void merge_facts(struct profile *into, const struct profile_facts *from)
{
    struct profile_facts *facts = &into->facts;

    if (!facts->frequency && !profile_stack_count(into))
        facts->frequency = from->frequency;
    else if (facts->frequency != from->frequency)
        facts->frequency = 0;
    if (from->start_ns && (!facts->start_ns || from->start_ns < facts->start_ns))
        facts->start_ns = from->start_ns;
    merge_method(facts->method, from->method);
    facts->end_ns = MAX(facts->end_ns, from->end_ns);
    facts->lost = profile_sum(facts->lost, from->lost);
    facts->cut = profile_sum(facts->cut, from->cut);
    for (struct slice notes = slice_of(from->notes), sentence; profile_next_note(&notes, &sentence);)
        profile_note(into, sentence);
}

/* `known` holds each frame's number in `into`, plus 1, or 0 until it is looked up. It may be NULL. */
static uint32_t copy_frame(struct profile *into, const struct profile *from, uint32_t number, uint32_t *known)
{
    if (known && known[number])
        return known[number] - 1;
    const struct profile_frame frame = profile_frame_at(from, number);
    uint32_t copy = profile_number_frame(into, &frame);
    if (known && copy != NONE)
        known[number] = copy + 1;
    return copy;
}

static void merge(struct profile *into, const struct profile *from, uint32_t pid, bool keep_pids)
{
    uint32_t *known = calloc(profile_frame_count(from) + 1, sizeof *known);
    uint32_t numbers[PROFILE_MAX_DEPTH];

    merge_facts(into, &from->facts);
    for (size_t index = 0; index < profile_stack_count(from); index++) {
        struct numbered_stack stack = profile_numbered_at(from, index);
        if (pid && stack.pid != pid)
            continue;
        for (size_t level = 0; level < stack.depth; level++)
            numbers[level] = copy_frame(into, from, stack.frames[level], known);
        stack.frames = numbers;
        stack.pid = keep_pids ? stack.pid : 0;
        add_stack(into, &stack, false);
    }
    free(known);
}

void profile_merge(struct profile *into, const struct profile *from, uint32_t pid)
{
    merge(into, from, pid, true);
}

void profile_merge_without_pids(struct profile *into, const struct profile *from)
{
    merge(into, from, 0, false);
}

size_t profile_frame_count(const struct profile *profile)
{
    return profile->frames.table.count;
}

struct profile_frame profile_frame_at(const struct profile *profile, uint32_t number)
{
    const uint32_t *key = profile->frames.entries[number]->key;
    bool has_source = profile->frames.entries[number]->length == FRAME_WORDS * sizeof *key;

    return (struct profile_frame){
        .name = key_of(profile->names.entries[key[FRAME_NAME]]),
        .module = key_of(profile->names.entries[key[FRAME_MODULE]]),
        .kernel = key[FRAME_FLAGS] & PROFILE_FRAME_KERNEL,
        .script = key[FRAME_FLAGS] & PROFILE_FRAME_SCRIPT,
        .line = has_source ? key[FRAME_LINE] : 0,
        .file = has_source ? key_of(profile->names.entries[key[FRAME_FILE]]) : SLICE(""),
    };
}

size_t profile_stack_count(const struct profile *profile)
{
    return profile->stacks.table.count;
}

struct numbered_stack profile_numbered_at(const struct profile *profile, size_t index)
{
    const struct entry *entry = profile->stacks.entries[index];

    return (struct numbered_stack){
        .pid = entry->key[STACK_PID],
        .process = key_of(profile->names.entries[entry->key[STACK_PROCESS]]),
        .frames = entry->key + STACK_FRAMES,
        .depth = entry->length / sizeof *entry->key - STACK_FRAMES,
        .values = {profile->values[index][PROFILE_COUNT], profile->values[index][PROFILE_AMOUNT]},
    };
}

struct profile_stack profile_stack_at(const struct profile *profile, size_t index,
                                      struct profile_frame frames[PROFILE_MAX_DEPTH])
{
    const struct numbered_stack stack = profile_numbered_at(profile, index);

    for (size_t level = 0; level < stack.depth; level++)
        frames[level] = profile_frame_at(profile, stack.frames[level]);
    return (struct profile_stack){
        .pid = stack.pid,
        .process = stack.process,
        .frames = frames,
        .depth = stack.depth,
        .values = {stack.values[PROFILE_COUNT], stack.values[PROFILE_AMOUNT]},
    };
}
