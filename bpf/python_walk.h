#ifndef TALKMAP_BPF_PYTHON_WALK_H
#define TALKMAP_BPF_PYTHON_WALK_H

/* Walks a thread's Python frames. It is compiled twice: for a sample's BPF program, and for the recorder, which reads
 * the threads that stay blocked. Each defines `python_read`, and calls a step until that returns false. */

#include <stdbool.h>

#include "python_records.h"

#define PYTHON_INLINE static inline __attribute__((always_inline))

/* From 3.12 each run of the evaluator adds a frame of its own. */
#define PYTHON_MAX_FRAME_STEPS (2 * PYTHON_MAX_FRAMES + 1)
#define PYTHON_OWNED_BY_EVALUATOR 3
#define PYTHON_REFERENCE_TAGS 3ULL
/* The same in every version. */
#define PYTHON_OBJECT_TYPE 8
#define PYTHON_OBJECT_SIZE 16
#define PYTHON_STRING_HASH 24
/* A pthread_t is the thread pointer on x86-64, and lies just under it on arm64. */
#define PYTHON_PTHREAD_BYTES 4096

struct python_object {
    __u64 words[PYTHON_MAX_OBJECT_BYTES / sizeof(__u64)];
};

struct python_walk {
    struct python_layout layout;
    __u32 pid;            /* outside BPF */
    __u64 thread_pointer; /* of the thread that is wanted */
    __u64 interpreter;    /* the next to search */
    __u64 thread;
    __u64 cframe;
    __u64 frame;
    struct python_object frame_copy;
    struct python_object code_copy;
    struct python_stack stack;
};

/* All or nothing. */
PYTHON_INLINE bool python_read(const struct python_walk *walk, __u64 address, void *bytes, __u64 size);

PYTHON_INLINE __u64 python_read_word(const struct python_walk *walk, __u64 address)
{
    __u64 word;

    return python_read(walk, address, &word, sizeof word) ? word : 0;
}

/* The bytes from `offset` to the end of its word, to be cast to the field's type. */
PYTHON_INLINE __u64 python_field(const struct python_object *object, __u64 offset)
{
    return object->words[offset % PYTHON_MAX_OBJECT_BYTES / sizeof(__u64)] >> offset % sizeof(__u64) * 8;
}

PYTHON_INLINE __u64 python_mix(__u64 stamp, __u64 word)
{
    stamp = (stamp ^ word) * 0x9e3779b97f4a7c15;
    return stamp ^ stamp >> 32;
}

/* Copies a code object to `code_copy`, and returns its stamp, or 0 if it is none. The allocator hands out the same
 * addresses again and again, so the name's own hash is part of the stamp. */
PYTHON_INLINE __u64 python_read_code(struct python_walk *walk, __u64 address)
{
    const struct python_layout *layout = &walk->layout;
    struct python_object *code = &walk->code_copy;

    if (!python_read(walk, address, code, layout->code_bytes) ||
        python_field(code, PYTHON_OBJECT_TYPE) != layout->code_type)
        return 0;
    __u64 name = python_field(code, layout->code_name);
    __u64 stamp = python_mix(name, python_read_word(walk, name + PYTHON_STRING_HASH));
    stamp = python_mix(stamp, python_field(code, PYTHON_OBJECT_SIZE));
    stamp = python_mix(stamp, python_field(code, layout->code_file));
    stamp = python_mix(stamp, python_field(code, layout->code_lines));
    return python_mix(stamp, (__u32)python_field(code, layout->code_first_line)) | 1;
}

PYTHON_INLINE void python_begin(struct python_walk *walk, __u64 thread_pointer)
{
    walk->thread_pointer = thread_pointer;
    walk->interpreter = python_read_word(walk, walk->layout.interpreters);
    walk->thread = walk->cframe = walk->frame = 0;
    walk->stack.count = walk->stack.whole = 0;
}

/* Goes to the innermost frame of a thread state, if that is the wanted thread's and has any. */
PYTHON_INLINE bool python_enter(struct python_walk *walk, __u64 thread)
{
    const struct python_layout *layout = &walk->layout;

    if (walk->thread_pointer - python_read_word(walk, thread + layout->thread_id) >= PYTHON_PTHREAD_BYTES)
        return false;
    if (layout->thread_cframe)
        walk->cframe = python_read_word(walk, thread + layout->thread_cframe);
    walk->frame = python_read_word(walk, layout->thread_frame ? thread + layout->thread_frame
                                                              : walk->cframe + layout->cframe_frame);
    return walk->frame != 0;
}

/* It ends with `frame` set, if the thread is running Python code. */
PYTHON_INLINE bool python_step_to_thread(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->layout;

    if (walk->thread) {
        if (python_enter(walk, walk->thread))
            return false;
        walk->thread = python_read_word(walk, walk->thread + layout->thread_next);
        return true;
    }
    if (!walk->interpreter)
        return false;
    walk->thread = python_read_word(walk, walk->interpreter + layout->interpreter_threads);
    walk->interpreter = python_read_word(walk, walk->interpreter + layout->interpreter_next);
    return true;
}

PYTHON_INLINE __s64 python_offset(const struct python_walk *walk, __u64 code)
{
    const struct python_layout *layout = &walk->layout;
    __u64 instruction = python_field(&walk->frame_copy, layout->frame_instruction);

    if (layout->minor >= 11)
        return (__s64)(instruction - code - layout->code_instructions);
    return (__s64)(__s32)instruction * (layout->minor == 10 ? 2 : 1);
}

PYTHON_INLINE bool python_step_to_caller(struct python_walk *walk)
{
    const struct python_layout *layout = &walk->layout;
    struct python_stack *stack = &walk->stack;
    __u64 address = walk->frame;
    __u64 count = stack->count;

    stack->whole = !address;
    if (!address || !python_read(walk, address, &walk->frame_copy, layout->frame_bytes))
        return false;
    walk->frame = python_field(&walk->frame_copy, layout->frame_previous);

    __u8 entry = (__u8)python_field(&walk->frame_copy, layout->frame_entry);
    if (layout->minor >= 12 && entry >= PYTHON_OWNED_BY_EVALUATOR) {
        struct python_frame *inner = &stack->frames[(count - 1) % PYTHON_MAX_FRAMES];
        if (count && !inner->anchor)
            inner->anchor = address;
        return true;
    }
    __u64 code = python_field(&walk->frame_copy, layout->frame_code) & ~PYTHON_REFERENCE_TAGS;
    __u64 stamp = python_read_code(walk, code);
    if (!stamp || count >= PYTHON_MAX_FRAMES)
        return false;
    /* From 3.13 a class's `__init__` returns through a frame that tracebacks hide, whose file is its name. */
    if (layout->minor >= 13 &&
        python_field(&walk->code_copy, layout->code_name) == python_field(&walk->code_copy, layout->code_file))
        return true;

    __u64 anchor = 0;
    if (layout->minor == 10 || (layout->minor == 11 && entry)) {
        anchor = walk->cframe;
        walk->cframe = python_read_word(walk, anchor + layout->cframe_previous);
    }
    __s64 offset = python_offset(walk, code);
    /* Read again, so that a verifier sees the bound on the very value that is used. */
    stack->frames[*(volatile __u32 *)&stack->count % PYTHON_MAX_FRAMES] =
        (struct python_frame){code, stamp, anchor, offset};
    stack->count++;
    return true;
}

#endif
