#ifndef TALKMAP_TESTS_TRACEE_H
#define TALKMAP_TESTS_TRACEE_H

#include <sys/types.h>

#include "profile/profile.h"
#include "symbols/address_space.h"

/* A program that a test starts under ptrace, to take samples as the kernel would, but at chosen instructions.
 * A program stops itself by raising SIGTRAP. x86-64 only. */
struct tracee {
    pid_t pid;
    struct address_space *space;
    struct stack_sample sample;
    bool whole;
    _Alignas(uint64_t) char stack[64 * 1024];
    uint64_t chain[127];
    char text[64 * 1024];
};

/* Group set-up and tear-down: a new folder becomes the working one, and $PROGRAMS is tests/unit/symbols/programs. */
int tracee_enter_folder(void **state);
int tracee_leave_folder(void **state);
/* Runs a shell command, which must succeed. */
void shell(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Skips the test unless the command is installed. */
void need_command(const char *name);

/* Runs a shell command up to its first trap, and opens its address space. With `inner`, the program is the first of a
 * pid namespace. */
struct tracee *tracee_start(struct symbol_cache *cache, const char *command, bool inner);
/* These take a new sample. Stepping returns false at the next trap, which must be an int3. */
void tracee_continue(struct tracee *tracee);
bool tracee_step(struct tracee *tracee);
/* Ends the process and keeps the space. */
void tracee_kill(struct tracee *tracee);
void tracee_close(struct tracee *tracee);

/* Unwinds the sample, sets `whole`, and gives the names from the root on, each followed by `;`. */
const char *tracee_stack(struct tracee *tracee);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

#endif
