#ifndef TALKMAP_EBPF_LOADER_H
#define TALKMAP_EBPF_LOADER_H

/* What every user of a program in bpf/ needs to load it. */

/* Keeps libbpf off standard error, unless TALKMAP_DEBUG is set. */
void loader_quieten_libbpf(void);

#endif
