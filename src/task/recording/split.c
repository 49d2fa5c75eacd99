#include "task/recording/split.h"

#include <stdlib.h>

#include "base/macros.h"
#include "profile/numbered.h"

bool program_equals(const struct program *one, const struct program *other)
{
    return !strcmp(one->name, other->name) && !strcmp(one->service, other->service) &&
           !strcmp(one->version, other->version);
}

static const struct recorded_process *find_process(const struct recorded_process *processes, size_t count, uint32_t pid)
{
    for (size_t index = 0; index < count; index++) {
        if (processes[index].pid == pid)
            return &processes[index];
    }
    return NULL;
}

/* The program that a stack belongs to. After an exec only the stack's process name can tell; NULL if it doesn't. */
static const struct program *find_program(const struct recorded_process *process, struct slice name)
{
    bool as_before = slice_equals(name, slice_of(process->before.name));
    bool as_after = *process->after.name && slice_equals(name, slice_of(process->after.name));

    if (program_equals(&process->before, &process->after))
        return &process->before;
    if (as_before == as_after)
        return NULL;
    return as_before ? &process->before : &process->after;
}

static uint64_t share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    return whole ? (amount * part + whole - 1) / whole : amount;
}

/* The pid after the first `pid ` or `process `, or 0. */
static uint32_t pid_named_in(struct slice sentence)
{
    static const char *const words[] = {"pid ", "process "};
    char text[PROFILE_NOTES_SIZE] = "";

    memcpy(text, sentence.data, MIN(sentence.length, sizeof text - 1));
    for (size_t index = 0; index < ARRAY_LENGTH(words); index++) {
        const char *word = strcasestr(text, words[index]);
        uint32_t pid = word ? (uint32_t)strtoul(word + strlen(words[index]), NULL, 10) : 0;
        if (pid)
            return pid;
    }
    return 0;
}

static void copy_notes(struct profile *profile, struct slice notes, const struct recorded_process *processes,
                       size_t count, const struct program *program)
{
    *profile_facts(profile)->notes = '\0';
    for (struct slice sentence; profile_next_note(&notes, &sentence);) {
        const struct recorded_process *named = find_process(processes, count, pid_named_in(sentence));
        if (!named || program_equals(&named->before, program) || program_equals(&named->after, program))
            profile_note(profile, sentence);
    }
}

struct profile *always_on_split(const struct profile *recording, const struct recorded_process *processes, size_t count,
                                const struct program *program)
{
    const struct profile_facts *whole = profile_read_facts(recording);
    struct profile *profile = profile_create_for(profile_event(recording));
    struct profile_frame frames[PROFILE_MAX_DEPTH];
    uint64_t ambiguous = 0;

    if (!profile)
        return NULL;
    for (size_t index = 0; index < profile_stack_count(recording); index++) {
        const struct numbered_stack head = profile_numbered_at(recording, index);
        const struct recorded_process *process = find_process(processes, count, head.pid);
        const struct program *owner = process ? find_program(process, head.process) : NULL;

        if (owner && program_equals(owner, program)) {
            const struct profile_stack stack = profile_stack_at(recording, index, frames);
            profile_add(profile, &stack);
        } else if (process && !owner && program_equals(&process->before, program)) {
            ambiguous += head.values[PROFILE_COUNT];
        }
    }
    uint64_t taken = profile_total_count(profile);
    struct profile_facts *facts = profile_facts(profile);
    *facts = *whole;
    copy_notes(profile, slice_of(whole->notes), processes, count, program);
    facts->lost = share_of(whole->lost, taken, profile_total_count(recording)) + ambiguous;
    facts->cut = MIN(share_of(whole->cut, taken, profile_total_count(recording)), taken);
    if (ambiguous)
        profile_note(profile, SLICE("A process changed its program, and its stacks of unknown version count as lost."));
    return profile;
}
