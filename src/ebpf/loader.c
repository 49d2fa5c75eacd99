#include "ebpf/loader.h"

#include <bpf/libbpf.h>
#include <stdlib.h>

static int print_if_debugging(enum libbpf_print_level level, const char *format, va_list arguments)
{
    return level != LIBBPF_DEBUG && getenv("TALKMAP_DEBUG") ? vfprintf(stderr, format, arguments) : 0;
}

void loader_quieten_libbpf(void)
{
    libbpf_set_print(print_if_debugging);
}
