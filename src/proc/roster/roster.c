#include "proc/roster/roster.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/array.h"
#include "base/budget.h"
#include "base/clock.h"
#include "naming/naming.h"
#include "proc/identity/scope_filter.h"
#include "proc/procfs/descriptors.h"
#include "proc/procfs/stat.h"
#include "proc/roster/sightings.h"

#define SHORTEST_INTERVAL_NS (SECOND_NS / 2)
#define LONGEST_INTERVAL_NS (60 * SECOND_NS)
#define YOUNG_NS (10 * SECOND_NS) /* a program sets its title early, if at all */
#define SCOPE_TEST_LIFE_NS (5 * SECOND_NS)
#define MAX_PROBED_PIDS 256 /* past so many new pids, listing /proc is cheaper than trying each */

/* One process of the machine, in scope or not. */
struct member {
    struct roster_process process; /* the name is /proc's, and is read only for those inside */
    uint64_t image;
    uint64_t began_ns;  /* its present program, as far as is known */
    uint64_t due_ns;    /* of the next examination: they get rarer, since a launcher execs early if at all */
    uint64_t tested_ns; /* when it was last tested against the scope */
    uint64_t port_due_ns;
    uint64_t on_map_ns; /* 0 if it never was */
    char map_name[NAME_SIZE];
    char map_service[NAME_SIZE];
    uint32_t naming; /* its generation when the name was read */
    bool inside;     /* ports aside */
    bool gone;
    bool descends;
    bool has_port;
};

struct slot {
    uint64_t pid;
    struct member *member;
};

struct roster {
    pthread_mutex_t lock; /* for all but `sightings` */
    struct scope_filter filter;
    struct process_namer *namer;
    uint32_t own_pid;
    uint32_t last_pid; /* of the machine, at the last look for new processes; 0 before the first */
    uint32_t resume_pid;
    uint64_t looked_ns;
    uint64_t listed_ns;
    uint64_t reviewed_ns;
    struct budget young_budget; /* these two bound the cost where there are thousands of processes */
    struct budget old_budget;
    size_t count;
    struct slot slots[ROSTER_MAX_PROCESSES]; /* by rising pid */
    uint32_t listing[ROSTER_MAX_PROCESSES];
    struct sightings sightings;
};

struct roster *roster_create(const struct scope *scope, struct error *error)
{
    struct roster *roster = calloc(1, sizeof *roster);

    if (!roster)
        return error_null(error, "out of memory");
    pthread_mutex_init(&roster->lock, NULL);
    pthread_mutex_init(&roster->sightings.lock, NULL);
    roster->own_pid = (uint32_t)getpid();
    roster->young_budget = (struct budget){.one_in = 2500, .burst_ns = 50 * MILLISECOND_NS};
    roster->old_budget = (struct budget){.one_in = 5000, .burst_ns = MILLISECOND_NS};
    if (!(roster->namer = process_namer_create()))
        error_set(error, "out of memory");
    else if (scope_filter_init(&roster->filter, scope, error))
        return roster;
    roster_destroy(roster);
    return NULL;
}

void roster_destroy(struct roster *roster)
{
    if (!roster)
        return;
    for (size_t index = 0; index < roster->count; index++)
        free(roster->slots[index].member);
    scope_filter_destroy(&roster->filter);
    process_namer_destroy(roster->namer);
    pthread_mutex_destroy(&roster->sightings.lock);
    pthread_mutex_destroy(&roster->lock);
    free(roster);
}

void roster_add_step(struct roster *roster, const struct snapshot *step)
{
    if (roster && step->node_count)
        sightings_add(&roster->sightings, step, clock_read_ns(CLOCK_MONOTONIC));
}

/* Finds or adds it. NULL if it is no process, or at the cap. */
static struct member *find_or_add(struct roster *roster, uint32_t pid)
{
    size_t place = array_count_below(roster->slots, roster->count, sizeof *roster->slots, pid);
    struct slot *slot = &roster->slots[place];
    uint64_t cpu_ns = 0;

    if (place < roster->count && slot->pid == pid)
        return slot->member;
    if (roster->count == ROSTER_MAX_PROCESSES || !process_stat_cpu(pid, &cpu_ns))
        return NULL;
    struct member *member = malloc(sizeof *member);
    if (!member)
        return NULL;
    *member = (struct member){.process.pid = pid};
    memmove(slot + 1, slot, (roster->count - place) * sizeof *slot);
    *slot = (struct slot){pid, member};
    roster->count++;
    return member;
}

static bool is_inside(const struct scope_filter *filter, struct member *member)
{
    const struct scope *scope = &filter->scope;
    uint32_t pid = member->process.pid;

    if ((scope->netns_count && !scope_filter_has_netns_of(filter, pid)) ||
        (scope->cgroup_count && !scope_filter_has_cgroup_of(filter, pid)))
        return false;
    /* A descendant stays one when its parent ends. */
    member->descends = member->descends || !scope->pid_count || scope_filter_has_ancestor_of(filter, pid);
    return member->descends;
}

