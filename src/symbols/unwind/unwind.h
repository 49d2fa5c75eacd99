#ifndef TALKMAP_SYMBOLS_UNWIND_UNWIND_H
#define TALKMAP_SYMBOLS_UNWIND_UNWIND_H

#include "symbols/unwind/frame_rule.h"

/* What a walk up a stack asks about a process's code. */
struct unwind_code {
    bool (*is_code)(void *context, uint64_t address);
    /* Returns the instruction's place. */
    uint64_t (*look_up)(void *context, uint64_t address, struct frame_rule *rule);
    void *context;
};

/* As `address_space_trace`. */
size_t unwind(const struct unwind_code *code, const struct stack_sample *sample, uint64_t *places,
              struct frame_position *positions, size_t room, bool *whole);

#endif
