#ifndef TALKMAP_PROC_IDENTITY_WORDS_H
#define TALKMAP_PROC_IDENTITY_WORDS_H

#include "talkmap/slice.h"

/* Walks a command line, a title or a path. */
struct words {
    struct slice rest;
    char separator;
};

/* The next word; empty words count. False at the end. */
static inline bool words_next(struct words *words, struct slice *word)
{
    if (!words->rest.length)
        return false;
    const char *end = memchr(words->rest.data, words->separator, words->rest.length);
    *word = slice_head(words->rest, end ? (size_t)(end - words->rest.data) : words->rest.length);
    words->rest = slice_skip(words->rest, word->length + 1);
    return true;
}

/* Empty if `text` is. */
static inline struct slice words_first(struct slice text, char separator)
{
    struct words words = {text, separator};
    struct slice word = SLICE("");
    words_next(&words, &word);
    return word;
}

/* Whether `word` is in `list`, whose items are separated by spaces. `list` may be NULL. */
static inline bool word_is_listed(struct slice word, const char *list)
{
    struct words items = {slice_of(list ? list : ""), ' '};
    for (struct slice item; words_next(&items, &item);)
        if (slice_equals(item, word))
            return true;
    return false;
}

static inline bool word_has(struct slice word, struct slice part)
{
    return word.length && memmem(word.data, word.length, part.data, part.length);
}

static inline bool word_ends_with(struct slice word, struct slice suffix)
{
    return word.length >= suffix.length && slice_equals(slice_skip(word, word.length - suffix.length), suffix);
}

static inline struct slice word_without_suffix(struct slice word, struct slice suffix)
{
    return word_ends_with(word, suffix) ? slice_head(word, word.length - suffix.length) : word;
}

/* The last part of a path, whatever slashes follow it. */
static inline struct slice word_last_part(struct slice path)
{
    while (word_ends_with(path, SLICE("/")))
        path.length--;
    const char *slash = path.length ? memrchr(path.data, '/', path.length) : NULL;
    return slice_skip(path, slash ? (size_t)(slash - path.data) + 1 : 0);
}

/* A path without its last part. */
static inline struct slice word_parent(struct slice path)
{
    return slice_head(path, path.length ? (size_t)(word_last_part(path).data - path.data) : 0);
}

#endif
