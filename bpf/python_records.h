#ifndef TALKMAP_BPF_PYTHON_RECORDS_H
#define TALKMAP_BPF_PYTHON_RECORDS_H

/* What python.bpf.c shares with the recorder. */

#include <linux/types.h>

#define PYTHON_MAX_PROCESSES 256
#define PYTHON_MAX_FRAMES 256
#define PYTHON_MAX_THREADS 8192     /* thread states that are searched */
#define PYTHON_MAX_OBJECT_BYTES 256 /* of a frame or a code object, as far as it is read */

/* Where one process's CPython keeps things. All but the first three are offsets in its structs. */
struct python_layout {
    __u64 interpreters; /* the address of the pointer to the newest */
    __u64 code_type;    /* the address of PyCode_Type */
    __u16 minor;        /* of the version */
    __u16 interpreter_next;
    __u16 interpreter_threads;
    __u16 thread_next;
    __u16 thread_id;
    __u16 thread_frame;  /* not in 3.11 and 3.12, which have `cframe_frame` */
    __u16 thread_cframe; /* from 3.10 to 3.12, each run of the evaluator has a struct on the C stack */
    __u16 cframe_previous;
    __u16 cframe_frame;
    __u16 frame_previous;
    __u16 frame_code;
    __u16 frame_instruction; /* an index, and from 3.11 a pointer */
    __u16 frame_entry;       /* `is_entry` in 3.11, and `owner` since */
    __u16 frame_bytes;
    __u16 code_name;
    __u16 code_file;
    __u16 code_first_line;
    __u16 code_lines;
    __u16 code_instructions; /* from 3.11 */
    __u16 code_bytes;
    __u16 string_header; /* the size of an ASCII string's */
};

struct python_frame {
    __u64 code;
    __u64 stamp;  /* tells the code object from a later one at its address */
    __u64 anchor; /* for the outermost frame of one run of the evaluator, an address in that run's C frame; or 0 */
    __s64 offset; /* of the instruction, in bytes; negative before the first */
};

/* A thread's Python frames, leaf first. The time, pc and sp tie it to its perf sample. */
struct python_stack {
    __u64 time_ns;
    __u64 pc;
    __u64 sp;
    __u32 count;
    __u32 whole;
    struct python_frame frames[PYTHON_MAX_FRAMES];
};

/* What the kernel knows of a thread. */
struct python_thread {
    __u64 pointer; /* to its thread-local storage */
    __u64 pc;
    __u64 sp;
    __u64 switches;
    __u32 process; /* as the machine's first pid namespace numbers it */
    __u32 running;
};

#endif
