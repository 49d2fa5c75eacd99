#include "recorder/node/layout.h"

#include <errno.h>
#include <stdio.h>

#include "base/macros.h"
#include "recorder/common/foreign_memory.h"
#include "recorder/common/mapped_elf.h"

#define VERSION(major, minor) (UINT64_C(100) * (major) + (minor))
#define OLDEST VERSION(11, 3) /* Node.js 20 */
#define NEWEST VERSION(13, 6) /* Node.js 24 */
#define MISSING UINT32_MAX
#define WORD sizeof(uint64_t)

/* A field's symbol ends with its C++ type, which changes often, so these are prefixes. */
static const struct {
    const char *prefix;
    enum v8_constant constant;
    unsigned unit;
} SYMBOLS[] = {
    {"_ZN2v88internal7Version6major_E", V8_MAJOR, 1},
    {"_ZN2v88internal7Version6minor_E", V8_MINOR, 1},
    {"v8dbg_TaggedSizeLog2", V8_TAGGED_SIZE, 1},
    {"v8dbg_type_BytecodeArray__", V8_TYPE_BYTECODE, 1},
    {"v8dbg_type_Code__", V8_TYPE_CODE, 1},
    {"v8dbg_type_ScopeInfo__", V8_TYPE_SCOPE, 1},
    {"v8dbg_type_Script__", V8_TYPE_SCRIPT, 1},
    {"v8dbg_type_SharedFunctionInfo__", V8_TYPE_SHARED, 1},
    {"v8dbg_class_JSFunction__shared__", V8_FUNCTION_SHARED, WORD},
    {"v8dbg_class_SharedFunctionInfo__name_or_scope_info__", V8_SHARED_NAME, WORD},
    {"v8dbg_class_SharedFunctionInfo__script", V8_SHARED_SCRIPT, WORD},
    {"v8dbg_scopeinfo_idx_first_vars", V8_SCOPE_LOCALS, 1},
    {"v8dbg_class_Code__deoptimization_data__", V8_CODE_DATA, WORD},
    {"v8dbg_DeoptimizationDataLiteralArrayIndex", V8_DATA_LITERALS, 1},
    {"v8dbg_DeoptimizationDataSharedFunctionInfo", V8_DATA_SHARED, 1},
    {"v8dbg_DeoptimizationDataWrappedSharedFunctionInfoIndex", V8_DATA_SHARED, 1},
    {"v8dbg_DeoptimizationDataInliningPositionsIndex", V8_DATA_INLININGS, 1},
    {"v8dbg_frametype_IrregexpFrame", V8_FRAME_REGEXP, 1},
    {"v8dbg_frametype_WasmFrame", V8_FRAME_WASM, 1},
};

struct reading {
    struct v8_layout *layout;
    const struct elf_file *file;
};

static void take_symbol(void *taker, const char *name, struct elf_range range)
{
    struct reading *reading = taker;

    for (size_t index = 0; range.size == sizeof(uint32_t) && index < ARRAY_LENGTH(SYMBOLS); index++) {
        uint32_t value = 0; /* a zero is not in the file */
        if (!slice_starts_with(slice_of(name), slice_of(SYMBOLS[index].prefix)))
            continue;
        elf_file_read(reading->file, range.address, &value, sizeof value);
        reading->layout->values[SYMBOLS[index].constant] = value / SYMBOLS[index].unit;
    }
}

static bool examine(void *context, const struct mapped_elf *elf)
{
    struct v8_layout *layout = context;

    memset(layout->values, 0xff, sizeof layout->values);
    layout->values[V8_CODE_DATA] = 1; /* where it has been since it lost its symbol */
    elf_file_symbols(elf->file, SHT_DYNSYM, STT_OBJECT, take_symbol, &(struct reading){layout, elf->file});
    snprintf(layout->module, sizeof layout->module, "%.*s", (int)elf->name.length, elf->name.data);
    return layout->values[V8_MAJOR] != MISSING || layout->values[V8_TYPE_SHARED] != MISSING;
}

bool v8_layout_find(uint32_t pid, struct v8_layout *layout, struct error *why)
{
    const uint32_t *values = layout->values;
    uint64_t word;

    *why->text = '\0';
    if (!mapped_elf_search(pid, (const char *[]){"libnode", "node", NULL}, examine, layout))
        return false;
    uint64_t version = VERSION(values[V8_MAJOR], values[V8_MINOR]);
    if (values[V8_MAJOR] != MISSING && (version < OLDEST || version > NEWEST))
        return error_set(why, "it has V8 %u.%u, and only those of Node.js 20 to 24 are known", values[V8_MAJOR],
                         values[V8_MINOR]);
    for (size_t index = 0; index < V8_CONSTANTS; index++) {
        if (values[index] == MISSING)
            return error_set(why, "its V8 was built without the symbols for debuggers");
    }
    if (values[V8_TAGGED_SIZE] != 3)
        return error_set(why, "its V8 has 32-bit or compressed pointers");
    if (!foreign_memory_read(pid, 0, &word, sizeof word).length && errno == EPERM)
        return error_set(why, "its memory can't be read; run as root, or grant CAP_SYS_PTRACE");
    return true;
}
