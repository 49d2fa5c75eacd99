#include "recorder/perf/probes.h"

#include <bpf/bpf.h>
#include <unistd.h>

#include "blocks_records.h"

/* It needs the types of the records. */
#include "blocks.skel.h"
#include "ebpf/loader.h"

DEFINE_OPEN_SKELETON(blocks_bpf);

struct blocks_bpf *block_probes_load(void)
{
    loader_quieten_libbpf();
    struct blocks_bpf *probes = open_skeleton();
    if (probes && !blocks_bpf__load(probes))
        return probes;
    blocks_bpf__destroy(probes);
    return NULL;
}

void block_probes_destroy(struct blocks_bpf *probes)
{
    blocks_bpf__destroy(probes);
}

int block_probes_filter(const struct blocks_bpf *probes)
{
    return probes ? bpf_program__fd(probes->progs.limit_stacks) : -1;
}

void block_probes_grant(struct blocks_bpf *probes, int cpu, int64_t room, int64_t reserve)
{
    if (!probes || cpu >= BLOCKS_MAX_CPUS)
        return;
    probes->bss->cpus[cpu].room = room;
    probes->bss->cpus[cpu].reserve = reserve;
}

bool block_probes_skipped(const struct blocks_bpf *probes, const struct stack_sample *sample)
{
    return probes && probes->bss->sites[block_site_slot(sample->pc, sample->registers[REGISTER_SP])].skipped;
}

static bool read_saved(struct blocks_bpf *probes, uint32_t tid, struct saved_registers *saved)
{
    int link = loader_link_to_thread(probes->progs.read_registers, tid);

    if (link < 0)
        return false;
    int iterator = bpf_iter_create(link);
    bool found = iterator >= 0 && read(iterator, saved, sizeof *saved) == sizeof *saved;
    if (iterator >= 0)
        close(iterator);
    close(link);
    return found;
}

static size_t saved_index(size_t dwarf_number)
{
#if defined(__aarch64__)
    return dwarf_number;
#else
    static const uint8_t INDEXES[REGISTER_COUNT] = {10, 12, 11, 5, 13, 14, 4, SAVED_SP, 9, 8, 7, 6, 3, 2, 1, 0};

    return INDEXES[dwarf_number];
#endif
}

void block_probes_complete(struct blocks_bpf *probes, uint32_t tid, struct stack_sample *sample)
{
    struct saved_registers saved;

    if (!probes || !read_saved(probes, tid, &saved) || saved.values[SAVED_PC] != sample->pc ||
        saved.values[SAVED_SP] != sample->registers[REGISTER_SP])
        return;
    for (size_t number = 0; number < REGISTER_COUNT; number++) {
        sample->registers[number] = saved.values[saved_index(number)];
        sample->known |= UINT32_C(1) << number;
    }
}
