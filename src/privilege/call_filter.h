#ifndef TALKMAP_PRIVILEGE_CALL_FILTER_H
#define TALKMAP_PRIVILEGE_CALL_FILTER_H

#include "base/error.h"

/* Gives every thread no_new_privs, and a seccomp filter that allows the system calls of `work` (of enum work). Any
 * other fails with ENOSYS, from which libc goes on to an older call where it knows one. */
bool call_filter_install(unsigned work, struct error *error);

#endif
