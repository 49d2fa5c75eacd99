#include "recorder/perf/records.h"

#include <string.h>
#include <sys/sysmacros.h>

#include "base/macros.h"

/* The kernel writes the registers of a mask in the order of its bits. */
#if defined(__aarch64__)
#define REGISTER_MASK ((UINT64_C(1) << 33) - 1)
enum {
    SAMPLED_PC = 32
};
#else
/* ax bx cx dx si di bp sp ip, then r8 to r15 */
#define REGISTER_MASK UINT64_C(0xff01ff)
enum {
    SAMPLED_PC = 8
};
#endif
#define SAMPLED_COUNT (REGISTER_COUNT + 1)

/* At the start of a sample, and at the end of every other record. */
struct identity {
    uint32_t pid;
    uint32_t tid;
    uint64_t time_ns;
};

struct mapping_body {
    uint32_t pid, tid;
    uint64_t start, length, offset;
    uint32_t major, minor;
    uint64_t inode, generation;
    uint32_t protection, flags;
    char path[];
};

struct task_body {
    uint32_t pid, parent_pid;
    uint32_t tid, parent_tid;
};

struct words {
    const uint64_t *next;
    size_t left;
};

void record_ask(struct perf_event_attr *attributes, uint32_t stack_bytes)
{
    attributes->sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_PERIOD |
                              PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER |
                              PERF_SAMPLE_DATA_PAGE_SIZE;
    attributes->sample_regs_user = REGISTER_MASK;
    attributes->sample_stack_user = stack_bytes;
    attributes->sample_id_all = 1;
}

void record_ask_changes(struct perf_event_attr *attributes)
{
    attributes->mmap = attributes->mmap2 = 1;
    attributes->comm = attributes->comm_exec = 1;
    attributes->task = 1;
}

size_t record_time_offset(const struct perf_event_header *header)
{
    return header->type == PERF_RECORD_SAMPLE ? sizeof *header + offsetof(struct identity, time_ns)
                                              : header->size - sizeof(uint64_t);
}

/* NULL if there are not that many. */
static const uint64_t *take_words(struct words *words, uint64_t count)
{
    const uint64_t *first = words->next;

    if (count > words->left)
        return NULL;
    words->next += count;
    words->left -= count;
    return first;
}

static uint64_t take_word(struct words *words)
{
    const uint64_t *word = take_words(words, 1);

    return word ? *word : 0;
}

static void split_chain(const uint64_t *chain, size_t length, struct raw_stack *stack)
{
    for (size_t mark = 0, end; mark < length; mark = end) {
        for (end = mark + 1; end < length && chain[end] < (uint64_t)PERF_CONTEXT_MAX;)
            end++;
        if (chain[mark] == (uint64_t)PERF_CONTEXT_KERNEL) {
            stack->kernel = chain + mark + 1;
            stack->kernel_depth = end - mark - 1;
        } else if (chain[mark] == (uint64_t)PERF_CONTEXT_USER) {
            stack->user.chain = chain + mark + 1;
            stack->user.chain_length = end - mark - 1;
        }
    }
}

static size_t sampled_index(size_t dwarf_number)
{
#if defined(__aarch64__)
    return dwarf_number;
#else
    static const uint8_t INDEXES[REGISTER_COUNT] = {0, 3, 2, 1, 4, 5, 6, 7, 9, 10, 11, 12, 13, 14, 15, 16};

    return INDEXES[dwarf_number];
#endif
}

