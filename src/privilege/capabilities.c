#include "privilege/capabilities.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define MAX_CAPABILITIES 64

uint64_t capabilities_held(void)
{
    cap_t sets = cap_get_proc();
    uint64_t held = 0;

    for (cap_value_t number = 0; sets && number < MAX_CAPABILITIES; number++) {
        cap_flag_value_t value = CAP_CLEAR;
        cap_get_flag(sets, number, CAP_EFFECTIVE, &value);
        held |= (uint64_t)(value == CAP_SET) << number;
    }
    cap_free(sets);
    return held;
}

uint64_t capabilities_serving(uint64_t wanted)
{
    uint64_t held = capabilities_held();

    if (wanted & ~held & (CAPABILITY(BPF) | CAPABILITY(PERFMON)))
        wanted |= CAPABILITY(SYS_ADMIN);
    if (wanted & ~held & CAPABILITY(DAC_READ_SEARCH))
        wanted |= CAPABILITY(DAC_OVERRIDE);
    return wanted & held;
}

bool capability_held(int capability)
{
    return capabilities_serving(UINT64_C(1) << capability) != 0;
}

bool capability_reads_other_users(void)
{
    return capability_held(CAP_SYS_PTRACE) && capability_held(CAP_DAC_READ_SEARCH);
}

/* Takes all but `kept` out of the effective set, and `for_good` out of the others too. */
static bool narrow(uint64_t kept, bool for_good)
{
    cap_t sets = cap_get_proc();

    if (!sets)
        return false;
    for (cap_value_t number = 0; number < MAX_CAPABILITIES; number++) {
        if (kept >> number & 1)
            continue;
        cap_set_flag(sets, CAP_EFFECTIVE, 1, &number, CAP_CLEAR);
        if (for_good)
            cap_set_flag(sets, CAP_PERMITTED, 1, &number, CAP_CLEAR);
    }
    if (for_good)
        cap_clear_flag(sets, CAP_INHERITABLE);
    bool done = !cap_set_proc(sets);
    cap_free(sets);
    return done;
}

bool capabilities_keep(uint64_t kept)
{
    bool may_bound = capability_held(CAP_SETPCAP);

    for (cap_value_t number = 0; may_bound && number < cap_max_bits(); number++) {
        if (!(kept >> number & 1))
            cap_drop_bound(number);
    }
    return narrow(kept, true);
}

bool capabilities_reach(uint64_t capabilities, const char *path, int mode)
{
    cap_t before = cap_get_proc();
    bool refused =
        before && narrow(capabilities, false) && faccessat(AT_FDCWD, path, mode, AT_EACCESS) && errno == EACCES;

    if (before)
        cap_set_proc(before);
    cap_free(before);
    return !refused;
}
