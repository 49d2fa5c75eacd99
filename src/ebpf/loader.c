#include "ebpf/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/macros.h"

#define LRU_ENTRIES_FOR_CPU 128
#define TOLERATED_SHARE 8 /* an eighth is less than the buckets would cost, which double */

static int print_if_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level != LIBBPF_DEBUG && getenv("TALKMAP_DEBUG") ? vfprintf(stderr, format, arguments) : 0;
}

void loader_quieten_libbpf(void)
{
    libbpf_set_print(print_if_debugging);
}

bool loader_kernel_is_before(unsigned long major, unsigned long minor)
{
    struct utsname host;
    char *rest = NULL;

    if (uname(&host))
        return false;
    unsigned long own = strtoul(host.release, &rest, 10);
    return own < major || (own == major && strtoul(rest + (*rest == '.'), NULL, 10) < minor);
}

void loader_fit_maps(struct bpf_object *object)
{
    uint32_t hoarded = LRU_ENTRIES_FOR_CPU * (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
    struct bpf_map *map;

    bpf_object__for_each_map(map, object)
    {
        uint32_t entries = bpf_map__max_entries(map);
        /* One entry marks a map that is not used. */
        if (bpf_map__type(map) == BPF_MAP_TYPE_LRU_HASH && entries > 1 && hoarded > entries / TOLERATED_SHARE)
            bpf_map__set_max_entries(map, entries + hoarded);
    }
}

int loader_link_to_thread(const struct bpf_program *iterator, uint32_t tid)
{
    union bpf_iter_link_info only = {.task.tid = tid};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &only, .iter_info_len = sizeof only);

    return bpf_link_create(bpf_program__fd(iterator), 0, BPF_TRACE_ITER, &options);
}

bool loader_read_thread(const struct bpf_program *iterator, uint32_t tid, void *record, size_t size)
{
    int link = loader_link_to_thread(iterator, tid);

    if (link < 0)
        return false;
    int descriptor = bpf_iter_create(link);
    bool found = descriptor >= 0 && read(descriptor, record, size) == (ssize_t)size;
    if (descriptor >= 0)
        close(descriptor);
    close(link);
    return found;
}

bool loader_iterate(int link, record_taker *take, void *taker)
{
    _Alignas(uint64_t) char bytes[32 * KIB];
    size_t held = 0;
    ssize_t count;
    int descriptor = bpf_iter_create(link);

    if (descriptor < 0)
        return false;
    /* The kernel answers EAGAIN after a million objects that gave no output. */
    while ((count = read(descriptor, bytes + held, sizeof bytes - held)) > 0 ||
           (count < 0 && (errno == EAGAIN || errno == EINTR))) {
        size_t used = 0;

        held += (size_t)MAX(count, 0);
        for (size_t size; used < held && (size = take(taker, bytes + used, held - used));)
            used += size;
        held -= used;
        memmove(bytes, bytes + used, held);
    }
    close(descriptor);
    return !count;
}