static void read_name(struct roster *roster, struct member *member)
{
    struct process *process = process_read(roster->namer, member->process.pid);

    snprintf(member->process.name, NAME_SIZE, "%s", process ? process->name : "");
    snprintf(member->process.service, NAME_SIZE, "%s", process ? process->service : "");
    member->naming = naming_generation();
    member->inside = process != NULL;
    process_release(process);
}

static void examine(struct roster *roster, struct member *member, bool thorough, uint64_t now_ns)
{
    struct roster_process *process = &member->process;
    struct process_stat stat;

    member->gone = !process_stat_read(process->pid, &stat);
    if (member->gone) {
        member->inside = false;
        return;
    }
    if (!member->due_ns || stat.birth != process->birth)
        *member =
            (struct member){.process.pid = process->pid, .began_ns = time_between(process_stat_age(&stat), now_ns)};
    if (member->due_ns && stat.image != member->image) {
        member->began_ns = now_ns;
        *member->map_name = *member->map_service = *process->name = '\0';
    }
    uint64_t age_ns = time_between(member->began_ns, now_ns);
    bool was_due = member->due_ns <= now_ns;
    if (was_due || !age_ns)
        member->due_ns =
            now_ns + (stat.kernel ? LONGEST_INTERVAL_NS : MIN(MAX(age_ns, SHORTEST_INTERVAL_NS), LONGEST_INTERVAL_NS));
    member->image = stat.image;
    process->birth = stat.birth;
    process->threads = stat.threads;
    if (stat.kernel || stat.ended) {
        member->inside = false;
    } else if (thorough || was_due || !member->inside || now_ns - member->tested_ns >= SCOPE_TEST_LIFE_NS) {
        member->inside = is_inside(&roster->filter, member);
        member->tested_ns = now_ns;
    }
    bool renamed = *process->name && member->naming != naming_generation();
    if (renamed)
        *member->map_service = '\0';
    if (member->inside && (thorough || renamed || !*process->name || (was_due && age_ns < YOUNG_NS)))
        read_name(roster, member);
}

