#include "proc/procfs/maps.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "proc/procfs/procfs.h"

struct maps_reader {
    mapping_taker *take;
    void *taker;
};

/* START-END PERMISSIONS OFFSET MAJOR:MINOR INODE PATH */
static bool parse_line(char *line, struct code_mapping *mapping)
{
    char *at = line;

    mapping->start = strtoull(at, &at, 16);
    if (*at != '-')
        return false;
    mapping->length = strtoull(at + 1, &at, 16) - mapping->start;
    if (strnlen(at, 5) < 5 || at[3] != 'x')
        return false;
    mapping->offset = strtoull(at + 5, &at, 16);
    unsigned long major_number = strtoul(at, &at, 16);
    if (*at != ':')
        return false;
    mapping->device = makedev((unsigned)major_number, (unsigned)strtoul(at + 1, &at, 16));
    mapping->inode = strtoull(at, &at, 10);
    mapping->path = at + strspn(at, " ");
    return true;
}

static bool take_line(void *taker, char *line)
{
    const struct maps_reader *reader = taker;
    struct code_mapping mapping;

    if (parse_line(line, &mapping))
        reader->take(reader->taker, &mapping);
    return true;
}

bool maps_read(uint32_t pid, mapping_taker *take, void *taker)
{
    return procfs_read_lines(pid, "maps", take_line, &(struct maps_reader){take, taker});
}

enum page_state page_state_read(int pagemap, uint64_t address)
{
    enum {
        EXCLUSIVE = 56,
        FILE_OR_SHARED = 61,
        SWAPPED = 62,
        PRESENT = 63
    };
    uint64_t entry;

    if (pread(pagemap, &entry, sizeof entry, (off_t)(address / (uint64_t)getpagesize() * sizeof entry)) != sizeof entry)
        return PAGE_UNKNOWN;
    if (entry >> FILE_OR_SHARED & 1)
        return PAGE_FILE;
    if (entry >> SWAPPED & 1)
        return PAGE_PRIVATE;
    if (!(entry >> PRESENT & 1))
        return PAGE_ABSENT;
    return entry >> EXCLUSIVE & 1 ? PAGE_PRIVATE : PAGE_COMMON;
}
