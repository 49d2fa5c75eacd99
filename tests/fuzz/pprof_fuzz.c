/* The input is read as a pprof file. Whatever is accepted must survive being stored, and being written and read again.
 */
#include <stdlib.h>

#include "output/profile/format.h"
#include "profile/pprof.h"

static void use(struct profile *profile)
{
    struct error error;
    size_t length = 0;

    if (!profile)
        return;
    char *bytes = profile_encode(profile, &length);
    struct profile *stored = profile_decode((struct slice){bytes, length}, &error);
    if (!stored || profile_stack_count(stored) != profile_stack_count(profile))
        abort();
    free(bytes);

    FILE *stream = open_memstream(&bytes, &length);
    if (!profile_write_pprof(stream, &(struct profile_view){.profile = profile}) || fclose(stream))
        abort();
    profile_destroy(pprof_read((struct slice){bytes, length}, &(struct pprof_options){0}, &error));
    free(bytes);
    profile_destroy(stored);
    profile_destroy(profile);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const struct slice bytes = {(const char *)data, size};
    struct error error;

    pprof_recognize(bytes);
    use(pprof_read(bytes, &(struct pprof_options){0}, &error));
    use(pprof_read(bytes, &(struct pprof_options){&PROFILE_EVENTS[PROFILE_HEAP], 7, "shop", 4 * KIB}, &error));
    return 0;
}
