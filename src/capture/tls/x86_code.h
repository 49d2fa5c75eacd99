#ifndef TALKMAP_CAPTURE_TLS_X86_CODE_H
#define TALKMAP_CAPTURE_TLS_X86_CODE_H

#include <Zydis/Zydis.h>
#include <stdbool.h>

/* Reads x86-64 instructions one after another. */
struct code {
    ZydisDecoder decoder;
    const unsigned char *bytes;
    size_t size;
    size_t next; /* behind `instruction` */
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static inline void code_begin(struct code *code, const unsigned char *bytes, size_t size)
{
    *code = (struct code){.bytes = bytes, .size = size};
    ZydisDecoderInit(&code->decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
}

/* False at the end, and at bytes that are no instruction. */
static inline bool code_step(struct code *code)
{
    if (code->next >= code->size ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&code->decoder, code->bytes + code->next, code->size - code->next,
                                             &code->instruction, code->operands)))
        return false;
    code->next += code->instruction.length;
    return true;
}

#endif
