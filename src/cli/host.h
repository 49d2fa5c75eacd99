#ifndef TALKMAP_CLI_HOST_H
#define TALKMAP_CLI_HOST_H

#include <stdbool.h>

/* The capabilities that each way of capturing needs, by name, for error messages. */

enum host_need {
    NEED_EBPF = 1,
    NEED_PCAP = 2,
    NEED_NETNS = 4,  /* pcap, to enter another namespace */
    NEED_OWNERS = 8, /* pcap, to name other users' processes */
};

#define HOST_CAPABILITIES_SIZE 160

/* Lists the capabilities for `needs` (of enum host_need) that this process lacks. False if it lacks none. */
bool host_lacks_capabilities(unsigned needs, char text[HOST_CAPABILITIES_SIZE]);

#endif
