#ifndef TALKMAP_CAPTURE_TLS_PROCESS_SCAN_H
#define TALKMAP_CAPTURE_TLS_PROCESS_SCAN_H

#include "base/error.h"
#include "capture/kernel_scope.h"
#include "tls_files_records.h"

/* Asks the kernel which processes are in scope, by the same code that bounds the capture. Talkmap itself never is. */
struct process_scan;

typedef void process_scan_taker(void *taker, const struct scanned_process *entry);

/* `take` gets the processes in scope, from `process_scan_all` and `process_scan_take_port_users`. */
struct process_scan *process_scan_open(const struct settings *settings, process_scan_taker *take, void *taker,
                                       struct error *error);
/* Accepts NULL. */
void process_scan_close(struct process_scan *scan);

/* False if the list is not whole. */
bool process_scan_all(struct process_scan *scan);
/* Whether a process is in scope; or, if it has just ended, whether it was. */
bool process_scan_one(struct process_scan *scan, uint32_t pid, struct scanned_process *entry);

/* With only ports in the scope, it is readable when a process has first used one. Otherwise -1. */
int process_scan_descriptor(const struct process_scan *scan);
void process_scan_take_port_users(struct process_scan *scan);

/* What a uprobe on this open file would really attach to, or 0. It holds while the file is open. Device and inode
 * numbers won't do: each overlayfs mount gives the one file of an image numbers of its own. */
uint64_t process_scan_inode(struct process_scan *scan, int descriptor);

#endif
