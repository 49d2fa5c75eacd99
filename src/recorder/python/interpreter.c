#include "recorder/python/interpreter.h"

#include <errno.h>
#include <stdio.h>

#include "base/macros.h"
#include "recorder/common/foreign_memory.h"
#include "recorder/common/mapped_elf.h"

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

static bool examine(void *context, const struct mapped_elf *elf)
{
    struct search *search = context;
    struct elf_file *file = elf->file;
    struct python_build *build = &search->build;
    uint64_t addresses[SYMBOLS] = {0};

    /* A program that uses libpython's data may hold the only copy of it that is in use. */
    elf_file_symbols(file, SHT_DYNSYM, STT_OBJECT, take_symbol, addresses);
    if (!build->runtime && addresses[RUNTIME])
        build->runtime = addresses[RUNTIME] + elf->bias;
    if (!build->code_type && addresses[CODE_TYPE])
        build->code_type = addresses[CODE_TYPE] + elf->bias;
    if (!addresses[CODE_TYPE])
        return false;
    elf_file_symbols(file, SHT_DYNSYM, STT_FUNC, take_symbol, addresses);
    snprintf(search->module, sizeof search->module, "%.*s", (int)elf->name.length, elf->name.data);
    search->foreign_words = !elf_file_has_native_words(file);
    search->traces_references = addresses[TRACES_REFERENCES] != 0;
    build->version = addresses[SINCE_3_10] ? FINAL_RELEASE(10) : addresses[SINCE_3_9] ? FINAL_RELEASE(9) : 0;
    if (addresses[VERSION])
        elf_file_read(file, addresses[VERSION], &build->version, sizeof build->version);
    elf_file_read(file, addresses[RUNTIME], build->published, sizeof build->published);
    return addresses[EVALUATOR] != 0;
}

bool python_interpreter_find(uint32_t pid, struct python_interpreter *interpreter, struct error *why)
{
    struct search search = {0};
    uint64_t word;

    *why->text = '\0';
    if (!mapped_elf_search(pid, (const char *[]){"libpython", "python", NULL}, examine, &search))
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
