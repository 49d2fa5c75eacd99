/* Stops for its tracer in main, outer and the function that its argument names. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define TRAP() __asm__ volatile("int3; nop" ::: "memory")
#define FUNCTION __attribute__((noinline, used))

FUNCTION void exported(void)
{
    TRAP();
}

FUNCTION static void inner(void)
{
    TRAP();
}

FUNCTION static int compare(const void *one, const void *other)
{
    return *(const int *)one - *(const int *)other;
}

FUNCTION static void aligned(size_t size)
{
    _Alignas(64) char fixed[64];
    char varying[size];

    __asm__ volatile("" ::"r"(fixed), "r"(varying) : "memory");
}

/* Lazy binding, a callback from the C library, the vdso and a realigned stack. */
FUNCTION static void tour(void)
{
    int numbers[] = {3, 1, 2};
    struct timespec now;

    TRAP();
    qsort(numbers, 3, sizeof *numbers, compare);
    clock_gettime(CLOCK_MONOTONIC, &now);
    aligned(16 + (size_t)now.tv_sec % 2);
    TRAP();
}

FUNCTION static void handler(int number)
{
    TRAP();
}

FUNCTION static void deep(int depth)
{
    volatile char padding[200] = {0};

    if (depth)
        deep(depth - 1);
    else
        TRAP();
    padding[1] = padding[0];
}

/* Leaves return addresses on the stack, where the next call's unset variables will lie. */
FUNCTION static void litter(int depth)
{
    if (depth)
        litter(depth - 1);
    __asm__ volatile("");
}

FUNCTION static void sleeper(void)
{
    char unset[300];

    __asm__ volatile("" ::"r"(unset) : "memory");
    kill(getpid(), SIGTRAP);
    __asm__ volatile("");
}

FUNCTION static void compiled(void)
{
    /* push %rbp; mov %rsp,%rbp; call *%rdi; pop %rbp; ret */
    static const unsigned char code[] = {0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3};
    void *page = mmap((void *)0x70000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);

    memcpy(page, code, sizeof code);
    ((void (*)(void (*)(void)))page)(inner);
}

FUNCTION static void outer(char **words)
{
    const char *name = words[0];

    if (!strcmp(name, "tour"))
        tour();
    else if (!strcmp(name, "signal") && signal(SIGUSR1, handler) != SIG_ERR)
        raise(SIGUSR1);
    else if (!strcmp(name, "deep"))
        deep(50);
    else if (!strcmp(name, "compiled"))
        compiled();
    else if (!strcmp(name, "exported"))
        exported();
    else if (!strcmp(name, "sleeper"))
        litter(30), sleeper();
    else
        inner();
    if (name[0] && words[1])
        execv(words[1], words + 1);
}

int main(int count, char **words)
{
    outer(words + 1);
    return count;
}
