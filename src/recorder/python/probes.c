#include "recorder/python/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"
#include "ebpf/loader.h"
#include "python.skel.h"
#include "recorder/python/pending.h"

#define RING_BYTES_FOR_CPU (512 * KIB)
#define MAX_RING_BYTES (8 * MIB)

DEFINE_OPEN_SKELETON(python_bpf);

struct python_probes {
    struct python_bpf *skeleton;
    struct ring_buffer *ring;
    struct python_pending pending;
};

static int take_stack(void *pending, void *record, size_t size)
{
    python_pending_add(pending, (struct slice){record, size});
    return 0;
}

static bool load(struct python_probes *probes)
{
    size_t wanted = MIN(RING_BYTES_FOR_CPU * (size_t)sysconf(_SC_NPROCESSORS_ONLN), MAX_RING_BYTES);
    uint32_t bytes = RING_BYTES_FOR_CPU;

    while (bytes < wanted)
        bytes *= 2;
    loader_quieten_libbpf();
    probes->skeleton = open_skeleton();
    if (!probes->skeleton)
        return false;
    loader_fit_maps(probes->skeleton->obj);
    if (bpf_map__set_max_entries(probes->skeleton->maps.stacks, bytes) || python_bpf__load(probes->skeleton))
        return false;
    probes->ring = ring_buffer__new(bpf_map__fd(probes->skeleton->maps.stacks), take_stack, &probes->pending, NULL);
    return probes->ring != NULL;
}

struct python_probes *python_probes_load(void)
{
    struct python_probes *probes = calloc(1, sizeof *probes);

    if (!probes)
        return NULL;
    list_init(&probes->pending.stacks);
    if (load(probes))
        return probes;
    int cause = errno;
    python_probes_destroy(probes);
    errno = cause;
    return NULL;
}

void python_probes_destroy(struct python_probes *probes)
{
    if (!probes)
        return;
    python_pending_clear(&probes->pending);
    ring_buffer__free(probes->ring);
    python_bpf__destroy(probes->skeleton);
    free(probes);
}

int python_probes_program(const struct python_probes *probes)
{
    return bpf_program__fd(probes->skeleton->progs.take_frames);
}

bool python_probes_follow(struct python_probes *probes, uint32_t pid, const struct python_layout *layout)
{
    struct python_thread thread;

    return python_probes_read_thread(probes, pid, &thread) &&
           !bpf_map_update_elem(bpf_map__fd(probes->skeleton->maps.layouts), &thread.process, layout, BPF_ANY);
}

bool python_probes_take(struct python_probes *probes, const struct raw_stack *sample, struct python_stack *stack)
{
    ring_buffer__consume(probes->ring);
    return python_pending_take(&probes->pending, sample->time_ns, sample->user.pc, sample->user.registers[REGISTER_SP],
                               stack);
}

bool python_probes_read_thread(struct python_probes *probes, uint32_t tid, struct python_thread *thread)
{
    return loader_read_thread(probes->skeleton->progs.read_thread, tid, thread, sizeof *thread);
}
