#include "support/tracee.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/macros.h"
#include "support/unit.h"

#define INT3 0xcc

static int run(const char *command)
{
    return system(command); /* NOLINT(cert-env33-c): the tests' own text */
}

void shell(const char *format, ...)
{
    char command[4096];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    if (run(command))
        fail_msg("failed: %s", command);
}

void need_command(const char *name)
{
    char command[256];

    snprintf(command, sizeof command, "command -v %s >/dev/null", name);
    if (run(command)) {
        print_message("%s is not installed\n", name);
        skip();
    }
}

int tracee_enter_folder(void **state)
{
    char folder[] = "/tmp/talkmap-symbols-XXXXXX";

    return !mkdtemp(folder) || chdir(folder) || setenv("FOLDER", folder, 1) ||
           setenv("PROGRAMS", TALKMAP_SOURCE_DIR "/tests/unit/symbols/programs", 1);
}

int tracee_leave_folder(void **state)
{
    return chdir("/") || run("rm -rf \"$FOLDER\"");
}

static void read_registers(struct tracee *tracee)
{
#if defined(__x86_64__)
    struct user_regs_struct all;

    assert_int_equal(ptrace(PTRACE_GETREGS, tracee->pid, NULL, &all), 0);
    tracee->sample = (struct stack_sample){
        .pc = all.rip,
        .registers = {all.rax, all.rdx, all.rcx, all.rbx, all.rsi, all.rdi, all.rbp, all.rsp, all.r8, all.r9, all.r10,
                      all.r11, all.r12, all.r13, all.r14, all.r15},
        .known = (1U << REGISTER_COUNT) - 1,
    };
#else
    print_message("the traced programs are for x86-64\n");
    skip();
#endif
}

static void take_sample(struct tracee *tracee)
{
    struct stack_sample *sample = &tracee->sample;
    char path[32];
    uint64_t record[2];

    read_registers(tracee);
    snprintf(path, sizeof path, "/proc/%d/mem", tracee->pid);
    int memory = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = pread(memory, tracee->stack, sizeof tracee->stack, (off_t)sample->registers[REGISTER_SP]);
    assert_true(got > 0);
    sample->stack = (struct slice){tracee->stack, (size_t)got};
    sample->chain = tracee->chain;
    tracee->chain[sample->chain_length++] = sample->pc;
    record[0] = sample->registers[REGISTER_FP];
    while (sample->chain_length < ARRAY_LENGTH(tracee->chain) &&
           pread(memory, record, sizeof record, (off_t)record[0]) == sizeof record)
        tracee->chain[sample->chain_length++] = record[1];
    close(memory);
}

/* An exec stops with more bits in the status than a trap has. */
static void run_to_trap(struct tracee *tracee)
{
    int status = 0;

    do {
        long passed = WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status);
        assert_int_equal(ptrace(PTRACE_CONT, tracee->pid, NULL, passed), 0);
        assert_int_equal(waitpid(tracee->pid, &status, 0), tracee->pid);
        assert_true(WIFSTOPPED(status));
    } while (status >> 8 != SIGTRAP);
}

struct tracee *tracee_start(struct symbol_cache *cache, const char *command, bool inner)
{
    char line[4096];
    struct error error;
    int status;

    snprintf(line, sizeof line, "exec %s", command);
    pid_t pid = inner ? (pid_t)syscall(SYS_clone, CLONE_NEWPID | CLONE_NEWNS | SIGCHLD, 0, 0, 0, 0) : fork();
    if (!pid) {
        if (!ptrace(PTRACE_TRACEME, 0, NULL, NULL))
            execl("/bin/sh", "sh", "-c", line, NULL);
        _exit(1);
    }
    if (pid < 0 || waitpid(pid, &status, 0) != pid || !WIFSTOPPED(status)) {
        print_message("ptrace or namespaces are not permitted\n");
        skip();
    }
    struct tracee *tracee = calloc(1, sizeof *tracee);
    assert_non_null(tracee);
    tracee->pid = pid;
    assert_int_equal(ptrace(PTRACE_SETOPTIONS, pid, NULL, PTRACE_O_EXITKILL | PTRACE_O_TRACEEXEC), 0);
    tracee_continue(tracee);
    tracee->space = address_space_open(cache, (uint32_t)pid, &error);
    assert_non_null(tracee->space);
    return tracee;
}

void tracee_continue(struct tracee *tracee)
{
    run_to_trap(tracee);
    take_sample(tracee);
}

/* Signals are withheld, or Go's scheduler would take the thread away from its slow goroutine. */
bool tracee_step(struct tracee *tracee)
{
    int status;

    assert_int_equal(ptrace(PTRACE_SINGLESTEP, tracee->pid, NULL, NULL), 0);
    assert_int_equal(waitpid(tracee->pid, &status, 0), tracee->pid);
    assert_true(WIFSTOPPED(status));
    take_sample(tracee);
    return (ptrace(PTRACE_PEEKTEXT, tracee->pid, tracee->sample.pc, NULL) & 0xff) != INT3;
}

void tracee_kill(struct tracee *tracee)
{
    if (!tracee->pid)
        return;
    kill(tracee->pid, SIGKILL);
    waitpid(tracee->pid, NULL, 0);
    tracee->pid = 0;
}

void tracee_close(struct tracee *tracee)
{
    tracee_kill(tracee);
    address_space_close(tracee->space);
    free(tracee);
}

const char *tracee_stack(struct tracee *tracee)
{
    uint64_t places[PROFILE_MAX_DEPTH];
    size_t count = address_space_unwind(tracee->space, &tracee->sample, places, PROFILE_MAX_DEPTH, &tracee->whole);
    FILE *text = fmemopen(tracee->text, sizeof tracee->text, "w");

    while (count) {
        struct profile_frame frames[PROFILE_MAX_DEPTH];
        size_t depth = address_space_name_inlined(places[--count], frames, PROFILE_MAX_DEPTH - 1);
        frames[depth++] = address_space_name(tracee->space, places[count]);
        while (depth--)
            fprintf(text, "%.*s;", (int)frames[depth].name.length, frames[depth].name.data);
    }
    fclose(text);
    return tracee->text;
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (strstr(text, part))
        return;
    print_error("\"%s\" is not in \"%s\"\n", part, text);
    _fail(file, line);
}
