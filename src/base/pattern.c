#include "base/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <stdlib.h>

#include "base/macros.h"
#include "base/text.h"
#include "talkmap/time.h"

#define EXTRA_STEPS UINT64_C(50000)
#define FULL_RESERVE UINT64_C(500000)
#define REFILL_NS 500     /* for each step */
#define STEPS_PER_BYTE 4  /* free, for each byte of the subject */
#define FREE_PASSES 16    /* how many starting points may try the whole pattern for free */
#define STARVED_BYTES 256 /* only this much of a subject gives free steps while `starved` is set */
#define SHORT_PATTERN 128
#define SCANNED_BYTES_PER_STEP 16
#define MATCH_LIMIT 1000000
#define MATCH_MEMORY (512 * KIB)

struct pattern {
    pcre2_code *code;
    size_t length;
    char text[];
};

struct matcher {
    pcre2_match_data *data;
    pcre2_match_context *context;
    pcre2_jit_stack *stack;
    uint64_t reserve;
    uint64_t refilled_ns;
    bool starved; /* a match ran out of steps, and the reserve has not been full since */
    /* Of the match under way. */
    uint64_t steps;
    uint64_t allowed_steps;
    size_t position;
};

static bool compile(struct pattern *pattern, struct error *error)
{
    uint32_t options = PCRE2_NEVER_UTF | PCRE2_DOLLAR_ENDONLY;
    PCRE2_UCHAR cause[160];
    PCRE2_SIZE offset = 0;
    char shown[120];
    int fault = 0;

    text_printable(slice_of(pattern->text), shown, sizeof shown);
    if (pattern->length > PATTERN_MAX_LENGTH)
        return error_set(error, "bad regex '%s...': longer than %d bytes", shown, PATTERN_MAX_LENGTH);
    if (strchr(pattern->text, '\b'))
        return error_set(error, "bad regex '%s': it holds a backspace; inside double quotes, write \\\\b", shown);
    /* PCRE2's own match limit starts again at each place in the subject and doesn't tell what a match cost, so
     * callouts count the steps. A short pattern with no repeat and no choice can't cost much, and is spared them. */
    if (pattern->length > SHORT_PATTERN || strpbrk(pattern->text, "*+?{|"))
        options |= PCRE2_AUTO_CALLOUT;
    pattern->code = pcre2_compile((PCRE2_SPTR)pattern->text, pattern->length, options, &fault, &offset, NULL);
    if (!pattern->code) {
        pcre2_get_error_message(fault, cause, sizeof cause);
        return error_set(error, "bad regex '%s': %s at offset %zu", shown, (const char *)cause, offset);
    }
    /* Where executable memory is forbidden this fails, and matching interprets. */
    pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
    return true;
}

struct pattern *pattern_compile(const char *text, struct error *error)
{
    size_t length = strlen(text);
    struct pattern *pattern = calloc(1, sizeof *pattern + length + 1);

    if (!pattern)
        return error_null(error, "out of memory");
    pattern->length = length;
    memcpy(pattern->text, text, length + 1);
    if (compile(pattern, error))
        return pattern;
    pattern_destroy(pattern);
    return NULL;
}

void pattern_destroy(struct pattern *pattern)
{
    if (pattern)
        pcre2_code_free(pattern->code);
    free(pattern);
}

const char *pattern_text(const struct pattern *pattern)
{
    return pattern->text;
}

/* One item such as `a*` may scan the whole subject, so distance costs steps too. */
static int count_step(pcre2_callout_block *block, void *context)
{
    struct matcher *matcher = context;
    size_t position = block->current_position;
    size_t distance = MAX(position, matcher->position) - MIN(position, matcher->position);

    matcher->position = position;
    matcher->steps += 1 + distance / SCANNED_BYTES_PER_STEP;
    return matcher->steps > matcher->allowed_steps ? PCRE2_ERROR_CALLOUT : 0;
}

struct matcher *matcher_create(void)
{
    struct matcher *matcher = calloc(1, sizeof *matcher);

    if (!matcher)
        return NULL;
    matcher->data = pcre2_match_data_create(1, NULL);
    matcher->context = pcre2_match_context_create(NULL);
    if (!matcher->data || !matcher->context) {
        matcher_destroy(matcher);
        return NULL;
    }
    matcher->reserve = FULL_RESERVE;
    matcher->stack = pcre2_jit_stack_create(32 * KIB, MATCH_MEMORY, NULL);
    pcre2_jit_stack_assign(matcher->context, NULL, matcher->stack);
    pcre2_set_heap_limit(matcher->context, MATCH_MEMORY / KIB);
    pcre2_set_match_limit(matcher->context, MATCH_LIMIT);
    pcre2_set_callout(matcher->context, count_step, matcher);
    return matcher;
}

void matcher_destroy(struct matcher *matcher)
{
    if (!matcher)
        return;
    pcre2_jit_stack_free(matcher->stack);
    pcre2_match_context_free(matcher->context);
    pcre2_match_data_free(matcher->data);
    free(matcher);
}

static void refill(struct matcher *matcher, uint64_t now_ns)
{
    uint64_t earned = time_between(matcher->refilled_ns, now_ns) / REFILL_NS;

    matcher->reserve = MIN(matcher->reserve + earned, FULL_RESERVE);
    matcher->starved &= matcher->reserve < FULL_RESERVE;
    /* Event times can go backwards. A small jump is ignored, or the same time would refill twice; a large one is
     * followed, or refilling would stop. */
    if (earned || time_between(now_ns, matcher->refilled_ns) > SECOND_NS)
        matcher->refilled_ns = now_ns;
}

static uint64_t count_free_steps(const struct matcher *matcher, const struct pattern *pattern, size_t length)
{
    size_t earning = matcher->starved ? MIN(length, STARVED_BYTES) : length;

    return STEPS_PER_BYTE * earning + (pattern->length + 1) * MIN(length + 1, FREE_PASSES);
}

bool matcher_test(struct matcher *matcher, const struct pattern *pattern, struct slice subject, uint64_t now_ns,
                  struct counters *counters)
{
    size_t length = MIN(subject.length, PATTERN_MAX_SUBJECT);
    bool cut = length < subject.length;

    refill(matcher, now_ns);
    uint64_t free_steps = count_free_steps(matcher, pattern, length);
    matcher->steps = 0;
    matcher->position = 0;
    matcher->allowed_steps = free_steps + MIN(matcher->reserve, EXTRA_STEPS);
    int result = pcre2_match(pattern->code, (PCRE2_SPTR)(length ? subject.data : ""), length, 0, cut ? PCRE2_NOTEOL : 0,
                             matcher->data, matcher->context);
    if (matcher->steps > free_steps)
        matcher->reserve -= MIN(matcher->steps - free_steps, matcher->reserve);
    matcher->starved |= result == PCRE2_ERROR_CALLOUT;
    if (result >= 0)
        return true;
    if (result != PCRE2_ERROR_NOMATCH)
        counters_hit_limit(counters, LIMIT_PATTERN_STEPS, 1);
    else if (cut)
        counters_hit_limit(counters, LIMIT_PATTERN_SUBJECT, 1);
    return false;
}
