#include "proc/procfs/stat.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/macros.h"
#include "proc/procfs/procfs.h"

/* As proc(5) numbers them. */
enum stat_field {
    FIELD_PARENT = 4,
    FIELD_FLAGS = 9,
    FIELD_USER_TIME = 14,
    FIELD_SYSTEM_TIME = 15,
    FIELD_THREADS = 20,
    FIELD_BIRTH = 22,
    FIELD_CODE_START = 26,
    FIELD_STACK_START = 28,
};

#define STAT_SIZE KIB
#define STATUS_SIZE (16 * KIB) /* a long list of groups comes before the inner pid */
#define KERNEL_THREAD_FLAG 0x00200000
#define HIGHEST_PID (1 << 22)

/* Fills `fields` from the parent up to `last`. Returns the comm's closing parenthesis, or NULL if `text` is cut. */
static const char *parse_fields(const char *text, uint64_t *fields, int last)
{
    /* The comm may hold any bytes, parentheses too. */
    char *comm_end = strrchr(text, ')');

    if (!comm_end || strlen(comm_end) < strlen(") S "))
        return NULL;
    char *at = comm_end + strlen(") S");
    for (int field = FIELD_PARENT; field <= last; field++) {
        const char *start = at;
        fields[field] = strtoull(start, &at, 10);
        if (at == start || *at != ' ')
            return NULL;
    }
    return comm_end;
}

bool process_stat_parse(const char *text, struct process_stat *stat)
{
    uint64_t fields[FIELD_STACK_START + 1];
    const char *comm_end = parse_fields(text, fields, FIELD_STACK_START);

    if (!comm_end)
        return false;
    char state = comm_end[2];
    uint64_t layout = hash_word(fields[FIELD_CODE_START], fields[FIELD_STACK_START]);
    *stat = (struct process_stat){
        .birth = fields[FIELD_BIRTH],
        .cpu_ticks = fields[FIELD_USER_TIME] + fields[FIELD_SYSTEM_TIME],
        .image = hash_bytes(layout, text, (size_t)(comm_end - text)),
        .threads = (uint32_t)fields[FIELD_THREADS],
        .state = state,
        .kernel = fields[FIELD_FLAGS] & KERNEL_THREAD_FLAG,
        /* The main thread may end before the others. */
        .ended = (state == 'Z' || state == 'X') && fields[FIELD_THREADS] <= 1,
    };
    return true;
}

bool process_stat_read(uint32_t pid, struct process_stat *stat)
{
    char text[STAT_SIZE];

    return process_stat_parse(procfs_read(pid, "stat", text, sizeof text).data, stat);
}

bool process_stat_read_thread(uint32_t pid, uint32_t tid, struct process_stat *stat)
{
    char text[STAT_SIZE];

    return process_stat_parse(procfs_read_thread(pid, tid, "stat", text, sizeof text).data, stat);
}

uint64_t process_stat_age(const struct process_stat *stat)
{
    return time_between(stat->birth * (SECOND_NS / (uint64_t)sysconf(_SC_CLK_TCK)), clock_read_ns(CLOCK_BOOTTIME));
}

bool process_stat_cpu(uint32_t pid, uint64_t *cpu_ns)
{
    clockid_t clock;
    struct timespec used;

    if (!pid || pid > HIGHEST_PID || clock_getcpuclockid((pid_t)pid, &clock) || clock_gettime(clock, &used))
        return false;
    *cpu_ns = (uint64_t)used.tv_sec * SECOND_NS + (uint64_t)used.tv_nsec;
    return true;
}

uint32_t process_parent(uint32_t pid)
{
    uint64_t fields[FIELD_PARENT + 1];
    char text[STAT_SIZE];

    procfs_read(pid, "stat", text, sizeof text);
    return parse_fields(text, fields, FIELD_PARENT) ? (uint32_t)fields[FIELD_PARENT] : 0;
}

