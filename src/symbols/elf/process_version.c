#include "symbols/elf/process_version.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/macros.h"
#include "proc/procfs/rooted_file.h"
#include "symbols/elf/elf_file.h"

#define PIECE_SIZE (16 * KIB)
#define MAX_PIECES 64
/* FNV-1a. Versions are stored, so they must not change with the hash that tables use. */
#define HASH_START UINT64_C(0xcbf29ce484222325)
#define HASH_PRIME UINT64_C(0x100000001b3)

_Static_assert(PROCESS_VERSION_SIZE > 2 * ELF_MAX_BUILD_ID, "room for any build id");

static uint64_t hash_piece(uint64_t hash, int descriptor, uint64_t offset, uint64_t size)
{
    unsigned char bytes[PIECE_SIZE];
    ssize_t got = pread(descriptor, bytes, MIN(size, sizeof bytes), (off_t)offset);

    for (ssize_t index = 0; index < got; index++)
        hash = (hash ^ bytes[index]) * HASH_PRIME;
    return hash;
}

/* All of a small file, and evenly spread pieces of a large one. */
static uint64_t hash_file(int descriptor, uint64_t size)
{
    uint64_t hash = HASH_START ^ size;

    for (uint64_t offset = 0; offset < size; offset += MAX(PIECE_SIZE, size / MAX_PIECES))
        hash = hash_piece(hash, descriptor, offset, PIECE_SIZE);
    return hash;
}

bool process_version(uint32_t pid, char version[PROCESS_VERSION_SIZE])
{
    unsigned char id[ELF_MAX_BUILD_ID];
    struct stat status;
    struct error error;
    Elf64_Shdr note;

    int descriptor = executable_open(pid, &status);
    if (descriptor < 0)
        return false;
    struct elf_file *file = elf_file_open(descriptor, &error);
    size_t length = file ? elf_file_build_id(file, id) : 0;
    for (size_t index = 0; index < length; index++)
        snprintf(version + 2 * index, 3, "%02x", id[index]);
    if (!length)
        snprintf(version, PROCESS_VERSION_SIZE, "%016" PRIx64,
                 file && elf_file_stored_section(file, ".note.go.buildid", &note)
                     ? hash_piece(HASH_START, descriptor, note.sh_offset, note.sh_size)
                     : hash_file(descriptor, (uint64_t)status.st_size));
    elf_file_close(file);
    close(descriptor);
    return true;
}
