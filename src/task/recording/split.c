#include "task/recording/split.h"

#include "base/macros.h"
#include "profile/numbered.h"

bool program_equals(const struct program *one, const struct program *other)
{
    return !strcmp(one->service, other->service) && !strcmp(one->version, other->version);
}

static const struct subject *find_subject(const struct subject *subjects, size_t count, uint32_t pid)
{
    for (size_t index = 0; index < count; index++) {
        if (subjects[index].pid == pid)
            return &subjects[index];
    }
    return NULL;
}

/* Only its process's name tells on which side of an exec a stack was taken. NULL if that does not. */
static const struct program *find_program(const struct subject *subject, struct slice name)
{
    bool as_before = slice_equals(name, slice_of(subject->before.service));
    bool as_after = *subject->after.service && slice_equals(name, slice_of(subject->after.service));

    if (program_equals(&subject->before, &subject->after))
        return &subject->before;
    if (as_before == as_after)
        return NULL;
    return as_before ? &subject->before : &subject->after;
}

static uint64_t share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
    return whole ? (amount * part + whole - 1) / whole : amount;
}

struct profile *always_on_split(const struct profile *recording, const struct subject *subjects, size_t count,
                                const struct program *program)
{
    const struct profile_facts *whole = profile_read_facts(recording);
    struct profile *profile = profile_create_for(profile_event(recording));
    struct profile_frame frames[PROFILE_MAX_DEPTH];
    uint64_t unplaced = 0;

    if (!profile)
        return NULL;
    for (size_t index = 0; index < profile_stack_count(recording); index++) {
        const struct numbered_stack head = profile_numbered_at(recording, index);
        const struct subject *subject = find_subject(subjects, count, head.pid);
        const struct program *owner = subject ? find_program(subject, head.process) : NULL;

        if (owner && program_equals(owner, program)) {
            const struct profile_stack stack = profile_stack_at(recording, index, frames);
            profile_add(profile, &stack);
        } else if (subject && !owner && program_equals(&subject->before, program)) {
            unplaced += head.values[PROFILE_COUNT];
        }
    }
    uint64_t taken = profile_total_count(profile);
    struct profile_facts *facts = profile_facts(profile);
    *facts = *whole;
    facts->lost = share_of(whole->lost, taken, profile_total_count(recording)) + unplaced;
    facts->cut = MIN(share_of(whole->cut, taken, profile_total_count(recording)), taken);
    if (unplaced)
        profile_note(profile, SLICE("A process changed its program, and its stacks of unknown version count as lost."));
    return profile;
}
