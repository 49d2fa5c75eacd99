#include "symbols/unwind/frame_check.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>

#include "base/macros.h"
#include "base/varint.h"

#define MAX_REGISTER 255
#define MAX_REMEMBERED 32
#define MAX_EXPRESSION 256
#define PRIMARY_MASK 0xc0

/* `r` is a register, `n` a number, `e` an expression, `a` an address, and a digit so many bytes. */
static const char *const operands_of[] = {
    [DW_CFA_nop] = "",
    [DW_CFA_set_loc] = "a",
    [DW_CFA_advance_loc1] = "1",
    [DW_CFA_advance_loc2] = "2",
    [DW_CFA_advance_loc4] = "4",
    [DW_CFA_offset_extended] = "rn",
    [DW_CFA_restore_extended] = "r",
    [DW_CFA_undefined] = "r",
    [DW_CFA_same_value] = "r",
    [DW_CFA_register] = "rr",
    [DW_CFA_remember_state] = "",
    [DW_CFA_restore_state] = "",
    [DW_CFA_def_cfa] = "rn",
    [DW_CFA_def_cfa_register] = "r",
    [DW_CFA_def_cfa_offset] = "n",
    [DW_CFA_def_cfa_expression] = "e",
    [DW_CFA_expression] = "re",
    [DW_CFA_offset_extended_sf] = "rn",
    [DW_CFA_def_cfa_sf] = "rn",
    [DW_CFA_def_cfa_offset_sf] = "n",
    [DW_CFA_val_offset] = "rn",
    [DW_CFA_val_offset_sf] = "rn",
    [DW_CFA_val_expression] = "re",
    [DW_CFA_AARCH64_negate_ra_state] = "",
    [DW_CFA_GNU_args_size] = "n",
    [DW_CFA_GNU_negative_offset_extended] = "rn",
};

/* What a common entry (CIE) says of how its functions' entries are laid out. */
struct layout {
    size_t address_size;
    bool has_extras;
};

static struct decoding decoding_of(const uint8_t *start, const uint8_t *end)
{
    return (struct decoding){.rest = {(const char *)start, (size_t)(end - start)}};
}

static bool skip(struct decoding *in, size_t length)
{
    if (length > in->rest.length)
        decode_fail(in);
    in->rest = slice_skip(in->rest, length);
    return !in->failed;
}

static void check_operand(struct decoding *in, char kind, const struct layout *layout)
{
    if (kind == 'r')
        decode_at_most(in, MAX_REGISTER);
    else if (kind == 'n')
        decode_number(in);
    else if (kind == 'e')
        decode_slice(in, MAX_EXPRESSION);
    else
        skip(in, kind == 'a' ? layout->address_size : (size_t)(kind - '0'));
}

static bool check_instructions(struct decoding in, const struct layout *layout)
{
    for (long remembered = 0; in.rest.length;) {
        unsigned code = (uint8_t)*in.rest.data;
        const char *operands = code < ARRAY_LENGTH(operands_of) ? operands_of[code] : NULL;
        if (code & PRIMARY_MASK)
            operands = (code & PRIMARY_MASK) == DW_CFA_offset ? "n" : "";
        remembered += (code == DW_CFA_remember_state) - (code == DW_CFA_restore_state && remembered);
        if (!operands || remembered > MAX_REMEMBERED)
            return false;
        skip(&in, 1);
        for (; *operands; operands++)
            check_operand(&in, *operands, layout);
    }
    return !in.failed;
}

/* 0 for an encoding whose size varies. */
static size_t encoded_size(unsigned encoding)
{
    static const uint8_t sizes[8] = {
        [DW_EH_PE_absptr] = 8, [DW_EH_PE_udata2] = 2, [DW_EH_PE_udata4] = 4, [DW_EH_PE_udata8] = 8};

    return (encoding & 0x70) == DW_EH_PE_aligned ? 0 : sizes[encoding & 7];
}

