#ifndef TALKMAP_BPF_BLOCKS_RECORDS_H
#define TALKMAP_BPF_BLOCKS_RECORDS_H

/* What blocks.bpf.c shares with the off-CPU recorder. */

#include <linux/types.h>

#define BLOCKS_SITE_BITS 14
#define BLOCKS_MAX_CPUS 1024

/* The start of the kernel's `struct pt_regs`, whose order ptrace has fixed. */
#if defined(__TARGET_ARCH_arm64) || defined(__aarch64__)
enum {
    SAVED_SP = 31,
    SAVED_PC = 32,
    SAVED_COUNT = 33
};
#else
enum {
    SAVED_PC = 16,
    SAVED_SP = 19,
    SAVED_COUNT = 20
};
#endif

struct saved_registers {
    __u64 values[SAVED_COUNT];
};

/* A place where one thread blocks. Places that share a slot share a rate limit. */
struct block_site {
    __u64 due_ns;
    __u64 skipped; /* not 0 once a stack from here was skipped */
};

struct block_cpu {
    __u64 rare_due_ns;
    __u64 frequent_due_ns;
    __s64 room;    /* how many more stacks its ring may take; the reader renews it */
    __s64 reserve; /* the part of that which is kept for rare sites */
    __u64 padding[4];
};

static inline __u32 block_site_slot(__u64 pc, __u64 sp)
{
    const __u64 golden = 0x9e3779b97f4a7c15;

    return (__u32)(((pc * golden ^ sp) * golden) >> (64 - BLOCKS_SITE_BITS));
}

#endif
