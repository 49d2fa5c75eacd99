#include "privilege/confinement.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/macros.h"
#include "base/thread.h"
#include "privilege/call_filter.h"
#include "privilege/capabilities.h"
#include "privilege/helper.h"

#define READS_PROCESSES (CAPABILITY(SYS_PTRACE) | CAPABILITY(DAC_READ_SEARCH))

/* docs/security.md says what each is for. */
static const struct {
    enum work work;
    uint64_t own;
    uint64_t helper;
} NEEDS[] = {
    {WORK_PROCESSES, READS_PROCESSES, CAPABILITY(SYS_ADMIN)},
    {WORK_EBPF, CAPABILITY(BPF), 0},
    {WORK_PCAP, CAPABILITY(NET_ADMIN), CAPABILITY(SYS_ADMIN) | CAPABILITY(NET_ADMIN)},
    {WORK_TLS, CAPABILITY(PERFMON) | CAPABILITY(LEASE) | CAPABILITY(IPC_LOCK),
     CAPABILITY(SYS_ADMIN) | CAPABILITY(PERFMON) | READS_PROCESSES},
    {WORK_PROFILES, CAPABILITY(BPF) | CAPABILITY(PERFMON) | CAPABILITY(SYSLOG) | CAPABILITY(IPC_LOCK),
     CAPABILITY(SYS_ADMIN) | CAPABILITY(PERFMON) | READS_PROCESSES | CAPABILITY(SETUID) | CAPABILITY(SETGID) |
         CAPABILITY(KILL)},
    {WORK_FOREIGN_INPUT, 0, CAPABILITY(DAC_READ_SEARCH)},
    {WORK_FOREIGN_OUTPUT, 0, CAPABILITY(DAC_OVERRIDE) | CAPABILITY(FOWNER)},
};

static struct {
    bool pending; /* prepared, and not yet entered */
    unsigned work;
    uint64_t for_paths;
} confinement;

static uint64_t needed(unsigned work, bool by_helper)
{
    uint64_t wanted = by_helper ? 0 : confinement.for_paths;

    for (size_t index = 0; index < ARRAY_LENGTH(NEEDS); index++) {
        if (NEEDS[index].work & work)
            wanted |= by_helper ? NEEDS[index].helper : NEEDS[index].own;
    }
    return capabilities_serving(wanted);
}

/* Only the thread that captures uses pcap's. */
static void confine_new_thread(void)
{
    capabilities_keep(needed(confinement.work & ~(unsigned)WORK_PCAP, false));
}

/* SQLite opens its files by itself, so the helper can't stand in. */
static void keep_way_to(const char *path, int mode)
{
    if (path && !capabilities_reach(needed(confinement.work, false), path, mode))
        confinement.for_paths |= CAPABILITY(DAC_READ_SEARCH);
    if (path && !capabilities_reach(needed(confinement.work, false), path, mode))
        confinement.for_paths |= CAPABILITY(DAC_OVERRIDE);
}

static bool is_foreign_output(const char *path, uint64_t kept)
{
    char folder[PATH_MAX];
    struct stat status;

    if (!path || stat(path, &status) || !S_ISREG(status.st_mode))
        return false;
    snprintf(folder, sizeof folder, "%s", path);
    return status.st_uid != geteuid() || !capabilities_reach(kept, dirname(folder), W_OK | X_OK);
}

static unsigned find_foreign_files(const struct confinement_plan *plan, uint64_t kept)
{
    unsigned work = is_foreign_output(plan->output, kept) ? WORK_FOREIGN_OUTPUT : 0;

    for (size_t index = 0; index < plan->input_count && !(work & WORK_FOREIGN_INPUT); index++)
        work |= capabilities_reach(kept, plan->inputs[index], R_OK) ? 0 : WORK_FOREIGN_INPUT;
    return work | (plan->keylog && !capabilities_reach(kept, plan->keylog, R_OK) ? WORK_FOREIGN_INPUT : 0);
}

bool confinement_prepare(const struct confinement_plan *plan, struct error *error)
{
    confinement.work = plan->work;
    confinement.pending = true;
    if (!capabilities_held())
        return true;
    keep_way_to(plan->folder, R_OK | W_OK | X_OK);
    for (size_t index = 0; index < CONFINEMENT_MAX_REREAD; index++)
        keep_way_to(plan->reread[index], R_OK);

    uint64_t kept = needed(plan->work, false);
    struct helper_brief brief = {plan->work | find_foreign_files(plan, kept), plan->inputs, plan->input_count,
                                 plan->output, plan->keylog};
    uint64_t lent = needed(brief.work, true);
    /* Entering a namespace is the helper's job even where we keep the capability: our filter forbids it. */
    if (((lent & ~kept) || (lent & CAPABILITY(SYS_ADMIN))) && !helper_start(&brief, lent, error))
        return false;
    thread_set_first_step(confine_new_thread);
    return true;
}

void confinement_enter(unsigned unused)
{
    unsigned work = confinement.work & ~unused;
    struct error error;

    if (!confinement.pending)
        return;
    confinement.pending = false;
    if (capabilities_held() && !capabilities_keep(needed(work, false)))
        log_line("it keeps more capabilities than it needs, since the system refuses capset: %m");
    if (!call_filter_install(work, &error))
        log_line("it runs without its own filter of system calls, which the system refuses: %s", error.text);
}

bool confinement_begin(const struct confinement_plan *plan, struct error *error)
{
    if (!confinement_prepare(plan, error))
        return false;
    confinement_enter(0);
    return true;
}
