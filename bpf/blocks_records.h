#ifndef TALKMAP_BPF_BLOCKS_RECORDS_H
#define TALKMAP_BPF_BLOCKS_RECORDS_H

/* What blocks.bpf.c shares with the recorder. */

#include <linux/types.h>

#define BLOCKS_SITE_BITS 14
#define BLOCKS_MAX_CPUS 1024
#define BLOCKS_MAX_PAGES 32768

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
    __u64 faults_due_ns;
    __u64 last_page; /* to fault */
    __u64 padding[2];
};

/* A place where one thread takes page faults. Each fault moves `position` on by its chance of being sampled, and one
 * is sampled at a random point in each whole step, so that sampling can't lock onto a loop in the target. */
struct fault_site {
    __u64 due_ns;
    __u64 position;
    __u64 target;
    __u64 owed; /* faults whose samples found no room */
};

struct page_key {
    __u64 page;
    __u64 process;
};

struct page_sample {
    __u64 time_ns;
    __u64 faults; /* how many it stands for */
};

static inline __u32 block_site_slot(__u64 pc, __u64 sp)
{
    const __u64 golden = 0x9e3779b97f4a7c15;

    return (__u32)(((pc * golden ^ sp) * golden) >> (64 - BLOCKS_SITE_BITS));
}

#endif