/* The file lists the eldest first, with a space after each. */
size_t process_children(uint32_t pid, uint32_t *children, size_t size)
{
    char text[4 * KIB];
    size_t count = 0;

    procfs_read_thread(pid, pid, "children", text, sizeof text);
    for (char *end = strrchr(text, ' '); end && count < size;) {
        *end = '\0';
        end = strrchr(text, ' ');
        children[count++] = (uint32_t)strtoul(end ? end : text, NULL, 10);
    }
    return count;
}

/* The first and the last number on the line that begins with `label`. False if that is missing or cut. */
static bool status_line(const char *text, const char *label, uint32_t *first, uint32_t *last)
{
    const char *line = strstr(text, label);
    const char *end = line ? strchr(line + 1, '\n') : NULL;
    const char *last_tab = end ? memrchr(line, '\t', (size_t)(end - line)) : NULL;

    if (!last_tab)
        return false;
    *first = (uint32_t)strtoul(line + strlen(label), NULL, 10);
    *last = (uint32_t)strtoul(last_tab, NULL, 10);
    return true;
}

/* The kernel escapes a newline in the comm, so a process can't forge a line. */
bool process_status_parse(const char *text, struct process_status *status)
{
    if (!status_line(text, "\nTgid:", &status->pid, &status->inner_pid))
        return false;
    status_line(text, "\nNStgid:", &status->pid, &status->inner_pid);
    status->file_gid = UINT32_MAX;
    status_line(text, "\nGid:", &(uint32_t){0}, &status->file_gid);
    const char *caught = strstr(text, "\nSigCgt:");
    status->caught_signals = caught ? strtoull(caught + strlen("\nSigCgt:"), NULL, 16) : 0;
    return status_line(text, "\nUid:", &status->uid, &status->file_uid);
}

bool process_status_read(uint32_t id, struct process_status *status)
{
    char text[STATUS_SIZE];

    return process_status_parse(procfs_read(id, "status", text, sizeof text).data, status);
}

static bool read_memory(int64_t pid, uint64_t *resident_bytes, uint64_t *shared_bytes)
{
    uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE);
    char text[256];
    char *pages[3]; /* mapped, resident and shared */

    procfs_read(pid, "statm", text, sizeof text);
    if (!procfs_split(text, pages, ARRAY_LENGTH(pages)))
        return false;
    *resident_bytes = page_bytes * strtoull(pages[1], NULL, 10);
    *shared_bytes = page_bytes * strtoull(pages[2], NULL, 10);
    return true;
}

bool own_memory_read(uint64_t *resident_bytes, uint64_t *shared_bytes)
{
    return read_memory(PROCFS_SELF, resident_bytes, shared_bytes);
}

uint64_t process_resident_bytes(uint32_t pid)
{
    uint64_t resident_bytes;
    uint64_t shared_bytes;

    return read_memory(pid, &resident_bytes, &shared_bytes) ? resident_bytes : 0;
}

uint64_t process_private_bytes(uint32_t pid)
{
    uint64_t resident_bytes;
    uint64_t shared_bytes;

    return read_memory(pid, &resident_bytes, &shared_bytes) ? resident_bytes - MIN(shared_bytes, resident_bytes) : 0;
}

struct machine_stat machine_stat_read(void)
{
    char text[128];
    const char *last = strrchr(procfs_read(PROCFS_MACHINE, "loadavg", text, sizeof text).data, ' ');

    if (!last)
        return (struct machine_stat){0};
    return (struct machine_stat){.load = strtod(text, NULL), .last_pid = (uint32_t)strtoul(last, NULL, 10)};
}

bool sysctl_read(const char *name, long *value)
{
    char below[64];
    char text[32];

    snprintf(below, sizeof below, "sys/%s", name);
    *value = strtol(procfs_read(PROCFS_MACHINE, below, text, sizeof text).data, NULL, 10);
    return *text;
}
