#ifndef TALKMAP_CAPTURE_TLS_CENSUS_H
#define TALKMAP_CAPTURE_TLS_CENSUS_H

#include "base/error.h"
#include "capture/bounds.h"
#include "tls_files_records.h"

/* Asks the kernel which processes are in scope, by the same code that bounds the capture. Talkmap itself never is. */
struct census;

typedef void census_taker(void *taker, const struct census_entry *entry);

/* `take` gets the processes in scope, from `census_list` and `census_take_newcomers`. */
struct census *census_open(const struct settings *settings, census_taker *take, void *taker, struct error *error);
/* Accepts NULL. */
void census_close(struct census *census);

/* False if the list is not whole. */
bool census_list(struct census *census);
/* Whether a process is in scope; or, if it has just ended, whether it was. */
bool census_ask(struct census *census, uint32_t pid, struct census_entry *entry);

/* With only ports in the scope, it is readable when a process has first used one. Otherwise -1. */
int census_descriptor(const struct census *census);
void census_take_newcomers(struct census *census);

/* What a uprobe on this open file would really attach to, or 0. It holds while the file is open. Device and inode
 * numbers won't do: each overlayfs mount gives the one file of an image numbers of its own. */
uint64_t census_inode(struct census *census, int descriptor);

#endif
