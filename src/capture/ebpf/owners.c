#include "capture/ebpf/owners.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/macros.h"
#include "base/table.h"
#include "proc/identity/process.h"
#include "proc/identity/words.h"

#define READ_SLOT_COUNT 1024
#define MAX_LISTENERS 16384

struct known_process {
    uint64_t key;
    struct process *process;
};

struct listener_place {
    uint32_t ip[4];
    uint32_t netns;
    uint32_t port;
};

struct listener {
    struct table_link link;
    struct listener_place place;
    uint32_t sockets; /* SO_REUSEPORT allows several */
    struct process *process;
};

struct ebpf_owners {
    struct counters *counters;
    struct process_namer *namer;
    struct table listeners;
    /* Mirrors the kernel's `announced`, so it holds exactly the processes that the kernel won't report again. */
    struct known_process announced[PROCESS_SLOT_COUNT];
    /* Those that were found in /proc. */
    struct known_process read[READ_SLOT_COUNT];
    struct known_process last_pid;
};

struct ebpf_owners *ebpf_owners_create(struct counters *counters)
{
    struct ebpf_owners *owners = calloc(1, sizeof *owners);

    if (!owners)
        return NULL;
    owners->counters = counters;
    owners->namer = process_namer_create();
    if (owners->namer && table_init(&owners->listeners))
        return owners;
    ebpf_owners_destroy(owners);
    return NULL;
}

static void remove_listener(struct ebpf_owners *owners, struct listener *listener)
{
    table_remove(&owners->listeners, &listener->link);
    process_release(listener->process);
    free(listener);
}

void ebpf_owners_destroy(struct ebpf_owners *owners)
{
    if (!owners)
        return;
    for (struct table_link *link = table_next(&owners->listeners, NULL), *next; link; link = next) {
        next = table_next(&owners->listeners, link);
        remove_listener(owners, CONTAINER_OF(link, struct listener, link));
    }
    for (size_t index = 0; index < PROCESS_SLOT_COUNT; index++)
        process_release(owners->announced[index].process);
    for (size_t index = 0; index < READ_SLOT_COUNT; index++)
        process_release(owners->read[index].process);
    process_release(owners->last_pid.process);
    table_destroy(&owners->listeners);
    process_namer_destroy(owners->namer);
    free(owners);
}

static struct process *remember(struct known_process *slot, uint64_t key, struct process *process)
{
    process_release(slot->process);
    *slot = (struct known_process){key, process};
    return process;
}

#define FIELD_TEXT(field) ((struct slice){(field), strnlen((field), sizeof(field))})

/* The path lies at the end of `text`. */
static struct slice join_path(const struct path_record *record, char text[sizeof record->parts])
{
    struct words parts = {{record->parts, MIN(record->length, sizeof record->parts - 1)}, '\0'};
    size_t start = sizeof record->parts;

    for (struct slice part; words_next(&parts, &part);) {
        start -= part.length + 1;
        text[start] = '/';
        memcpy(text + start + 1, part.data, part.length);
    }
    return (struct slice){text + start, sizeof record->parts - start};
}

void ebpf_owners_add_process(struct ebpf_owners *owners, const struct process_record *record)
{
    char cgroup[sizeof record->cgroup + 1];
    char executable[sizeof record->executable.parts];
    char folder[sizeof record->folder.parts];
    size_t length = 0;

    for (size_t level = MIN(record->cgroup_levels, PROCESS_CGROUP_LEVELS); level--;)
        length += (size_t)snprintf(cgroup + length, sizeof cgroup - length, "/%.*s", PROCESS_CGROUP_NAME_SIZE - 1,
                                   record->cgroup[level]);
    struct process_facts facts = {
        .pid = record->owner.pid,
        .uid = record->owner.uid,
        .arguments = {record->arguments, MIN(record->arguments_length, sizeof record->arguments)},
        .executable_path = join_path(&record->executable, executable),
        .folder_path = join_path(&record->folder, folder),
        .command = FIELD_TEXT(record->owner.command),
        .cgroup = {cgroup, length},
        .hostname = FIELD_TEXT(record->hostname),
    };

    process_facts_take_variable(&facts, FIELD_TEXT(record->service_name));
    process_facts_take_variable(&facts, FIELD_TEXT(record->resource_attributes));
    struct owner forker = {.key = record->parent_key, .pid = record->parent_pid, .uid = facts.uid};
    memcpy(forker.command, record->owner.command, sizeof forker.command);
    const struct process *parent = ebpf_owners_find(owners, &forker);
    struct process *process = parent ? process_create_forked(parent, facts.pid) : process_create(owners->namer, &facts);
    remember(&owners->announced[record->owner.key % PROCESS_SLOT_COUNT], record->owner.key, process);
}

