#include "symbols/unwind/frame_rule.h"

#include <dwarf.h>

#define WORD ((int32_t)sizeof(uint64_t))
#define MAX_SEARCH 4096

struct frame_rule frame_rule_of_size(enum rule_kind kind, uint32_t size)
{
    return (struct frame_rule){
        .kind = kind,
        .step_count = 1,
        .steps = {{.operation = DW_OP_bregx, .base = REGISTER_SP, .number = (int32_t)size + WORD}},
        .registers = {[REGISTER_PC] = {.changed = true, .stored = true, .base = BASE_CFA, .offset = -WORD}},
    };
}

bool frame_rule_keeps_pointer(const struct frame_rule *rule)
{
    const struct register_rule *pointer = &rule->registers[REGISTER_FP];

    if (rule->kind == RULE_NONE || rule->kind == RULE_GO)
        return true;
    if (rule->kind != RULE_CALL || !pointer->stored)
        return false;
#if defined(__aarch64__)
    return rule->registers[REGISTER_PC].offset == pointer->offset + WORD;
#else
    return rule->steps[0].base == REGISTER_FP;
#endif
}

bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *value)
{
    uint64_t within = address - stack->address;

    if (within >= stack->bytes.length || stack->bytes.length - within < sizeof *value)
        return false;
    memcpy(value, stack->bytes.data + within, sizeof *value);
    return true;
}

/* OpenSSL's SHA-2 keeps its first stack pointer just under sp, which no copy includes. It keeps it again above its
 * working data, where it is the first word that points a little way up the stack. */
static bool find_saved_pointer(const struct stack_copy *stack, uint64_t wanted, uint64_t *value)
{
    if (wanted + sizeof *value != stack->address)
        return false;
    for (uint64_t at = stack->address; at - stack->address < MAX_SEARCH && stack_copy_read(stack, at, value);
         at += sizeof *value) {
        if (*value > at && *value - at < MAX_SEARCH)
            return true;
    }
    return false;
}

static bool combine(unsigned operation, uint64_t *left, uint64_t right)
{
    switch (operation) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left <<= right % 64;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

/* It knows the operations that compilers, linkers' stubs, signal frames and OpenSSL's assembly use. */
static bool find_cfa(const struct frame_rule *rule, const struct stack_copy *stack, const struct frame_registers *frame,
                     uint64_t *cfa)
{
    uint64_t values[RULE_MAX_STEPS + 1] = {0};
    size_t top = 0;

    for (const struct rule_step *step = rule->steps; step < rule->steps + rule->step_count; step++) {
        uint64_t number = (uint64_t)(int64_t)step->number;
        if (step->operation == DW_OP_bregx) {
            if (!frame_knows(frame, step->base))
                return false;
            values[++top] = frame->values[step->base] + number;
        } else if (step->operation == DW_OP_consts) {
            values[++top] = number;
        } else if (step->operation == DW_OP_plus_uconst) {
            values[top] += number;
        } else if (step->operation == DW_OP_deref) {
            if (!stack_copy_read(stack, values[top], &values[top]) &&
                !find_saved_pointer(stack, values[top], &values[top]))
                return false;
        } else if (top < 2 || !combine(step->operation, &values[top - 1], values[top])) {
            return false;
        } else {
            top--;
        }
    }
    *cfa = values[top];
    return top > 0;
}

static void restore(const struct register_rule *rule, unsigned number, uint64_t cfa, const struct stack_copy *stack,
                    const struct frame_registers *frame, struct frame_registers *caller)
{
    bool known = rule->base == BASE_CFA || frame_knows(frame, rule->base);
    uint64_t value = (rule->base == BASE_CFA || !known ? cfa : frame->values[rule->base]) + (uint64_t)rule->offset;

    /* GCC's rules for an epilogue still name the slots that have been popped, which were not copied, or
     * go by a frame pointer that is the caller's again. Either way the register has its old value back. */
    if (known && rule->stored && number != REGISTER_PC &&
        (value < stack->address || (rule->base == REGISTER_FP && value >= cfa)))
        return;
    if (known && (!rule->stored || stack_copy_read(stack, value, &value)))
        frame_set(caller, number, value);
    else
        caller->known &= ~(UINT64_C(1) << number);
}

bool frame_rule_apply(const struct frame_rule *rule, const struct stack_copy *stack,
                      const struct frame_registers *frame, struct frame_registers *caller)
{
    static const struct register_rule go_pointer = {.stored = true, .base = BASE_CFA, .offset = -2 * WORD};
    uint64_t cfa;

    if (!rule->registers[REGISTER_PC].changed || !find_cfa(rule, stack, frame, &cfa))
        return false;
    *caller = *frame;
    frame_set(caller, REGISTER_SP, cfa);
    for (unsigned number = 0; number < FRAME_REGISTERS; number++) {
        if (rule->registers[number].changed)
            restore(&rule->registers[number], number, cfa, stack, frame, caller);
    }
    if (rule->kind == RULE_GO && rule->steps[0].number > WORD &&
        (!frame_knows(frame, REGISTER_FP) || frame->values[REGISTER_FP] == cfa - 2 * sizeof cfa))
        restore(&go_pointer, REGISTER_FP, cfa, stack, frame, caller);
    return frame_knows(caller, REGISTER_PC);
}
