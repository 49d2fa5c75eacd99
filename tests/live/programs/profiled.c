/* Programs whose split of time is known: `profiled MODE [ARGUMENT]`. Each says "ready" once it may be profiled. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* A function keeps its name and its frame: it is neither inlined, merged with a twin, nor left by a tail call. */
#define KEPT __attribute__((noipa))
#define STAY() __asm__ volatile("" ::: "memory")

typedef void *thread_result;

static int there[2], back[2];

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

static int number(const char *word)
{
    return (int)strtol(word, NULL, 10);
}

static void await_line(void)
{
    if (getchar() == EOF)
        exit(0);
}

static long cpu_microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

KEPT void burn(long microseconds)
{
    for (long end = cpu_microseconds() + microseconds; cpu_microseconds() < end;) {
        for (int turn = 0; turn < 100000; turn++)
            STAY();
    }
}

#define BURNER(name)                                                                                                   \
    KEPT thread_result name(void *microseconds)                                                                        \
    {                                                                                                                  \
        burn((long)microseconds);                                                                                      \
        return NULL;                                                                                                   \
    }
BURNER(heavy)
BURNER(light)
BURNER(late_thread)
BURNER(other_process)

KEPT int compare(const void *one, const void *other)
{
    heavy((void *)30000);
    return one != other;
}

/* Three quarters under libc's qsort, one quarter beside it. */
KEPT void split(void)
{
    int pair[2] = {0};

    qsort(pair, 2, sizeof *pair, compare);
    light((void *)10000);
    STAY();
}

KEPT void descend(long depth, long frame_bytes)
{
    volatile char frame[frame_bytes];

    frame[0] = 0;
    if (depth)
        descend(depth - 1, frame_bytes);
    else
        burn(300000);
    frame[0]++;
}

KEPT void nap(long microseconds)
{
    nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000}, NULL);
    STAY();
}

#define NAPPER(name, microseconds)                                                                                     \
    KEPT thread_result name(void *unused)                                                                              \
    {                                                                                                                  \
        nap(microseconds);                                                                                             \
        return unused;                                                                                                 \
    }
NAPPER(short_nap, 5000)
NAPPER(long_nap, 100000)
NAPPER(rare_nap, 30000)
NAPPER(never_wakes, 3600000000)
NAPPER(blocks_to_the_end, 3600000000)

KEPT void *spin(void *unused)
{
    for (;;)
        burn(1000000);
    return unused;
}

KEPT void *spin_on_word(void *unused)
{
    await_line();
    heavy((void *)300000);
    exit(unused != NULL);
}

KEPT void *echo(void *unused)
{
    for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
        continue;
    return unused;
}

KEPT void rally(int times)
{
    for (char byte = 0; times-- && write(there[1], &byte, 1) == 1 && read(back[0], &byte, 1) == 1;)
        continue;
}

static pthread_t start(void *(*routine)(void *), long argument)
{
    pthread_attr_t small;
    pthread_t thread;

    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 * 1024);
    if (pthread_create(&thread, &small, routine, (void *)argument))
        abort();
    return thread;
}

static long times_blocked(void)
{
    struct rusage usage;

    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_nvcsw;
}

static void run_split(char **arguments)
{
    for (int round = number(arguments[0]); round; round--)
        split();
}

static void run_later(char **arguments)
{
    pthread_join(start(late_thread, 300000), NULL);
    if (!fork())
        _exit(other_process((void *)100000) != NULL);
    wait(NULL);
    void *(*loaded)(void *) = (void *(*)(void *))dlsym(dlopen(arguments[0], RTLD_NOW), "light");
    loaded((void *)300000);
    execv(arguments[1], arguments + 1);
}

static void run_brief(void)
{
    for (int turn = 0; turn < 200; turn++)
        pthread_join(start(late_thread, 2000), NULL);
}

static void run_naps(void)
{
    for (int naps = 0; naps < 25; naps++)
        short_nap(NULL);
    for (int naps = 0; naps < 5; naps++)
        long_nap(NULL);
    say("done");
    blocks_to_the_end(NULL);
}

static void run_rally(int rounds)
{
    long before = times_blocked();

    if (pipe(there) || pipe(back))
        abort();
    start(echo, 0);
    for (int round = 0; round < rounds; round++) {
        rally(5000);
        rare_nap(NULL);
    }
    printf("%ld\n", times_blocked() - before);
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "";

    prctl(PR_SET_PDEATHSIG, 9);
    if (!strcmp(mode, "naps")) {
        start(never_wakes, 0);
        start(spin, 0);
        start(spin, 0);
    }
    for (int left = strcmp(mode, "crowd") ? 0 : number(words[2]); left; left--)
        start(never_wakes, 0);
    if (!strcmp(mode, "headless"))
        start(spin_on_word, 0);
    say("ready");
    if (!strcmp(mode, "headless"))
        pthread_exit(NULL);
    if (strcmp(mode, "at-once") != 0)
        await_line();

    if (!strcmp(mode, "split") || !strcmp(mode, "at-once"))
        run_split(words + 2);
    else if (!strcmp(mode, "later"))
        run_later(words + 2);
    else if (!strcmp(mode, "brief"))
        run_brief();
    else if (!strcmp(mode, "deep"))
        descend(number(words[2]), number(words[3]));
    else if (!strcmp(mode, "naps"))
        run_naps();
    else if (!strcmp(mode, "rally"))
        run_rally(number(words[2]));
    else if (!strcmp(mode, "crowd"))
        heavy((void *)300000);
    return 0;
}
