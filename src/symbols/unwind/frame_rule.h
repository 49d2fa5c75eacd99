#ifndef TALKMAP_SYMBOLS_UNWIND_FRAME_RULE_H
#define TALKMAP_SYMBOLS_UNWIND_FRAME_RULE_H

#include "symbols/unwind/registers.h"

/* A frame's registers, with its instruction's address after them. */
enum {
    REGISTER_PC = REGISTER_COUNT,
    FRAME_REGISTERS
};

#define RULE_MAX_STEPS 12

struct frame_registers {
    uint64_t values[FRAME_REGISTERS];
    uint64_t known; /* a bit for each */
};

/* The part of a stack that was copied. */
struct stack_copy {
    uint64_t address;
    struct slice bytes;
};

enum rule_kind {
    RULE_NONE, /* nothing is known, so only the frame pointer can help */
    RULE_ROOT, /* there is no caller */
    RULE_CALL,
    RULE_SIGNAL, /* the "caller" was interrupted, perhaps on another stack */
    RULE_GO,     /* a call whose frame pointer is saved under the return address, once the frame is set up */
};

/* Stands for the canonical frame address (CFA): the stack pointer before the call. */
#define BASE_CFA UINT8_MAX

/* A caller's register is `base` plus `offset`, or what is stored there. */
struct register_rule {
    int32_t offset;
    uint8_t base;
    bool changed; /* if not, the caller's value is this frame's */
    bool stored;
};

/* One operation of a DWARF expression. Registers are always DW_OP_bregx, and constants DW_OP_consts. */
struct rule_step {
    int32_t number;
    uint8_t operation;
    uint8_t base;
};

/* How to get from a frame, at one instruction, to its caller's. It points to nothing, so it may be copied. */
struct frame_rule {
    enum rule_kind kind;
    bool pointer_guessed; /* if the frame pointer is not known, it is likely sp plus `pointer_height` */
    uint32_t pointer_height;
    unsigned step_count;
    struct rule_step steps[RULE_MAX_STEPS]; /* they give the CFA */
    struct register_rule registers[FRAME_REGISTERS];
};

/* The rule for a frame of `size` bytes under its return address, as on x86-64. */
struct frame_rule frame_rule_of_size(enum rule_kind kind, uint32_t size);
/* Whether the frame pointer points at this frame's record of its caller. */
bool frame_rule_keeps_pointer(const struct frame_rule *rule);

/* False if the caller's pc depends on what is not known. */
bool frame_rule_apply(const struct frame_rule *rule, const struct stack_copy *stack,
                      const struct frame_registers *frame, struct frame_registers *caller);

bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *value);

static inline bool frame_knows(const struct frame_registers *frame, unsigned number)
{
    return number < FRAME_REGISTERS && frame->known >> number & 1;
}

static inline void frame_set(struct frame_registers *frame, unsigned number, uint64_t value)
{
    frame->values[number] = value;
    frame->known |= UINT64_C(1) << number;
}

#endif
