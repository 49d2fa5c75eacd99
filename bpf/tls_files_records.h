#ifndef TALKMAP_BPF_TLS_FILES_RECORDS_H
#define TALKMAP_BPF_TLS_FILES_RECORDS_H

/* What tls_files.bpf.c shares with user space. */

#include <linux/types.h>

struct scanned_process {
    __u32 pid;
    __u32 in_scope;
    /* Together these name one program in one process. */
    __u64 start_time;
    __u64 exec_count;
    __u64 code_pages; /* changes when code is mapped or unmapped */
};

struct scanned_exec {
    struct scanned_process entry;
    __u64 time_ns; /* CLOCK_MONOTONIC */
};

#endif
