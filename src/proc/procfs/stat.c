#include "proc/procfs/stat.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/hash.h"

/* As proc(5) numbers them. */
enum stat_field {
    FIELD_STATE = 3,
    FIELD_FLAGS = 9,
    FIELD_THREADS = 20,
    FIELD_BIRTH = 22,
    FIELD_CODE_START = 26,
    FIELD_STACK_START = 28,
};

#define KERNEL_THREAD_FLAG 0x00200000
#define HIGHEST_PID (1 << 22)

static bool read_line(const char *path, char *text, size_t size)
{
    int descriptor = open(path, O_RDONLY | O_CLOEXEC);

    if (descriptor < 0)
        return false;
    ssize_t length = read(descriptor, text, size - 1);
    close(descriptor);
    text[length > 0 ? length : 0] = '\0';
    return length > 0;
}

bool process_stat_read(uint32_t pid, struct process_stat *stat)
{
    char path[40];
    char text[1024];
    uint64_t fields[FIELD_STACK_START + 1] = {0};

    snprintf(path, sizeof path, "/proc/%u/stat", pid);
    /* The comm may hold any bytes, brackets too. */
    char *end = read_line(path, text, sizeof text) ? strrchr(text, ')') : NULL;
    if (!end || strlen(end) < strlen(") S "))
        return false;
    char state = end[2];
    char *at = end + strlen(") S");
    for (int field = FIELD_STATE + 1; field <= FIELD_STACK_START; field++)
        fields[field] = strtoull(at, &at, 10);
    uint64_t layout = hash_word(fields[FIELD_CODE_START], fields[FIELD_STACK_START]);
    *stat = (struct process_stat){
        .birth = fields[FIELD_BIRTH],
        .image = hash_bytes(layout, text, (size_t)(end - text)),
        .threads = (uint32_t)fields[FIELD_THREADS],
        .kernel = fields[FIELD_FLAGS] & KERNEL_THREAD_FLAG,
        .ended = (state == 'Z' || state == 'X') && fields[FIELD_THREADS] <= 1,
    };
    return true;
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

struct machine_stat machine_stat_read(void)
{
    char text[128];
    const char *last = read_line("/proc/loadavg", text, sizeof text) ? strrchr(text, ' ') : NULL;

    if (!last)
        return (struct machine_stat){0};
    return (struct machine_stat){.load = strtod(text, NULL), .last_pid = (uint32_t)strtoul(last, NULL, 10)};
}
