#ifndef TALKMAP_RECORDER_PERF_PROBES_H
#define TALKMAP_RECORDER_PERF_PROBES_H

#include "symbols/address_space.h"

/* The skeleton of bpf/blocks.bpf.c. An off-CPU recording works without them, so every function accepts NULL. */
struct blocks_bpf;

/* For page faults, or else for context switches. NULL if they don't load. */
struct blocks_bpf *block_probes_load(bool faults);
void block_probes_destroy(struct blocks_bpf *probes);

/* The program that rate-limits the stacks of a context-switch or page-fault event, or -1. */
int block_probes_filter(const struct blocks_bpf *probes);
/* Has the filter run `program` for each stack that it lets through. */
void block_probes_hook(struct blocks_bpf *probes, int program);
/* Lets the filter pass `room` more stacks on a CPU, the last `reserve` of them only from rare sites. */
void block_probes_grant(struct blocks_bpf *probes, int cpu, int64_t room, int64_t reserve);
/* Whether the filter has held back stacks from where this one was taken. */
bool block_probes_skipped(const struct blocks_bpf *probes, const struct stack_sample *sample);

/* Gives each page whose latest fault was sampled, with that sample's time and the number of faults it stands for. */
typedef void page_taker(void *taker, uint64_t page, uint64_t time_ns, uint64_t faults);
void block_probes_list_pages(const struct blocks_bpf *probes, page_taker *take, void *taker);
/* How many samples of faults found the table of pages full. */
uint64_t block_probes_pages_refused(const struct blocks_bpf *probes);

/* Adds the other registers to the pc and sp of a blocked thread, unless it has moved. */
void block_probes_complete(struct blocks_bpf *probes, uint32_t tid, struct stack_sample *sample);

#endif
