#include "proc/identity/process.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "proc/identity/home.h"
#include "proc/identity/name.h"
#include "proc/procfs/stat.h"

#define MAX_USERS 256
#define USER_SIZE 64
#define UNIT_MAX_LENGTH 255
/* A probe copies about 1 KiB of the arguments, so this many may be only their beginning. */
#define LONG_ARGUMENTS 500
/* A worker, its fork server and the program. */
#define MAX_GENERATIONS 3

struct user {
    uint32_t uid;
    char name[USER_SIZE]; /* empty in a free slot */
};

struct process_namer {
    struct user users[MAX_USERS]; /* by uid modulo the cap */
    struct homes homes;
    struct process_files subject; /* of the process being read */
    struct process_files scratch; /* of any other */
};

struct process_namer *process_namer_create(void)
{
    struct process_namer *namer = calloc(1, sizeof *namer);
    if (namer)
        gethostname(namer->homes.hostname, sizeof namer->homes.hostname - 1);
    return namer;
}

void process_namer_destroy(struct process_namer *namer)
{
    free(namer);
}

/* Reads the file itself: getpwuid may ask a directory server, which would stall capture and add traffic. */
static void read_user(struct user *user, uint32_t uid)
{
    FILE *file = fopen("/etc/passwd", "re");
    char line[4 * KIB];
    struct passwd entry;
    struct passwd *found;

    user->uid = uid;
    snprintf(user->name, sizeof user->name, "%u", uid);
    if (!file)
        return;
    while (fgetpwent_r(file, &entry, line, sizeof line, &found) == 0) {
        /* Lines that begin with + or - refer to NIS and carry no uid. */
        if (entry.pw_uid == uid && !strchr("+-", entry.pw_name[0])) {
            snprintf(user->name, sizeof user->name, "%s", entry.pw_name);
            break;
        }
    }
    fclose(file);
}

static const char *find_user(struct process_namer *namer, uint32_t uid)
{
    struct user *user = &namer->users[uid % MAX_USERS];
    if (!user->name[0] || user->uid != uid)
        read_user(user, uid);
    return user->name;
}

/* Asks /proc for what the facts leave open, if the process is still there. */
static void find_name(struct process_namer *namer, struct process_facts facts, char name[NAME_SIZE])
{
    if (facts.pid && facts.arguments.length >= LONG_ARGUMENTS && facts.arguments.data != namer->subject.arguments) {
        struct slice whole = process_files_arguments(&namer->scratch, facts.pid);
        /* The pid may have gone to another program since. A probe may have ended the cut with a NUL. */
        if (slice_starts_with(whole, slice_head(facts.arguments, facts.arguments.length - 1)))
            facts.arguments = whole;
    }
    name_process(&facts, name);

    for (int i = 0; i < MAX_GENERATIONS && facts.pid && name_is_parents(&facts); i++) {
        struct process_facts parent;
        if (!process_files_facts(&namer->scratch, process_parent(facts.pid), &parent) ||
            !slice_starts_with(parent.executable, SLICE("python")))
            break;
        facts = parent;
        name_process(&facts, name);
    }
}

/* One block holds the process and its strings. */
static struct process *assemble(uint32_t pid, const char *name, const char *user, const struct cgroup_place *place,
                                const char *home)
{
    const struct slice texts[] = {
        slice_of(name),           slice_of(user), slice_head(place->unit, UNIT_MAX_LENGTH), slice_of(place->container),
        slice_of(place->pod_uid), slice_of(home)};
    size_t size = sizeof(struct process);

    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
        size += texts[i].length + 1;
    struct process *process = calloc(1, size);
    if (!process)
        return NULL;

    const char **fields[] = {&process->name,      &process->user,    &process->unit,
                             &process->container, &process->pod_uid, &process->home};
    char *next = (char *)(process + 1);
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        *fields[i] = memcpy(next, texts[i].data, texts[i].length);
        next += texts[i].length + 1;
    }
    process->service = process->name;
    process->references = 1;
    process->pid = pid;
    return process;
}

struct process *process_create(struct process_namer *namer, const struct process_facts *facts)
{
    struct cgroup_place place = cgroup_parse(facts->cgroup);
    char name[NAME_SIZE];
    char home[HOME_SIZE];

    find_name(namer, *facts, name);
    homes_find(&namer->homes, &namer->scratch, facts, &place, name, home);
    return assemble(facts->pid, name, find_user(namer, facts->uid), &place, home);
}

struct process *process_read(struct process_namer *namer, uint32_t pid)
{
    struct process_facts facts;
    return process_files_facts(&namer->subject, pid, &facts) ? process_create(namer, &facts) : NULL;
}

struct process *process_hold(struct process *process)
{
    if (process)
        process->references++;
    return process;
}

void process_release(struct process *process)
{
    if (process && --process->references == 0)
        free(process);
}
