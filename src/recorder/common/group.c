#include "recorder/common/group.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/thread.h"

#define for_each_member(member, group)                                                                                 \
    for (struct member * (member) = (group)->members; (member) < (group)->members + (group)->count; (member)++)

static void *run_step(void *argument)
{
    struct member *member = argument;
    const struct group *group = member->group;

    if (!member->work)
        member->work = calloc(1, group->steps->work_size);
    member->failed = !(member->work ? group->step(member) : error_set(&member->failure, "out of memory"));
    return NULL;
}

/* Runs it for each member that has not failed. False, with a cause, once all have. */
static bool step_all(struct group *group, bool (*step)(struct member *member), struct error *error)
{
    bool any = false;

    group->step = step;
    for_each_member (member, group)
        member->has_thread =
            !member->failed && thread_start(&member->thread, "profile's", run_step, member, &member->failure);
    for_each_member (member, group) {
        if (member->has_thread)
            pthread_join(member->thread, NULL);
        member->failed |= !member->has_thread;
        any |= !member->failed;
    }
    if (!any)
        *error = group->members[0].failure;
    return any;
}

static void destroy(struct group *group)
{
    for_each_member (member, group) {
        if (member->work)
            group->steps->clear(member);
        free(member->work);
        for (size_t kind = 0; kind < group->request.kind_count; kind++)
            profile_destroy(member->profiles[kind]);
    }
    free(group);
}

struct group *group_open(const struct group_steps *steps, const struct profile_request *request, struct error *error)
{
    size_t count = MIN(request->pid_count, steps->most);
    struct group *group = calloc(1, sizeof *group + count * sizeof(struct member));

    if (!group)
        return error_null(error, "out of memory");
    *group = (struct group){.steps = steps, .request = *request, .count = count};
    struct process_namer *namer = process_namer_create();
    for_each_member (member, group) {
        member->group = group;
        member->pid = request->pids[member - group->members];
        struct process *process = namer ? process_read(namer, member->pid) : NULL;
        snprintf(member->name, sizeof member->name, "%s", process ? process->name : "");
        process_release(process);
    }
    process_namer_destroy(namer);
    if (step_all(group, steps->begin, error))
        return group;
    destroy(group);
    return NULL;
}

static struct profile *sum(struct group *group, size_t kind)
{
    size_t missing = group->request.pid_count - group->count;
    struct profile *profile = NULL;
    struct error cause;
    char lead[96];

    error_set(&cause, "at most %zu are asked at once", group->steps->most);
    for_each_member (member, group) {
        missing += member->failed;
        if (member->failed) {
            cause = member->failure;
        } else if (profile) {
            profile_merge(profile, member->profiles[kind], 0);
        } else {
            profile = member->profiles[kind];
            member->profiles[kind] = NULL;
        }
    }
    snprintf(lead, sizeof lead, "%zu of %zu %s processes could not be profiled", missing, group->request.pid_count,
             group->steps->language);
    if (missing)
        profile_note_cause(profile, lead, &cause);
    return profile;
}

bool group_run(void *opened, int stop, struct profile *profiles[PROFILER_MAX_EVENTS], struct error *error)
{
    struct group *group = opened;

    group->stop = stop;
    bool any = step_all(group, group->steps->finish, error);
    for (size_t kind = 0; any && kind < group->request.kind_count; kind++)
        profiles[kind] = sum(group, kind);
    destroy(group);
    return any;
}
