#include "proto/redis/patience.h"

#include <stdlib.h>
#include <strings.h>

#include "proto/common/pairing.h"

void redis_patience_add_text(struct redis_patience *patience, struct slice text)
{
    text = slice_head(text, sizeof patience->word - 1 - patience->length);
    if (text.length)
        memcpy(patience->word + patience->length, text.data, text.length);
    patience->length += (uint8_t)text.length;
}

/* 0 asks for no limit. So may a time that can't be read, since the server refuses a bad one at once. */
static uint32_t read_time(const char *word, double unit_ms)
{
    double ms = strtod(word, NULL) * unit_ms;

    return ms > 0 && ms < PATIENCE_ENDLESS ? (uint32_t)ms + ((uint32_t)ms < ms) : PATIENCE_ENDLESS;
}

static void take_option(struct redis_patience *patience)
{
    if (patience->group_words) {
        patience->group_words--;
        return;
    }
    if (patience->after_block)
        patience->ms = read_time(patience->word, 1);
    patience->after_block = !strcasecmp(patience->word, "BLOCK");
    patience->group_words = strcasecmp(patience->word, "GROUP") ? 0 : 2;
    patience->found = !strcasecmp(patience->word, "STREAMS");
}

void redis_patience_end_argument(struct redis_patience *patience, const struct redis_command *command)
{
    if (patience->found)
        return;
    if (command->traits & REDIS_WAITS_BLOCK) {
        take_option(patience);
    } else {
        patience->ms = read_time(patience->word, command->traits & REDIS_WAITS_LAST_MS ? 1 : 1000);
        patience->found = command->traits & REDIS_WAITS_FIRST;
    }
    memset(patience->word, 0, sizeof patience->word);
    patience->length = 0;
}
