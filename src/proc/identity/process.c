#include "proc/identity/process.h"

#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/pattern.h"
#include "proc/identity/home.h"
#include "proc/identity/launcher.h"
#include "proc/identity/name.h"
#include "proc/identity/service.h"
#include "proc/identity/words.h"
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
    struct process_files parents[2];
};

struct named_block {
    struct process process;
    const char *own_service; /* for when no rule names it */
    bool own_service_parts_nodes;
    uint32_t generation; /* of the naming that was last applied */
    const char *traits[TRAITS];
    char given_service[SERVICE_SIZE];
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

/* Asks /proc for what the facts leave open, if the process is still there. Returns the facts that named it. */
static struct process_facts find_name(struct process_namer *namer, struct process_facts facts, char name[NAME_SIZE],
                                      struct slice *script)
{
    if (facts.pid && facts.arguments.length >= LONG_ARGUMENTS && facts.arguments.data != namer->subject.arguments) {
        struct slice whole = process_files_arguments(&namer->subject, facts.pid);
        /* The pid may have gone to another program since. A probe may have ended the cut with a NUL. */
        if (slice_starts_with(whole, slice_head(facts.arguments, facts.arguments.length - 1)))
            facts.arguments = whole;
    }
    name_process(&facts, name, script);

    uint32_t pid = facts.pid;
    for (int i = 0; i < MAX_GENERATIONS && pid && (name_is_parents(&facts) || launcher_is_parents(&facts)); i++) {
        struct process_facts parent;
        /* The parent's facts take the place of the grandchild's, which are no longer needed. */
        if (!process_files_facts(&namer->parents[i % 2], pid = process_parent(pid), &parent) ||
            !(launcher_is_parents(&facts) ||
              slice_starts_with(word_last_part(parent.executable_path), SLICE("python"))))
            break;
        facts.arguments = parent.arguments;
        facts.command = parent.command;
        name_process(&facts, name, script);
    }
    return facts;
}

/* With spaces between the arguments. Of a long one, as with a class path, both ends are kept. */
static struct slice join_arguments(struct slice arguments, char text[PATTERN_MAX_SUBJECT])
{
    size_t head = MIN(arguments.length, PATTERN_MAX_SUBJECT / 2);
    size_t tail = MIN(arguments.length - head, PATTERN_MAX_SUBJECT / 2);
    size_t length = head + tail;

    for (size_t at = 0; at < length; at++) {
        char byte = arguments.data[at < head ? at : arguments.length - length + at];
        text[at] = (char)(byte ? byte : ' ');
    }
    while (length && text[length - 1] == ' ')
        length--;
    return (struct slice){text, length};
}

struct text_field {
    size_t offset; /* of its pointer */
    struct slice text;
};

/* One block holds the process and its strings. */
static struct named_block *assemble(const struct text_field *fields, size_t count)
{
    size_t size = sizeof(struct named_block);

    for (size_t i = 0; i < count; i++)
        size += fields[i].text.length + 1;
    struct named_block *block = calloc(1, size);
    if (!block)
        return NULL;

    char *next = (char *)(block + 1);
    for (size_t i = 0; i < count; i++) {
        memcpy((char *)block + fields[i].offset, &next, sizeof next);
        if (fields[i].text.length)
            memcpy(next, fields[i].text.data, fields[i].text.length);
        next += fields[i].text.length + 1;
    }
    return block;
}

#define FIELD(member, text) ((struct text_field){offsetof(struct named_block, member), (text)})

static struct process *complete(struct named_block *block, uint32_t pid, bool parts_nodes)
{
    if (!block)
        return NULL;
    struct process *process = &block->process;
    block->traits[TRAIT_UNIT] = process->unit;
    block->traits[TRAIT_USER] = process->user;
    block->traits[TRAIT_CONTAINER] = process->container;
    process->service = block->own_service;
    process->service_parts_nodes = block->own_service_parts_nodes = parts_nodes;
    process->references = 1;
    process->pid = pid;
    process_rename(process);
    return process;
}

struct process *process_create(struct process_namer *namer, const struct process_facts *given)
{
    struct cgroup_place place = cgroup_parse(given->cgroup);
    char name[NAME_SIZE];
    char home[HOME_SIZE];
    char service[SERVICE_SIZE];
    char cmdline[PATTERN_MAX_SUBJECT];
    struct service_clues clues = {.name = name, .place = &place};
    struct process_facts facts = find_name(namer, *given, name, &clues.script);

    clues.facts = &facts;
    clues.container_hostname = homes_steady_hostname(&namer->homes, facts.hostname, &place);
    bool parts_nodes = service_find(&clues, service);
    /* A command line may hold secrets, so it is kept only where a rule can ask for it. */
    struct slice arguments = naming_generation() ? join_arguments(facts.arguments, cmdline) : SLICE("");
    homes_find(&namer->homes, &namer->parents[0], given, &place, name, home);
    const struct text_field fields[] = {
        FIELD(process.name, slice_of(name)),
        FIELD(process.user, slice_of(find_user(namer, facts.uid))),
        FIELD(process.unit, slice_head(place.unit, UNIT_MAX_LENGTH)),
        FIELD(process.container, slice_of(place.container)),
        FIELD(process.pod_uid, slice_of(place.pod_uid)),
        FIELD(process.home, slice_of(home)),
        FIELD(own_service, slice_of(service)),
        FIELD(traits[TRAIT_CMDLINE], arguments),
        FIELD(traits[TRAIT_EXE], word_without_suffix(facts.executable_path, SLICE(" (deleted)"))),
        FIELD(traits[TRAIT_CWD], word_without_suffix(facts.folder_path, SLICE(" (deleted)"))),
        FIELD(traits[TRAIT_CONTAINER_HOSTNAME], clues.container_hostname),
    };

    return complete(assemble(fields, ARRAY_LENGTH(fields)), facts.pid, parts_nodes);
}

struct process *process_create_forked(const struct process *parent, uint32_t pid)
{
    const struct named_block *block = CONTAINER_OF(parent, const struct named_block, process);
#define COPY(field) FIELD(field, slice_of(block->field))
    const struct text_field fields[] = {
        COPY(process.name),
        COPY(process.user),
        COPY(process.unit),
        COPY(process.container),
        COPY(process.pod_uid),
        COPY(process.home),
        COPY(own_service),
        COPY(traits[TRAIT_CMDLINE]),
        COPY(traits[TRAIT_EXE]),
        COPY(traits[TRAIT_CWD]),
        COPY(traits[TRAIT_CONTAINER_HOSTNAME]),
    };

    return complete(assemble(fields, ARRAY_LENGTH(fields)), pid, block->own_service_parts_nodes);
}

void process_rename(struct process *process)
{
    uint32_t generation = naming_generation();

    if (!process || !generation)
        return;
    struct named_block *block = CONTAINER_OF(process, struct named_block, process);
    if (block->generation == generation)
        return;
    block->generation = generation;
    bool given = naming_find_process(block->traits, block->given_service) &&
                 strcmp(block->given_service, block->own_service) != 0;
    process->service = given ? block->given_service : block->own_service;
    process->service_parts_nodes = given || block->own_service_parts_nodes;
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
