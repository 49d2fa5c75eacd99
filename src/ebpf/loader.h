#ifndef TALKMAP_EBPF_LOADER_H
#define TALKMAP_EBPF_LOADER_H

#include <bpf/libbpf.h>

/* What the users of the programs in bpf/ have in common. */

/* Defines `open_skeleton()` for a generated skeleton, such as `sockets_bpf`. It calls through a volatile pointer, since
 * the static analyser would take the generated code's hand-over of memory to libbpf for a leak. */
#define DEFINE_OPEN_SKELETON(skeleton) static struct skeleton *(*const volatile open_skeleton)(void) = skeleton##__open

/* Keeps libbpf off standard error, unless TALKMAP_DEBUG is set. */
void loader_quieten_libbpf(void);

bool loader_kernel_is_before(unsigned long major, unsigned long minor);

/* Call it before loading. Each CPU may hoard 128 free entries of an LRU map, and the kernel evicts rather than take
 * them back. So on a large machine such a map gets that many more. */
void loader_fit_maps(struct bpf_object *object);

/* Links a task iterator to one thread. The descriptor is negative if the kernel refuses. */
int loader_link_to_thread(const struct bpf_program *iterator, uint32_t tid);
/* Runs a task iterator on one thread, for the one record that it writes. */
bool loader_read_thread(const struct bpf_program *iterator, uint32_t tid, void *record, size_t size);

/* Takes the record that begins `bytes` and returns its size, or returns 0 if the record is not whole yet. */
typedef size_t record_taker(void *taker, const void *bytes, size_t length);

/* Runs the iterator of `link` to its end, and gives each record to `take`. A failure leaves errno. */
bool loader_iterate(int link, record_taker *take, void *taker);

#endif
