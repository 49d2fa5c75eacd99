#ifndef TALKMAP_SYMBOLS_UNWIND_REGISTERS_H
#define TALKMAP_SYMBOLS_UNWIND_REGISTERS_H

#include <stdint.h>

#include "talkmap/slice.h"

/* Registers go by their DWARF numbers. On x86-64: ax dx cx bx si di bp sp r8 to r15. On arm64: x0 to x30, sp. */
#if defined(__aarch64__)
enum {
    REGISTER_FP = 29,
    REGISTER_SP = 31,
    REGISTER_COUNT = 32
};
#else
enum {
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_COUNT = 16
};
#endif

/* A thread in user space. Only `pc` is needed, but without sp and the stack little comes of it. */
struct stack_sample {
    uint64_t pc;
    uint64_t registers[REGISTER_COUNT];
    uint32_t known;        /* a bit for each register that has its value */
    bool narrow;           /* a 32-bit process, for which only `chain` is used */
    struct slice stack;    /* the bytes from sp upwards */
    const uint64_t *chain; /* the kernel's walk of the user frame pointers: pc first, no PERF_CONTEXT_ marks */
    size_t chain_length;
};

/* Where a walk up the stack found a frame. */
struct frame_position {
    uint64_t pc; /* within the instruction: a caller's is the byte before its return address */
    uint64_t sp; /* this and `fp` are 0 if unknown */
    uint64_t fp;
    bool has_rule; /* code that is generated or written by hand has none */
};

#endif