struct process *ebpf_owners_find(struct ebpf_owners *owners, const struct owner *owner)
{
    struct known_process *announced = &owners->announced[owner->key % PROCESS_SLOT_COUNT];
    struct known_process *read = &owners->read[owner->key % READ_SLOT_COUNT];

    if (!owner->key)
        return NULL;
    if (announced->key == owner->key)
        return announced->process;
    if (read->key == owner->key)
        return read->process;
    struct process *process = owner->pid ? process_read(owners->namer, owner->pid) : NULL;
    if (!process) {
        struct process_facts facts = {.pid = owner->pid, .uid = owner->uid, .command = FIELD_TEXT(owner->command)};
        process = process_create(owners->namer, &facts);
    }
    return remember(read, owner->key, process);
}

struct process *ebpf_owners_find_pid(struct ebpf_owners *owners, uint32_t pid)
{
    if (!pid)
        return NULL;
    if (owners->last_pid.key == pid)
        return owners->last_pid.process;
    return remember(&owners->last_pid, pid, process_read(owners->namer, pid));
}

static struct listener_place place_of(const struct endpoints *endpoints, bool wildcard)
{
    struct listener_place place = {.netns = endpoints->netns, .port = endpoints->local_port};

    if (!wildcard)
        memcpy(place.ip, endpoints->local_ip, sizeof place.ip);
    return place;
}

static struct listener *find_listener(const struct ebpf_owners *owners, const struct listener_place *place)
{
    uint64_t hash = hash_bytes(owners->listeners.seed, place, sizeof *place);

    table_for_each_match (struct listener, listener, link, &owners->listeners, hash) {
        if (!memcmp(&listener->place, place, sizeof *place))
            return listener;
    }
    return NULL;
}

void ebpf_owners_add_listener(struct ebpf_owners *owners, const struct socket_record *record)
{
    struct address address = party_of_local(&record->endpoints, NULL).address;
    struct listener_place place = place_of(&record->endpoints, address_is_wildcard(&address));
    struct listener *listener = find_listener(owners, &place);

    if (record->flags & SOCKET_CLOSED) {
        if (listener && !--listener->sockets)
            remove_listener(owners, listener);
        return;
    }
    /* The scan reports a listener once for each process that holds it. */
    if (listener && (record->flags & SOCKET_SCANNED))
        return;
    if (!listener) {
        listener = owners->listeners.count < MAX_LISTENERS ? calloc(1, sizeof *listener) : NULL;
        if (!listener) {
            counters_hit_limit(owners->counters, LIMIT_LISTENERS, 1);
            return;
        }
        listener->place = place;
        table_insert(&owners->listeners, &listener->link, hash_bytes(owners->listeners.seed, &place, sizeof place));
    }
    struct process *process = process_hold(ebpf_owners_find(owners, &record->owner));
    process_release(listener->process);
    listener->process = process;
    listener->sockets++;
}

struct process *ebpf_owners_find_listener(struct ebpf_owners *owners, const struct endpoints *accepted)
{
    struct listener_place place = place_of(accepted, false);
    const struct listener *listener = find_listener(owners, &place);

    if (!listener) {
        place = place_of(accepted, true);
        listener = find_listener(owners, &place);
    }
    return listener ? listener->process : NULL;
}
