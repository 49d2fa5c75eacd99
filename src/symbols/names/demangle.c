#include "symbols/names/demangle.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>

#include "base/macros.h"

struct output {
    char *name;
    size_t length;
    jmp_buf full;
};

/* A short symbol that refers back to its own parts can spell gigabytes, and the demanglers have no other way to stop.
 */
static void append(const char *text, size_t length, void *opaque)
{
    struct output *output = opaque;
    size_t taken = MIN(length, SYMBOL_NAME_SIZE - 1 - output->length);

    memcpy(output->name + output->length, text, taken);
    output->length += taken;
    output->name[output->length] = '\0';
    if (taken < length)
        longjmp(output->full, 1);
}

static bool spell(int (*demangler)(const char *, int, demangle_callbackref, void *), const char *symbol,
                  struct output *output)
{
    output->length = 0;
    if (setjmp(output->full))
        return true;
    return demangler(symbol, DMGL_NO_OPTS, append, output) && output->length;
}

void demangle(const char *symbol, char name[SYMBOL_NAME_SIZE])
{
    struct output output = {.name = name};

    /* Rust's older symbols are valid C++ as well, so Rust goes first. */
    if (!spell(rust_demangle_callback, symbol, &output) && !spell(cplus_demangle_v3_callback, symbol, &output))
        snprintf(name, SYMBOL_NAME_SIZE, "%.*s", SYMBOL_NAME_SIZE - 1, symbol);
}
