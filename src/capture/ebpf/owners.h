#ifndef TALKMAP_CAPTURE_EBPF_OWNERS_H
#define TALKMAP_CAPTURE_EBPF_OWNERS_H

#include "records.h"
#include "talkmap/conversation.h"
#include "talkmap/counters.h"

/* The processes that the probes have described, and who listens where. */
struct ebpf_owners;

/* NULL if memory ran out. */
struct ebpf_owners *ebpf_owners_create(struct counters *counters);
/* Accepts NULL. */
void ebpf_owners_destroy(struct ebpf_owners *owners);

void ebpf_owners_add_process(struct ebpf_owners *owners, const struct process_record *record);
void ebpf_owners_add_listener(struct ebpf_owners *owners, const struct socket_record *record);

/* Each gives NULL or a process that is borrowed until the next call here. */
struct process *ebpf_owners_find(struct ebpf_owners *owners, const struct owner *owner);
struct process *ebpf_owners_find_listener(struct ebpf_owners *owners, const struct endpoints *accepted);
struct process *ebpf_owners_find_pid(struct ebpf_owners *owners, uint32_t pid);

static inline struct party party_of_local(const struct endpoints *endpoints, struct process *process)
{
    return (struct party){process, address_from_ipv6(endpoints->local_ip, endpoints->local_port), endpoints->netns};
}

static inline struct party party_of_remote(const struct endpoints *endpoints, struct process *process)
{
    return (struct party){process, address_from_ipv6(endpoints->remote_ip, endpoints->remote_port), endpoints->netns};
}

#endif
