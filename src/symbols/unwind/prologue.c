#include "symbols/unwind/prologue.h"

#include <Zydis/Zydis.h>

#define MAX_HEIGHT (1 << 24)

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister wanted)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == wanted;
}

bool prologue_pointer_height(struct slice code, uint32_t *height)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    bool set_up = false;
    int64_t total = 0;

    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (; ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.length, &instruction, operands));
         code = slice_skip(code, instruction.length)) {
        ZydisMnemonic mnemonic = instruction.mnemonic;
        if (!set_up) {
            set_up = mnemonic == ZYDIS_MNEMONIC_MOV && is_register(&operands[0], ZYDIS_REGISTER_RBP) &&
                     is_register(&operands[1], ZYDIS_REGISTER_RSP);
        } else if (instruction.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE) {
            break;
        } else if (mnemonic == ZYDIS_MNEMONIC_PUSH) {
            total += 8;
        } else if (instruction.operand_count_visible && is_register(&operands[0], ZYDIS_REGISTER_RSP)) {
            if (operands[1].type != ZYDIS_OPERAND_TYPE_IMMEDIATE ||
                (mnemonic != ZYDIS_MNEMONIC_SUB && mnemonic != ZYDIS_MNEMONIC_ADD))
                return false;
            total += mnemonic == ZYDIS_MNEMONIC_SUB ? operands[1].imm.value.s : -operands[1].imm.value.s;
            break; /* later pushes are arguments */
        }
    }
    *height = (uint32_t)total;
    return set_up && total >= 0 && total < MAX_HEIGHT;
}
