#include "symbols/elf/debug_file.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

#include "base/macros.h"
#include "proc/procfs/rooted_file.h"

#define DEBUG_FOLDER "/usr/lib/debug"

struct wanted {
    unsigned char id[ELF_MAX_BUILD_ID];
    size_t id_length;
    char link[NAME_MAX + 1 + 2 * sizeof(uint32_t)]; /* a name; empty if there is none */
    uint32_t checksum;
};

/* The section holds a name, padding to four bytes, and a CRC of the whole debug file. */
static void read_link(struct elf_file *file, struct wanted *wanted)
{
    Elf64_Shdr section;

    if (elf_file_stored_section(file, ".gnu_debuglink", &section) && section.sh_size > sizeof wanted->checksum &&
        section.sh_size < sizeof wanted->link &&
        pread(elf_file_descriptor(file), wanted->link, section.sh_size, (off_t)section.sh_offset) ==
            (ssize_t)section.sh_size &&
        !strchr(wanted->link, '/'))
        memcpy(&wanted->checksum, wanted->link + section.sh_size - sizeof wanted->checksum, sizeof wanted->checksum);
    else
        wanted->link[0] = '\0';
}

static bool has_checksum(int descriptor, uint64_t size, uint32_t checksum)
{
    unsigned char bytes[32 * KIB];
    uLong sum = 0;
    ssize_t got;

    if (size > ELF_MAX_TABLE_BYTES)
        return false;
    for (off_t at = 0; (uint64_t)at < size && (got = pread(descriptor, bytes, sizeof bytes, at)) > 0; at += got)
        sum = crc32(sum, bytes, (uInt)got);
    return sum == checksum;
}

static struct elf_file *open_matching(int root, const char *path, const struct wanted *wanted)
{
    unsigned char id[ELF_MAX_BUILD_ID];
    struct stat status;
    struct error error;
    Elf64_Shdr symbols;
    int descriptor = rooted_file_open(root, path, &status);

    if (descriptor < 0)
        return NULL;
    struct elf_file *debug = elf_file_open(descriptor, &error);
    /* A link may bear the stripped file's own name, and that file has the right id. */
    if (debug && elf_file_stored_section(debug, ".symtab", &symbols) &&
        (wanted->id_length
             ? elf_file_build_id(debug, id) == wanted->id_length && !memcmp(id, wanted->id, wanted->id_length)
             : has_checksum(descriptor, (uint64_t)status.st_size, wanted->checksum)))
        return debug;
    elf_file_close(debug);
    close(descriptor);
    return NULL;
}

static struct elf_file *search(int root, const char *path, const struct wanted *wanted)
{
    static const struct {
        const char *before;
        const char *after;
    } around_folder[] = {{"", ""}, {"", "/.debug"}, {DEBUG_FOLDER, ""}};
    const char *slash = strrchr(path, '/');
    struct elf_file *debug = NULL;
    char candidate[PATH_MAX];

    if (wanted->id_length > 1) {
        char hex[2 * ELF_MAX_BUILD_ID + 1];
        for (size_t index = 0; index < wanted->id_length; index++)
            snprintf(hex + 2 * index, 3, "%02x", wanted->id[index]);
        snprintf(candidate, sizeof candidate, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2);
        debug = open_matching(root, candidate, wanted);
    }
    for (size_t index = 0; !debug && slash && wanted->link[0] && index < ARRAY_LENGTH(around_folder); index++) {
        if (snprintf(candidate, sizeof candidate, "%s%.*s%s/%s", around_folder[index].before, (int)(slash - path), path,
                     around_folder[index].after, wanted->link) < PATH_MAX)
            debug = open_matching(root, candidate, wanted);
    }
    return debug;
}

struct elf_file *debug_file_open(struct elf_file *file, const char *path, int root)
{
    struct wanted wanted = {0};

    wanted.id_length = elf_file_build_id(file, wanted.id);
    read_link(file, &wanted);
    struct elf_file *debug = search(root, path, &wanted);
    return debug || root == OWN_ROOT ? debug : search(OWN_ROOT, path, &wanted);
}

void debug_file_close(struct elf_file *debug)
{
    if (!debug)
        return;
    int descriptor = elf_file_descriptor(debug);
    elf_file_close(debug);
    close(descriptor);
}
