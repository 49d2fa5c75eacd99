#include "recorder/python/interpreter.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/macros.h"
#include "proc/identity/words.h"
#include "proc/procfs/rooted_file.h"
#include "recorder/common/foreign_memory.h"
#include "symbols/elf/elf_file.h"

#define MAX_FILES 4
#define FINAL_RELEASE(minor) (0x030000f0 | (minor) << 16)

/* Extension modules need these, so a stripped interpreter has them too. */
enum symbol {
    EVALUATOR,
    RUNTIME,
    CODE_TYPE,
    VERSION, /* from 3.11 */
    SINCE_3_9,
    SINCE_3_10,
    TRACES_REFERENCES,
    SYMBOLS,
};

static const char *const SYMBOL_NAMES[SYMBOLS] = {
    [EVALUATOR] = "PyEval_EvalCode",
    [RUNTIME] = "_PyRuntime",
    [CODE_TYPE] = "PyCode_Type",
    [VERSION] = "Py_Version",
    [SINCE_3_9] = "PyFrame_GetCode",
    [SINCE_3_10] = "Py_NewRef",
    [TRACES_REFERENCES] = "PyModule_Create2TraceRefs",
};

struct search {
    uint32_t pid;
    size_t files;
    uint64_t last_inode;
    bool found;
    bool foreign_words;
    bool traces_references;
    struct python_build build;
    char module[NAME_MAX + 1];
};

static void take_symbol(void *taker, const char *name, struct elf_range range)
{
    uint64_t *addresses = taker;

    for (size_t index = 0; (*name == 'P' || *name == '_') && index < SYMBOLS; index++) {
        if (!strcmp(name, SYMBOL_NAMES[index]))
            addresses[index] = range.address;
    }
}

/* What was added to the file's addresses when it was loaded. */
static uint64_t find_bias(const struct elf_file *file, const struct code_mapping *mapping)
{
    const Elf64_Phdr *segment;

    for (size_t index = 0; (segment = elf_file_segment(file, index)); index++) {
        if (segment->p_flags & PF_X && segment->p_offset + segment->p_filesz > mapping->offset)
            return mapping->start - mapping->offset + segment->p_offset - segment->p_vaddr;
    }
    return 0;
}

static void examine(struct search *search, struct elf_file *file, const struct code_mapping *mapping)
{
    struct python_build *build = &search->build;
    uint64_t bias = find_bias(file, mapping);
    uint64_t addresses[SYMBOLS] = {0};

    /* A program that uses libpython's data may hold the only copy of it that is in use. */
    elf_file_symbols(file, SHT_DYNSYM, STT_OBJECT, take_symbol, addresses);
    if (!build->runtime && addresses[RUNTIME])
        build->runtime = addresses[RUNTIME] + bias;
    if (!build->code_type && addresses[CODE_TYPE])
        build->code_type = addresses[CODE_TYPE] + bias;
    if (!addresses[CODE_TYPE])
        return;
    elf_file_symbols(file, SHT_DYNSYM, STT_FUNC, take_symbol, addresses);
    search->found = addresses[EVALUATOR] != 0;
    search->foreign_words = !elf_file_has_native_words(file);
    search->traces_references = addresses[TRACES_REFERENCES] != 0;
    build->version = addresses[SINCE_3_10] ? FINAL_RELEASE(10) : addresses[SINCE_3_9] ? FINAL_RELEASE(9) : 0;
    if (addresses[VERSION])
        elf_file_read(file, addresses[VERSION], &build->version, sizeof build->version);
    elf_file_read(file, addresses[RUNTIME], build->published, sizeof build->published);
}

static void take_mapping(void *taker, const struct code_mapping *mapping)
{
    struct search *search = taker;
    const char *slash = strrchr(mapping->path, '/');
    struct error ignored;
    struct stat status;

    if (!slash || !mapping->inode || mapping->inode == search->last_inode || search->found ||
        search->files == MAX_FILES)
        return;
    /* The lowest file is the executable, which may have any name. */
    struct slice name = word_without_suffix(slice_of(slash + 1), SLICE(" (deleted)"));
    if (search->files && !slice_starts_with(name, SLICE("libpython")) && !slice_starts_with(name, SLICE("python")))
        return;
    search->files++;
    search->last_inode = mapping->inode;
    snprintf(search->module, sizeof search->module, "%.*s", (int)name.length, name.data);

    int root = process_root_open(search->pid);
    int descriptor = mapped_file_open(search->pid, root, mapping, &status);
    struct elf_file *file = descriptor < 0 ? NULL : elf_file_open(descriptor, &ignored);
    if (file)
        examine(search, file, mapping);
    elf_file_close(file);
    if (descriptor >= 0)
        close(descriptor);
    if (root != OWN_ROOT)
        close(root);
}

bool python_interpreter_find(uint32_t pid, struct python_interpreter *interpreter, struct error *why)
{
    struct search search = {.pid = pid};
    uint64_t word;

    *why->text = '\0';
    if (!maps_read(pid, take_mapping, &search) || !search.found)
        return false;
    if (search.foreign_words)
        return error_set(why, "it is a 32-bit build");
    if (search.traces_references)
        return error_set(why, "it was built with --with-trace-refs");
    if (!python_layout_choose(&search.build, &interpreter->layout, why))
        return false;
    if (!foreign_memory_read(pid, search.build.runtime, &word, sizeof word).length && errno == EPERM)
        return error_set(why, "its memory can't be read; run as root, or grant CAP_SYS_PTRACE");
    memcpy(interpreter->module, search.module, sizeof search.module);
    return true;
}