/* Pids are given out in rising order, so those since the last look are the only ones that can be new. */
static void add_new_processes(struct roster *roster, bool thorough, uint64_t now_ns)
{
    if (!thorough && roster->looked_ns && now_ns - roster->looked_ns < SHORTEST_INTERVAL_NS)
        return;
    uint32_t last_pid = machine_stat_read().last_pid;
    /* A container's /proc/loadavg may be made up, and a fork may be under way, so list all now and then. */
    bool listing = thorough || !roster->last_pid || last_pid - roster->last_pid > MAX_PROBED_PIDS ||
                   now_ns - roster->listed_ns > LONGEST_INTERVAL_NS;

    if (listing && !thorough && !budget_allows(&roster->young_budget, now_ns))
        return;
    if (listing) {
        uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        size_t count = procfs_list_processes(roster->listing, ROSTER_MAX_PROCESSES);
        for (size_t index = 0; index < count; index++)
            find_or_add(roster, roster->listing[index]);
        roster->listed_ns = now_ns;
        if (!thorough)
            budget_spend(&roster->young_budget, now_ns, clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
    }
    for (uint32_t pid = roster->last_pid; !listing && pid <= last_pid; pid++)
        find_or_add(roster, pid);
    roster->last_pid = last_pid;
    roster->looked_ns = now_ns;
}

static void take_sightings(struct roster *roster, uint64_t now_ns)
{
    struct sighting sighting;

    for (size_t cursor = 0; sightings_take(&roster->sightings, &cursor, &sighting);) {
        struct member *member = find_or_add(roster, sighting.pid);
        if (!member || time_between(sighting.seen_ns, now_ns) > ROSTER_ON_MAP_NS)
            continue;
        if (!member->on_map_ns || strcmp(member->map_name, sighting.name) != 0 ||
            strcmp(member->map_service, sighting.service) != 0)
            examine(roster, member, false, now_ns);
        member->on_map_ns = sighting.seen_ns;
        memcpy(member->map_name, sighting.name, NAME_SIZE);
        memcpy(member->map_service, sighting.service, NAME_SIZE);
    }
}

static bool is_on_map(const struct member *member, uint64_t now_ns)
{
    return member->on_map_ns && time_between(member->on_map_ns, now_ns) <= ROSTER_ON_MAP_NS;
}

/* Without CAP_SYS_PTRACE, /proc hides parts of a name that the probes can see. */
static const char *name_of(const struct member *member)
{
    return *member->map_name ? member->map_name : member->process.name;
}

static const char *service_of(const struct member *member)
{
    return *member->map_service ? member->map_service : member->process.service;
}

static bool is_asked_for(const struct roster *roster, const struct member *member, const struct roster_query *query,
                         uint64_t now_ns)
{
    return member->inside &&
           (!query->name || !strcmp(name_of(member), query->name) || !strcmp(service_of(member), query->name)) &&
           (!query->on_map || (is_on_map(member, now_ns) && member->process.pid != roster->own_pid));
}

/* Sockets are searched only for a process that was asked for by name or pid: doing so for all would take seconds. */
static bool has_port(struct roster *roster, struct member *member, const struct roster_query *query, uint64_t now_ns)
{
    const struct scope *scope = &roster->filter.scope;

    if (!scope->port_count || member->has_port || is_on_map(member, now_ns))
        return true;
    if (!query->name || (!query->thorough && now_ns < member->port_due_ns))
        return false;
    member->port_due_ns = member->due_ns;
    member->has_port = descriptors_use_port(member->process.pid, scope);
    return member->has_port;
}

/* A process that has not run since the last reading is as it was, which spares most reading of /proc. */
static bool measure(struct roster *roster, struct member *member, uint64_t now_ns)
{
    uint64_t cpu_ns = 0;

    member->gone = !process_stat_cpu(member->process.pid, &cpu_ns);
    if (member->gone)
        return member->inside = false;
    uint64_t read_ns = clock_read_ns(CLOCK_MONOTONIC);
    if (cpu_ns != member->process.cpu_ns)
        examine(roster, member, false, now_ns);
    member->process.cpu_ns = cpu_ns;
    member->process.read_ns = read_ns;
    return member->inside;
}

static void copy_out(const struct member *member, struct roster_process *process)
{
    *process = member->process;
    memcpy(process->name, name_of(member), NAME_SIZE);
    memcpy(process->service, service_of(member), NAME_SIZE);
}

static void forget_gone(struct roster *roster)
{
    size_t kept = 0;

    for (size_t index = 0; index < roster->count; index++) {
        if (roster->slots[index].member->gone)
            free(roster->slots[index].member);
        else
            roster->slots[kept++] = roster->slots[index];
    }
    roster->count = kept;
}

/* Examines the members that are due. The next review resumes where the budget ran out, so that none is starved. */
static void review(struct roster *roster, bool thorough, uint64_t now_ns)
{
    size_t first = array_count_below(roster->slots, roster->count, sizeof *roster->slots, roster->resume_pid);

    roster->resume_pid = 0;
    for (size_t step = 0; step < roster->count; step++) {
        struct member *member = roster->slots[(first + step) % roster->count].member;
        struct budget *budget = now_ns - member->began_ns < YOUNG_NS ? &roster->young_budget : &roster->old_budget;

        if (thorough || !member->due_ns) {
            examine(roster, member, thorough, now_ns);
        } else if (member->due_ns <= now_ns && budget_allows(budget, now_ns)) {
            uint64_t before_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
            examine(roster, member, false, now_ns);
            budget_spend(budget, now_ns, clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - before_ns);
        } else if (member->due_ns <= now_ns && !roster->resume_pid) {
            roster->resume_pid = member->process.pid;
        }
    }
    forget_gone(roster);
    roster->reviewed_ns = now_ns;
}

size_t roster_list(struct roster *roster, const struct roster_query *query, struct roster_process *processes,
                   size_t size)
{
    size_t count = 0;

    pthread_mutex_lock(&roster->lock);
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
    if (!query->on_map)
        add_new_processes(roster, query->thorough, now_ns);
    take_sightings(roster, now_ns);
    if (query->thorough || now_ns - roster->reviewed_ns >= SHORTEST_INTERVAL_NS)
        review(roster, query->thorough, now_ns);
    for (size_t index = 0; index < roster->count; index++) {
        struct member *member = roster->slots[index].member;
        if (!member->due_ns)
            examine(roster, member, false, now_ns);
        /* Measuring may show that it has become another program. */
        if (!is_asked_for(roster, member, query, now_ns) || !has_port(roster, member, query, now_ns) ||
            !measure(roster, member, now_ns) || !is_asked_for(roster, member, query, now_ns))
            continue;
        if (count < size)
            copy_out(member, &processes[count]);
        count++;
    }
    pthread_mutex_unlock(&roster->lock);
    return count;
}

static bool explain_absence(uint32_t pid, struct error *error)
{
    struct process_stat stat;
    uint64_t cpu_ns = 0;

    if (!process_stat_read(pid, &stat) || stat.ended)
        return error_set(error, "no such process: pid %u is not running", pid);
    if (stat.kernel)
        return error_set(error, "no such process: pid %u is a kernel thread", pid);
    if (!process_stat_cpu(pid, &cpu_ns))
        return error_set(error, "no such process: %u is the id of a thread; give its process's pid", pid);
    return error_set(error, "pid %u is outside the scope that talkmap was started with", pid);
}

bool roster_find_pid(struct roster *roster, uint32_t pid, struct roster_process *process, struct error *error)
{
    pthread_mutex_lock(&roster->lock);
    uint64_t now_ns = clock_read_ns(CLOCK_MONOTONIC);
    take_sightings(roster, now_ns);
    struct member *member = find_or_add(roster, pid);
    if (member)
        examine(roster, member, true, now_ns);
    bool found = member && member->inside &&
                 has_port(roster, member, &(struct roster_query){.name = name_of(member), .thorough = true}, now_ns) &&
                 measure(roster, member, now_ns);

    if (found)
        copy_out(member, process);
    pthread_mutex_unlock(&roster->lock);
    return found || explain_absence(pid, error);
}
