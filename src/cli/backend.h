#ifndef TALKMAP_CLI_BACKEND_H
#define TALKMAP_CLI_BACKEND_H

#include "capture/source.h"
#include "cli/command.h"

enum backend {
    BACKEND_AUTO,
    BACKEND_EBPF,
    BACKEND_PCAP,
};

/* Where to capture, and what. Zeroed: the whole machine, through eBPF or else pcap. */
struct backend_settings {
    size_t choice; /* of enum backend */
    const char *names_path;
    /* The flags fill all but `flow` and `counters`. */
    struct source_options source;
};

/* The flags that choose and tune a live backend. */
extern const struct flag BACKEND_FLAGS[];

/* Refuses flags that contradict each other, then verifies the scope. It opens no source. */
enum exit_status backend_verify(const struct backend_settings *settings, struct error *error);

/* The live backend that the flags ask for: `-i` implies pcap. */
enum backend backend_wanted(const struct backend_settings *settings);

/* Opens the file or the live backend of verified settings, and logs why `auto` fell back. */
struct source *backend_open(const struct backend_settings *settings, struct flow *flow, struct counters *counters,
                            struct error *error);

/* Whether `backend`, eBPF or pcap, would open. It attaches nothing, and notes in `counters` what would be unseen. */
bool backend_check(const struct backend_settings *settings, enum backend backend, struct counters *counters,
                   struct error *error);

/* The capabilities that each way of capturing needs, by name, for error messages. */

enum backend_need {
    NEED_EBPF = 1,
    NEED_PCAP = 2,
    NEED_NETNS = 4,  /* pcap, to enter another namespace */
    NEED_OWNERS = 8, /* pcap, to name other users' processes */
};

#define CAPABILITIES_TEXT_SIZE 160

/* Lists the capabilities for `needs` (of enum backend_need) that this process lacks. False if it lacks none. */
bool backend_lacks_capabilities(unsigned needs, char text[CAPABILITIES_TEXT_SIZE]);
/* The capabilities (of enum backend_need) without which `backend` can't open. */
unsigned backend_needs(const struct backend_settings *settings, enum backend backend);

#endif