static void decode_stack(struct words words, struct raw_stack *stack)
{
    uint64_t length = take_word(&words);
    const uint64_t *chain = take_words(&words, length);

    *stack = (struct raw_stack){0};
    if (!chain)
        return;
    split_chain(chain, length, stack);

    uint64_t abi = take_word(&words);
    const uint64_t *registers = abi == PERF_SAMPLE_REGS_ABI_NONE ? NULL : take_words(&words, SAMPLED_COUNT);
    /* The kernel's own workers in a process, such as io_uring's, have a pc of 0. */
    if (!registers || !registers[SAMPLED_PC])
        return;
    stack->has_user = true;
    stack->user.narrow = abi == PERF_SAMPLE_REGS_ABI_32;
    stack->user.pc = registers[SAMPLED_PC];
    for (size_t number = 0; number < REGISTER_COUNT; number++) {
        stack->user.registers[number] = registers[sampled_index(number)];
        stack->user.known |= UINT32_C(1) << number;
    }

    uint64_t room = take_word(&words);
    const uint64_t *bytes = take_words(&words, room / sizeof *bytes);
    uint64_t filled = take_word(&words);
    if (bytes)
        stack->user.stack = (struct slice){(const char *)bytes, MIN(filled, room)};
}

static void decode_sample(struct words words, struct record *record)
{
    record->page_bytes = words.left ? words.next[words.left - 1] : 0;
    record->address = take_word(&words);
    record->timed = take_word(&words) > 1;
    decode_stack(words, &record->stack);
    record->stack.tid = record->tid;
    record->stack.time_ns = record->time_ns;
}

static bool holds_text(const char *body, size_t length, size_t offset)
{
    return offset < length && memchr(body + offset, '\0', length - offset);
}

static enum record_type decode_side_band(const struct perf_event_header *header, size_t length, struct record *record)
{
    const void *body = header + 1;
    const struct mapping_body *mapping = body;
    const struct task_body *task = body;
    const size_t command_offset = 2 * sizeof(uint32_t);

    switch (header->type) {
    case PERF_RECORD_SWITCH:
        if (!(header->misc & PERF_RECORD_MISC_SWITCH_OUT))
            return RECORD_RESUMED;
        return header->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? RECORD_PREEMPTED : RECORD_BLOCKED;
    case PERF_RECORD_MMAP2:
        if (!holds_text(body, length, sizeof *mapping))
            return RECORD_OTHER;
        record->mapping = (struct code_mapping){.start = mapping->start,
                                                .length = mapping->length,
                                                .offset = mapping->offset,
                                                .device = makedev(mapping->major, mapping->minor),
                                                .inode = mapping->inode,
                                                .path = mapping->path};
        return RECORD_MAPPING;
    case PERF_RECORD_COMM:
        if (!(header->misc & PERF_RECORD_MISC_COMM_EXEC) || !holds_text(body, length, command_offset))
            return RECORD_OTHER;
        record->command = (const char *)body + command_offset;
        return RECORD_EXEC;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        if (length < sizeof *task || task->pid != record->pid)
            return RECORD_OTHER;
        record->tid = task->tid;
        return header->type == PERF_RECORD_FORK ? RECORD_THREAD_START : RECORD_THREAD_END;
    case PERF_RECORD_LOST:
        record->lost = length < 2 * sizeof(uint64_t) ? 0 : ((const uint64_t *)body)[1]; /* after the event's id */
        return RECORD_LOSS;
    case PERF_RECORD_THROTTLE:
        return RECORD_THROTTLE;
    default:
        return RECORD_OTHER;
    }
}

void record_decode(const struct perf_event_header *header, struct record *record)
{
    const char *body = (const char *)(header + 1);
    struct identity identity = {0};
    bool sample = header->type == PERF_RECORD_SAMPLE;
    bool whole = header->size >= sizeof *header + sizeof identity;
    size_t length = whole ? header->size - sizeof *header - sizeof identity : 0;

    if (whole)
        memcpy(&identity, sample ? body : body + length, sizeof identity);
    record->pid = identity.pid;
    record->tid = identity.tid;
    record->time_ns = identity.time_ns;
    if (!whole) {
        record->type = RECORD_OTHER;
    } else if (sample) {
        record->type = RECORD_STACK;
        decode_sample((struct words){(const void *)(body + sizeof identity), length / sizeof(uint64_t)}, record);
    } else {
        record->type = decode_side_band(header, length, record);
    }
}
