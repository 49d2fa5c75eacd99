#ifndef TALKMAP_RECORDER_PYTHON_PROBES_H
#define TALKMAP_RECORDER_PYTHON_PROBES_H

#include "python_records.h"
#include "recorder/perf/records.h"

/* The programs of bpf/python.bpf.c, which serve all the Python processes of one recording. */
struct python_probes;

/* NULL, with errno, if they don't load. */
struct python_probes *python_probes_load(void);
/* Accepts NULL. */
void python_probes_destroy(struct python_probes *probes);

/* The program for the perf events. */
int python_probes_program(const struct python_probes *probes);
/* Has that program take the frames of a process from now on. */
bool python_probes_follow(struct python_probes *probes, uint32_t pid, const struct python_layout *layout);
/* The frames that it took with a sample. False if they were lost. */
bool python_probes_take(struct python_probes *probes, const struct raw_stack *sample, struct python_stack *stack);

bool python_probes_read_thread(struct python_probes *probes, uint32_t tid, struct python_thread *thread);

#endif
