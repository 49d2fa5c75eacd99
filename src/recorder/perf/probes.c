#include "recorder/perf/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "blocks_records.h"

/* It needs the types of the records. */
#include "blocks.skel.h"
#include "ebpf/loader.h"

#define PAGES_IN_BATCH 256

DEFINE_OPEN_SKELETON(blocks_bpf);

struct blocks_bpf *block_probes_load(bool faults)
{
    loader_quieten_libbpf();
    struct blocks_bpf *probes = open_skeleton();
    if (!probes)
        return NULL;
    bpf_program__set_autoload(probes->progs.limit_faults, faults);
    bpf_program__set_autoload(probes->progs.limit_stacks, !faults);
    bpf_program__set_autoload(probes->progs.read_registers, !faults);
    bpf_map__set_autocreate(probes->maps.fault_sites, faults);
    bpf_map__set_autocreate(probes->maps.sampled_pages, faults);
    probes->rodata->page_mask = ~(__u64)(getpagesize() - 1);
    if (!blocks_bpf__load(probes))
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
    if (!probes)
        return -1;
    bool faults = bpf_program__autoload(probes->progs.limit_faults);
    return bpf_program__fd(faults ? probes->progs.limit_faults : probes->progs.limit_stacks);
}

void block_probes_hook(struct blocks_bpf *probes, int program)
{
    if (probes)
        bpf_map_update_elem(bpf_map__fd(probes->maps.hook), &(uint32_t){0}, &program, BPF_ANY);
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

void block_probes_list_pages(const struct blocks_bpf *probes, page_taker *take, void *taker)
{
    struct page_key keys[PAGES_IN_BATCH];
    struct page_sample samples[PAGES_IN_BATCH];
    __u64 position = 0;
    int failure = !probes;

    for (void *from = NULL; !failure; from = &position) {
        __u32 count = PAGES_IN_BATCH;

        failure =
            bpf_map_lookup_batch(bpf_map__fd(probes->maps.sampled_pages), from, &position, keys, samples, &count, NULL);
        for (__u32 index = 0; index < count && (!failure || failure == -ENOENT); index++)
            take(taker, keys[index].page, samples[index].time_ns, samples[index].faults);
    }
}

uint64_t block_probes_pages_refused(const struct blocks_bpf *probes)
{
    return probes ? probes->bss->pages_refused : 0;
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

    if (!probes || !loader_read_thread(probes->progs.read_registers, tid, &saved, sizeof saved) ||
        saved.values[SAVED_PC] != sample->pc || saved.values[SAVED_SP] != sample->registers[REGISTER_SP])
        return;
    for (size_t number = 0; number < REGISTER_COUNT; number++) {
        sample->registers[number] = saved.values[saved_index(number)];
        sample->known |= UINT32_C(1) << number;
    }
}
