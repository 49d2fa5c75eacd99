#include "proc/procfs/maps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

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
    at[strcspn(at, "\n")] = '\0';
    mapping->path = at + strspn(at, " ");
    return true;
}

bool maps_read(const char *path, void (*take)(void *taker, const struct code_mapping *mapping), void *taker)
{
    struct code_mapping mapping;
    char *line = NULL;
    size_t room = 0;
    FILE *maps = fopen(path, "re");

    if (!maps)
        return false;
    while (getline(&line, &room, maps) > 0) {
        if (parse_line(line, &mapping))
            take(taker, &mapping);
    }
    free(line);
    fclose(maps);
    return true;
}
