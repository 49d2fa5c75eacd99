#include "capture/ebpf/lengths.h"

#include "base/macros.h"
#include "talkmap/time.h"

#define SHORTEST_COUNT_NS (40 * MILLISECOND_NS)

bool lengths_review(struct lengths *lengths, struct shared *shared, bool needed, uint64_t now_ns)
{
    uint64_t elapsed_ns = time_between(lengths->counted_ns, now_ns);
    uint32_t wanted_seconds =
        shared->lengths_wanted ? __atomic_exchange_n(&shared->lengths_wanted, 0, __ATOMIC_RELAXED) : 0;

    if (elapsed_ns >= SHORTEST_COUNT_NS) {
        uint32_t segments = shared->sent_segments;
        uint64_t rate = (segments - lengths->segments) * SECOND_NS / elapsed_ns;
        lengths->busy = rate >= LENGTHS_BUSY_RATE / (lengths->resting ? 2 : 1);
        lengths->segments = segments;
        lengths->counted_ns = now_ns;
    }
    /* Each change patches the kernel's code, so hooks that come back stay a while. */
    if (lengths->resting && (needed || !lengths->busy))
        wanted_seconds = MAX(wanted_seconds, LENGTHS_BRIEFLY);
    lengths->wanted_until_ns = MAX(lengths->wanted_until_ns, now_ns + wanted_seconds * SECOND_NS);
    lengths->resting = lengths->busy && !needed && lengths->wanted_until_ns == now_ns;
    return lengths->resting;
}
