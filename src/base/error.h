#ifndef TALKMAP_BASE_ERROR_H
#define TALKMAP_BASE_ERROR_H

#include <stdbool.h>

/* The one error convention: a function that can fail returns false or NULL and fills its last argument with one
 * line that names the cause, in lower case, with no prefix and no full stop. */
struct error {
    char text[1024];
};

/* Returns false, for `return error_set(...)`. `%m` gives the text of errno. An argument may be `error->text`. */
bool error_set(struct error *error, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The same for a function that returns a pointer. */
#define error_null(...) (error_set(__VA_ARGS__), NULL)

#endif
