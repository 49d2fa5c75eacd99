#include "config/suggest.h"

#include <ctype.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/macros.h"

#define LONGEST_WORD 64
#define SHORTEST_PART 3

struct word {
    char letters[LONGEST_WORD + 1];
    size_t length;
};

static struct word word_from(const char *text)
{
    struct word word = {0};

    for (; *text && word.length < LONGEST_WORD; text++)
        if (*text != '-' && *text != '_')
            word.letters[word.length++] = (char)tolower((unsigned char)*text);
    return word;
}

/* Insertions, deletions, replacements and swaps of neighbours. */
static size_t count_edits(const struct word *from, const struct word *to)
{
    uint8_t edits[LONGEST_WORD + 1][LONGEST_WORD + 1] = {0};

    for (size_t i = 0; i <= LONGEST_WORD; i++)
        edits[i][0] = edits[0][i] = (uint8_t)i;
    for (size_t i = 1; i <= from->length; i++) {
        for (size_t j = 1; j <= to->length; j++) {
            int best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            int replaced = edits[i - 1][j - 1] + (from->letters[i - 1] != to->letters[j - 1]);
            best = MIN(best, replaced);
            if (i > 1 && j > 1 && from->letters[i - 1] == to->letters[j - 2] &&
                from->letters[i - 2] == to->letters[j - 1])
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[from->length][to->length];
}

static bool starts_or_ends(const struct word *part, const struct word *whole)
{
    return part->length >= SHORTEST_PART && part->length <= whole->length &&
           (memcmp(whole->letters, part->letters, part->length) == 0 ||
            memcmp(whole->letters + whole->length - part->length, part->letters, part->length) == 0);
}

const char *suggest_nearest(const char *typed, const char *const *names)
{
    struct word word = word_from(typed);
    const char *nearest = NULL;
    size_t fewest = SIZE_MAX;

    for (; word.length && *names; names++) {
        struct word name = word_from(*names);
        size_t edits = count_edits(&word, &name);
        bool near =
            edits <= MAX(word.length, name.length) / 3 || starts_or_ends(&word, &name) || starts_or_ends(&name, &word);
        if (near && edits < fewest) {
            fewest = edits;
            nearest = *names;
        }
    }
    return nearest;
}
