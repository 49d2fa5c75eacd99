/* Grows in known ways, once it has read a line. It says "done" and stays. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))
#define MIB ((size_t)1 << 20)
#define ROUNDS 60

static char *map(size_t bytes, int flags, int descriptor)
{
    char *block = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | flags, descriptor, 0);

    if (block == MAP_FAILED)
        abort();
    return block;
}

KEPT void touch(volatile char *block, size_t bytes, int writes)
{
    for (size_t at = 0; at < bytes; at += 4096) {
        if (writes)
            block[at] = 1;
        else
            (void)block[at];
    }
}

KEPT int leaks(void)
{
    for (int turn = 0; turn < 32; turn++)
        touch(malloc(MIB / 16), MIB / 16, 1);
    return 0;
}

KEPT int leaks_huge_pages(void)
{
    char *block = aligned_alloc(2 * MIB, 2 * MIB);

    madvise(block, 2 * MIB, MADV_HUGEPAGE);
    touch(block, 2 * MIB, 1);
    return 0;
}

KEPT int churns(void)
{
    for (int turn = 0; turn < 4; turn++) {
        char *block = map(MIB, MAP_ANONYMOUS, -1);
        touch(block, MIB, 1);
        munmap(block, MIB);
    }
    return 0;
}

KEPT int only_reads(int file)
{
    touch(map(MIB, MAP_ANONYMOUS, -1), MIB, 0);
    touch(map(MIB, 0, file), MIB, 0);
    return 0;
}

int main(void)
{
    int file = memfd_create("data", 0);

    if (ftruncate(file, MIB) || puts("ready") < 0 || fflush(stdout) || getchar() == EOF)
        return 1;
    map(100 * MIB, MAP_ANONYMOUS | MAP_POPULATE, -1);
    for (int round = 0; round < ROUNDS; round++) {
        churns();
        leaks();
        leaks_huge_pages();
        only_reads(file);
        usleep(2000);
    }
    return puts("done") < 0 || fflush(stdout) || getchar() == EOF;
}
