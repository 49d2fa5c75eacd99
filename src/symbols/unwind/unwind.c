#include "symbols/unwind/unwind.h"

#define WORD sizeof(uint64_t)

struct walk {
    const struct unwind_code *code;
    const struct stack_sample *sample;
    struct stack_copy stack;
    struct frame_registers frame;
    struct frame_rule rule; /* of the last frame that was added */
    uint64_t *places;
    struct frame_position *positions; /* may be NULL */
    size_t count;
    size_t room;
};

/* On arm64 the high bits of a return address may hold a signature. */
static uint64_t plain_address(uint64_t address)
{
#if defined(__aarch64__)
    return address & ((UINT64_C(1) << 48) - 1);
#else
    return address;
#endif
}

static bool is_code(const struct walk *walk, uint64_t address)
{
    return walk->code->is_code(walk->code->context, plain_address(address));
}

/* A call may be its function's last instruction, so a return address is looked up by the byte before it. */
static void add(struct walk *walk, uint64_t address, bool interrupted)
{
    const struct frame_registers *frame = &walk->frame;
    uint64_t pc = plain_address(address) - !interrupted;

    walk->places[walk->count] = walk->code->look_up(walk->code->context, pc, &walk->rule);
    if (walk->positions)
        walk->positions[walk->count] =
            (struct frame_position){.pc = pc,
                                    .sp = frame_knows(frame, REGISTER_SP) ? frame->values[REGISTER_SP] : 0,
                                    .fp = frame_knows(frame, REGISTER_FP) ? frame->values[REGISTER_FP] : 0,
                                    .has_rule = walk->rule.kind != RULE_NONE};
    walk->count++;
}

static bool step_by_rule(const struct walk *walk, struct frame_registers *caller)
{
    if (!frame_rule_apply(&walk->rule, &walk->stack, &walk->frame, caller))
        return false;
    if (walk->rule.kind == RULE_SIGNAL)
        return true;
    uint64_t before = walk->frame.values[REGISTER_SP];
    uint64_t after = caller->values[REGISTER_SP];
    return is_code(walk, caller->values[REGISTER_PC] - 1) &&
           (after > before || (after == before && caller->values[REGISTER_PC] != walk->frame.values[REGISTER_PC]));
}

static bool step_by_pointer(const struct walk *walk, struct frame_registers *caller)
{
    uint64_t record = walk->frame.values[REGISTER_FP];
    uint64_t pointer;
    uint64_t address;

    if (!frame_knows(&walk->frame, REGISTER_FP) || record < walk->frame.values[REGISTER_SP] ||
        !stack_copy_read(&walk->stack, record, &pointer) || !stack_copy_read(&walk->stack, record + WORD, &address) ||
        !is_code(walk, address - 1))
        return false;
    *caller = (struct frame_registers){0};
    frame_set(caller, REGISTER_FP, pointer);
    frame_set(caller, REGISTER_SP, record + 2 * WORD);
    frame_set(caller, REGISTER_PC, address);
    return true;
}

/* Where the kernel's chain holds the present frame's caller, or 0. It repeats the kernel's walk over the copy, to see
 * whether that came by this frame's pointer. */
static size_t find_in_chain(const struct walk *walk)
{
    const struct stack_sample *sample = walk->sample;
    uint64_t record = sample->registers[REGISTER_FP];

    if (!(sample->known >> REGISTER_FP & 1) || !frame_knows(&walk->frame, REGISTER_FP))
        return 0;
    for (size_t index = 1; index < sample->chain_length; index++) {
        if (record == walk->frame.values[REGISTER_FP])
            return index;
        if (!stack_copy_read(&walk->stack, record, &record))
            break;
    }
    return 0;
}

/* The kernel follows the register blindly, so its chain is believed only up to a function that keeps no pointer. */
static void follow_chain(struct walk *walk, size_t index)
{
    const struct stack_sample *sample = walk->sample;

    walk->frame.known = 0;
    for (; index && index < sample->chain_length && walk->count < walk->room; index++) {
        if (!is_code(walk, sample->chain[index] - 1))
            return;
        add(walk, sample->chain[index], false);
        if (!frame_rule_keeps_pointer(&walk->rule))
            return;
    }
}

static void follow_stack(struct walk *walk)
{
    struct frame_registers caller;

    while (walk->rule.kind != RULE_ROOT && walk->count < walk->room) {
        if (walk->rule.pointer_guessed && !frame_knows(&walk->frame, REGISTER_FP))
            frame_set(&walk->frame, REGISTER_FP, walk->frame.values[REGISTER_SP] + walk->rule.pointer_height);
        if (!step_by_rule(walk, &caller)) {
            if (!frame_rule_keeps_pointer(&walk->rule))
                return;
            if (!step_by_pointer(walk, &caller)) {
                follow_chain(walk, find_in_chain(walk));
                return;
            }
        }
        walk->frame = caller;
        add(walk, caller.values[REGISTER_PC], walk->rule.kind == RULE_SIGNAL);
    }
}

size_t unwind(const struct unwind_code *code, const struct stack_sample *sample, uint64_t *places,
              struct frame_position *positions, size_t room, bool *whole)
{
    struct walk walk = {
        .code = code,
        .sample = sample,
        .stack = {.address = sample->registers[REGISTER_SP], .bytes = sample->stack},
        .frame = {.known = sample->known},
        .places = places,
        .positions = positions,
        .room = room,
    };

    *whole = false;
    if (!room)
        return 0;
    memcpy(walk.frame.values, sample->registers, sizeof sample->registers);
    frame_set(&walk.frame, REGISTER_PC, sample->pc);
    add(&walk, sample->pc, true);
    if (!sample->narrow && sample->stack.length && frame_knows(&walk.frame, REGISTER_SP))
        follow_stack(&walk);
    else if (walk.rule.kind != RULE_ROOT)
        follow_chain(&walk, 1);
    *whole = walk.rule.kind == RULE_ROOT;
    return walk.count;
}