static bool read_layout(const Dwarf_CIE *common, struct layout *layout)
{
    struct decoding extras = {0};

    *layout = (struct layout){.address_size = sizeof(uint64_t), .has_extras = common->augmentation[0] == 'z'};
    if (layout->has_extras)
        extras.rest = (struct slice){(const char *)common->augmentation_data, common->augmentation_data_size};
    for (const char *letter = common->augmentation + layout->has_extras; *letter; letter++) {
        if (*letter == 'S' || (*letter == 'B' && !letter[1]))
            continue;
        if (!strchr("LPR", *letter) || !extras.rest.length)
            return false;
        size_t size = encoded_size((uint8_t)*extras.rest.data);
        skip(&extras, 1);
        if (*letter == 'R')
            layout->address_size = size;
        if (*letter == 'P' && (!size || !skip(&extras, size)))
            return false;
    }
    return layout->address_size;
}

static bool check_function(const Dwarf_FDE *function, const struct layout *layout)
{
    struct decoding in = decoding_of(function->start, function->end);

    skip(&in, 2 * layout->address_size);
    if (layout->has_extras)
        decode_slice(&in, SIZE_MAX);
    return check_instructions(in, layout);
}

static bool is_marked(const uint8_t *starts, size_t size, uint64_t offset)
{
    return offset < size && starts[offset / 8] >> offset % 8 & 1;
}

/* Marks where each entry starts, since a pointer into the middle of one would lead past these checks. */
static size_t check_entries(const unsigned char *identity, Elf_Data *data, bool eh_frame, uint8_t *starts)
{
    Dwarf_Off common_at = (Dwarf_Off)-1;
    struct layout layout = {0};
    Dwarf_CFI_Entry entry;
    Dwarf_CFI_Entry common;
    size_t count = 0;
    int result;

    for (Dwarf_Off at = 0, next, unused; !(result = dwarf_next_cfi(identity, data, eh_frame, at, &next, &entry));
         at = next, count++) {
        starts[at / 8] |= (uint8_t)(1 << at % 8);
        Dwarf_Off wanted = dwarf_cfi_cie_p(&entry) ? at : entry.fde.CIE_pointer;
        if (wanted != common_at &&
            (!is_marked(starts, data->d_size, wanted) ||
             dwarf_next_cfi(identity, data, eh_frame, wanted, &unused, &common) || !dwarf_cfi_cie_p(&common) ||
             common.cie.initial_instructions_end - (const uint8_t *)common.cie.augmentation > MAX_EXPRESSION ||
             !read_layout(&common.cie, &layout) ||
             !check_instructions(decoding_of(common.cie.initial_instructions, common.cie.initial_instructions_end),
                                 &layout)))
            return 0;
        common_at = wanted;
        if (wanted != at && !check_function(&entry.fde, &layout))
            return 0;
    }
    return result > 0 ? count : 0;
}

/* Linkers write one form: a head, a pointer, a count, and pairs of a function and its entry, relative to the head. */
static bool check_index(Elf_Scn *index, uint64_t frames_address, const uint8_t *starts, size_t size)
{
    static const uint8_t head[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                   DW_EH_PE_datarel | DW_EH_PE_sdata4};
    const Elf_Data *data = elf_getdata(index, NULL);

    if (!data || data->d_size < sizeof head || memcmp(data->d_buf, head, 2) != 0)
        return false;
    if (((const uint8_t *)data->d_buf)[2] == DW_EH_PE_omit)
        return true;
    const int32_t *words = data->d_buf;
    if (data->d_size < 3 * sizeof *words || memcmp(words, head, sizeof head) != 0 ||
        (uint32_t)words[2] > (data->d_size / sizeof *words - 3) / 2)
        return false;
    uint64_t base = elf64_getshdr(index)->sh_addr - frames_address;
    for (size_t pair = 0; pair < (uint32_t)words[2]; pair++) {
        if (!is_marked(starts, size, base + (uint64_t)words[4 + 2 * pair]))
            return false;
    }
    return true;
}

size_t frame_check(Elf_Scn *frames, Elf_Scn *index, bool eh_frame)
{
    static const unsigned char identity[EI_NIDENT] = {
        [EI_CLASS] = ELFCLASS64, [EI_DATA] = BYTE_ORDER == LITTLE_ENDIAN ? ELFDATA2LSB : ELFDATA2MSB};
    Elf_Data *data = elf_getdata(frames, NULL);
    uint8_t *starts = data ? calloc(data->d_size / 8 + 1, 1) : NULL;
    size_t count = starts ? check_entries(identity, data, eh_frame, starts) : 0;

    if (count && index && !check_index(index, elf64_getshdr(frames)->sh_addr, starts, data->d_size))
        count = 0;
    free(starts);
    return count;
}
