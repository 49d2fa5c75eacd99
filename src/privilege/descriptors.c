#include "privilege/descriptors.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/macros.h"

static int compare_descriptors(const void *one, const void *other)
{
    return COMPARE(*(const int *)one, *(const int *)other);
}

void descriptors_close_all_but(int *kept, size_t count)
{
    unsigned first = 0;

    qsort(kept, count, sizeof *kept, compare_descriptors);
    for (size_t index = 0; index < count; index++) {
        if (kept[index] < 0)
            continue;
        if ((unsigned)kept[index] > first)
            close_range(first, (unsigned)kept[index] - 1, 0);
        first = (unsigned)kept[index] + 1;
    }
    close_range(first, UINT_MAX, 0);
}
