/* Heap profiles from sampled page faults: which stacks first touched the memory that is still resident at the end. */

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "blocks_records.h"
#include "proc/procfs/procfs.h"
#include "proc/procfs/stat.h"
#include "recorder/internal.h"
#include "talkmap/time.h"

/* At this many, those that the filter has forgotten are dropped, which is at least half. */
#define MAX_PAGES ((size_t)2 * BLOCKS_MAX_PAGES)
/* A record and the filter read the clock at about the same time, but a virtual CPU may pause between the two. */
#define MAX_SKEW_NS (50 * MILLISECOND_NS)
/* Less growth than this, or than a tenth of it all, may lack samples by mere chance. */
#define NOTABLE_BYTES (2 * MIB)
#define MAX_REPLACED_BYTES (2 * MIB)

const struct profile_event HEAP_EVENT = {
    "HEAP",
    "Heap",
    PROFILE_UNIT_BYTES,
    {{"pages", PROFILE_UNIT_COUNT, "page"}, {"inuse_space", PROFILE_UNIT_BYTES, "first touched"}}};

struct page {
    struct table_link link;
    uint64_t address; /* of the small page that faulted, even within a huge one */
    uint64_t bytes;
    uint64_t time_ns;
    uint64_t faults; /* how many it stands for; 0 unless the filter has said */
    struct program *program;
    struct stack_weight *stack;
    enum page_state state;
};

static uint64_t hash_of(const struct recorder *recorder, uint64_t address)
{
    return hash_word(recorder->pages.seed, address);
}

static void remove_page(struct recorder *recorder, struct page *page)
{
    table_remove(&recorder->pages, &page->link);
    free(page);
}

static uint64_t skew(const struct page *page, uint64_t time_ns)
{
    return MAX(page->time_ns, time_ns) - MIN(page->time_ns, time_ns);
}

/* The filter knows pids only as the host does, so its samples are matched with the records by address and time. */
static void match_page(void *taker, uint64_t address, uint64_t time_ns, uint64_t faults)
{
    struct recorder *recorder = taker;
    struct page *nearest = NULL;

    table_for_each_match (struct page, page, link, &recorder->pages, hash_of(recorder, address)) {
        if (page->address == address && skew(page, time_ns) < (nearest ? skew(nearest, time_ns) : MAX_SKEW_NS))
            nearest = page;
    }
    if (nearest)
        nearest->faults = faults;
}

/* Drops the pages that have faulted again, and gives the others their weights. */
static void sweep(struct recorder *recorder)
{
    for (struct table_link *link = NULL; (link = table_next(&recorder->pages, link));)
        CONTAINER_OF(link, struct page, link)->faults = 0;
    block_probes_list_pages(recorder->options.probes, match_page, recorder);
    for (struct table_link *link = table_next(&recorder->pages, NULL), *next; link; link = next) {
        next = table_next(&recorder->pages, link);
        if (!CONTAINER_OF(link, struct page, link)->faults)
            remove_page(recorder, CONTAINER_OF(link, struct page, link));
    }
}

void heap_begin(struct recorder *recorder)
{
    for (size_t index = 0; index < recorder->target_count; index++)
        recorder->targets[index].private_bytes = process_private_bytes(recorder->targets[index].pid);
}

static int open_pagemap(const struct target *target)
{
    return target->pidfd >= 0 ? procfs_open(target->pid, "pagemap", O_RDONLY) : -1;
}

/* The process may have forked or exited by the end, so a page is also looked at now. */
static enum page_state read_state(const struct target *target, uint64_t address)
{
    int pagemap = open_pagemap(target);
    enum page_state state = page_state_read(pagemap, address);

    if (pagemap >= 0)
        close(pagemap);
    return state;
}

static void forget(struct recorder *recorder, const struct target *target, uint64_t address)
{
    table_for_each_match (struct page, page, link, &recorder->pages, hash_of(recorder, address)) {
        if (page->address == address && page->program->owner.pid == target->pid) {
            remove_page(recorder, page);
            return;
        }
    }
}

