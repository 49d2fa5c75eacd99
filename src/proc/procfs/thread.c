#include "proc/procfs/thread.h"

#include <stdio.h>
#include <stdlib.h>

#include "proc/procfs/procfs.h"

/* The line is `running`, or ends with sp and pc. */
void thread_read_call(uint32_t pid, uint32_t tid, struct thread_call *call)
{
    const char *line = procfs_read_thread(pid, tid, "syscall", call->line, sizeof call->line).data;
    const char *pc = strrchr(line, ' ');
    const char *sp = pc ? memrchr(line, ' ', (size_t)(pc - line)) : NULL;

    call->running = *line == 'r';
    call->sp = sp ? strtoull(sp, NULL, 16) : 0;
    call->pc = sp ? strtoull(pc, NULL, 16) : 0;
}

/* Lines like `[<0>] do_wait+0x5d/0x130` become `do_wait`. */
struct slice thread_read_kernel_stack(uint32_t pid, uint32_t tid, char *text, size_t size)
{
    char folder[24];
    size_t length = 0;

    snprintf(folder, sizeof folder, "task/%u", tid);
    if (!procfs_read_opened(procfs_open_guarded(pid, folder, "stack"), text, size).length) {
        length = procfs_read_thread(pid, tid, "wchan", text, size).length;
        text[length] = '\n';
        /* An unknown function shows as `0`. */
        return (struct slice){text, length > 1 ? length + 1 : 0};
    }
    for (const char *name = text; (name = strstr(name, "] "));) {
        size_t name_length = strcspn(name += 2, "+\n");
        const char *line_end = strchr(name, '\n');

        if (!line_end)
            break;
        memmove(text + length, name, name_length);
        length += name_length;
        text[length++] = '\n';
        name = line_end;
    }
    return (struct slice){text, length};
}
