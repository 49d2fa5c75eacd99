#include "proc/procfs/capability.h"

#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

bool capability_held(int capability)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    uint64_t any_of = UINT64_C(1) << capability;

    if (capability == CAP_BPF || capability == CAP_PERFMON)
        any_of |= UINT64_C(1) << CAP_SYS_ADMIN;
    if (capability == CAP_DAC_READ_SEARCH)
        any_of |= UINT64_C(1) << CAP_DAC_OVERRIDE;
    return syscall(SYS_capget, &header, sets) || (((uint64_t)sets[1].effective << 32 | sets[0].effective) & any_of);
}

bool capability_reads_other_users(void)
{
    return capability_held(CAP_SYS_PTRACE) && capability_held(CAP_DAC_READ_SEARCH);
}