void heap_take(struct recorder *recorder, struct target *target, const struct record *record)
{
    uint64_t small_bytes = (uint64_t)getpagesize();
    uint64_t address = record->address & ~(small_bytes - 1);
    uint64_t bytes = MAX(record->page_bytes, small_bytes);
    enum page_state state = read_state(target, address);

    /* The filter can't tell that a huge page has replaced the small ones that were there. */
    for (uint64_t within = 0; within < MIN(bytes, MAX_REPLACED_BYTES); within += small_bytes)
        forget(recorder, target, (address & ~(bytes - 1)) + within);
    if (recorder->pages.count >= MAX_PAGES)
        sweep(recorder);
    struct page *page = state == PAGE_FILE ? NULL : malloc(sizeof *page);
    if (!page)
        return;
    *page = (struct page){.address = address,
                          .bytes = bytes,
                          .time_ns = record->time_ns,
                          .program = target->program,
                          .stack = stack_table_find(&recorder->stacks, &target->program->owner, &record->stack),
                          .state = state};
    table_insert(&recorder->pages, &page->link, hash_of(recorder, address));
}

static void weigh(struct stack_weight *stack, uint64_t bytes)
{
    uint64_t pages = bytes / (uint64_t)getpagesize();

    stack->count += pages;
    stack->amount += pages * (uint64_t)getpagesize();
}

static bool is_held(const struct page *page, enum page_state now)
{
    if (now == PAGE_UNKNOWN)
        return page->state == PAGE_PRIVATE || page->state == PAGE_UNKNOWN;
    return now == PAGE_PRIVATE || (now == PAGE_COMMON && page->state == PAGE_PRIVATE);
}

static void weigh_target(struct recorder *recorder, struct target *target)
{
    struct program *program = target->program;
    int pagemap = open_pagemap(target);
    uint64_t at_end = pagemap >= 0 ? process_private_bytes(target->pid) : 0;
    uint64_t growth = at_end - MIN(at_end, program->earlier ? 0 : target->private_bytes);
    uint64_t held = 0;

    for (struct table_link *link = NULL; (link = table_next(&recorder->pages, link));) {
        struct page *page = CONTAINER_OF(link, struct page, link);

        if (page->program == program && is_held(page, page_state_read(pagemap, page->address))) {
            weigh(page->stack, page->faults * page->bytes);
            held += page->faults * page->bytes;
        }
    }
    if (pagemap >= 0)
        close(pagemap);
    if (held && !at_end)
        recorder_note(recorder, "A process had exited or hid its page map, so memory that it freed may be counted.");
    if (growth > held + MAX(NOTABLE_BYTES, growth / 10)) {
        weigh(&program->owner.unsampled, growth - held);
        recorder_note(recorder, "[no stack] is growth that no sampled fault explains: large blocks that realloc moved, "
                                "MAP_POPULATE or mlock.");
    }
}

void heap_finish(struct recorder *recorder, const struct perf_events_totals *totals)
{
    uint64_t refused = block_probes_pages_refused(recorder->options.probes);

    recorder_note(recorder, "This is private memory first touched during the run and still resident at its end, "
                            "estimated from page faults. It leaves out older memory, even if allocated anew.");
    sweep(recorder);
    for (size_t index = 0; index < recorder->target_count; index++)
        weigh_target(recorder, &recorder->targets[index]);
    profile_facts(recorder->profile)->lost = totals->lost_records + refused;
}

void heap_clear(struct recorder *recorder)
{
    for (struct table_link *link = table_next(&recorder->pages, NULL), *next; link; link = next) {
        next = table_next(&recorder->pages, link);
        remove_page(recorder, CONTAINER_OF(link, struct page, link));
    }
    table_destroy(&recorder->pages);
}
