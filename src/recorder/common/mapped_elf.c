#include "recorder/common/mapped_elf.h"

#include <unistd.h>

#include "proc/identity/words.h"
#include "proc/procfs/rooted_file.h"

#define MAX_FILES 4

struct search {
    uint32_t pid;
    const char *const *prefixes;
    bool (*examine)(void *context, const struct mapped_elf *elf);
    void *context;
    size_t files;
    uint64_t last_inode;
    bool found;
};

static uint64_t find_bias(const struct elf_file *file, const struct code_mapping *mapping)
{
    const Elf64_Phdr *segment;

    for (size_t index = 0; (segment = elf_file_segment(file, index)); index++) {
        if (segment->p_flags & PF_X && segment->p_offset + segment->p_filesz > mapping->offset)
            return mapping->start - mapping->offset + segment->p_offset - segment->p_vaddr;
    }
    return 0;
}

static struct slice name_of(const struct code_mapping *mapping)
{
    const char *slash = strrchr(mapping->path, '/');

    return word_without_suffix(slice_of(slash ? slash + 1 : ""), SLICE(" (deleted)"));
}

bool mapped_elf_open(struct mapped_elf *elf, uint32_t pid, const struct code_mapping *mapping)
{
    struct error ignored;
    struct stat status;
    int root = process_root_open(pid);
    int descriptor = mapped_file_open(pid, root, mapping, &status);

    *elf = (struct mapped_elf){descriptor < 0 ? NULL : elf_file_open(descriptor, &ignored), 0, name_of(mapping)};
    if (elf->file)
        elf->bias = find_bias(elf->file, mapping);
    else if (descriptor >= 0)
        close(descriptor);
    if (root != OWN_ROOT)
        close(root);
    return elf->file != NULL;
}

void mapped_elf_close(struct mapped_elf *elf)
{
    int descriptor = elf_file_descriptor(elf->file);

    elf_file_close(elf->file);
    close(descriptor);
}

static void take_mapping(void *taker, const struct code_mapping *mapping)
{
    struct search *search = taker;
    const char *const *prefix = search->prefixes;
    struct mapped_elf elf;

    if (!mapping->inode || mapping->inode == search->last_inode || search->found || search->files == MAX_FILES)
        return;
    while (*prefix && !slice_starts_with(name_of(mapping), slice_of(*prefix)))
        prefix++;
    /* The lowest file is the executable, which may have any name. */
    if (search->files && !*prefix)
        return;
    search->files++;
    search->last_inode = mapping->inode;
    if (mapped_elf_open(&elf, search->pid, mapping)) {
        search->found = search->examine(search->context, &elf);
        mapped_elf_close(&elf);
    }
}

bool mapped_elf_search(uint32_t pid, const char *const *prefixes,
                       bool (*examine)(void *context, const struct mapped_elf *elf), void *context)
{
    struct search search = {.pid = pid, .prefixes = prefixes, .examine = examine, .context = context};

    return maps_read(pid, take_mapping, &search) && search.found;
}
