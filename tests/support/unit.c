#include "support/unit.h"

#include "base/hash.h"

void check_slice(struct slice bytes, const char *wanted, const char *file, int line)
{
    if (slice_equals(bytes, slice_of(wanted)))
        return;
    print_error("\"%.*s\" != \"%s\"\n", (int)bytes.length, bytes.length ? bytes.data : "", wanted);
    _fail(file, line);
}

uint32_t random_below(uint64_t *seed, uint32_t bound)
{
    *seed += 0x9e3779b97f4a7c15;
    return (uint32_t)(hash_word(0x2545f4914f6cdd1d, *seed) % bound);
}
