#include "cli/host.h"

#include <stdio.h>

#include "base/macros.h"
#include "proc/procfs/capability.h"

static const struct {
    const char *name;
    int number;
    enum host_need need;
} CAPABILITIES[] = {
    {"CAP_BPF", CAP_BPF, NEED_EBPF},
    {"CAP_PERFMON", CAP_PERFMON, NEED_EBPF},
    {"CAP_NET_ADMIN", CAP_NET_ADMIN, NEED_EBPF},
    {"CAP_NET_RAW", CAP_NET_RAW, NEED_PCAP},
    {"CAP_SYS_ADMIN", CAP_SYS_ADMIN, NEED_NETNS},
    {"CAP_SYS_PTRACE", CAP_SYS_PTRACE, NEED_OWNERS},
    {"CAP_DAC_READ_SEARCH", CAP_DAC_READ_SEARCH, NEED_OWNERS},
};

bool host_lacks_capabilities(unsigned needs, char text[HOST_CAPABILITIES_SIZE])
{
    size_t length = 0;

    text[0] = '\0';
    for (size_t index = 0; index < ARRAY_LENGTH(CAPABILITIES); index++) {
        if ((needs & CAPABILITIES[index].need) && !capability_held(CAPABILITIES[index].number))
            length += (size_t)snprintf(text + length, HOST_CAPABILITIES_SIZE - length, "%s%s", length ? ", " : "",
                                       CAPABILITIES[index].name);
    }
    return length > 0;
}
