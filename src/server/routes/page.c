#include "output/page.h"
#include "server/routes/handlers.h"

/* Trusted Types turn any use of innerHTML and its like into an error. */
#define PAGE_POLICY                                                                                                    \
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "              \
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

const struct page_file *find_page_file(const char *path)
{
    if (*path != '/')
        return NULL;
    for (const struct page_file *file = PAGE_FILES; file->name; file++) {
        if (!strcmp(file->name, path[1] ? path + 1 : "index.html"))
            return file;
    }
    return NULL;
}

bool handle_page_file(struct request *request)
{
    request->content_type = request->file->content_type;
    request->policy = PAGE_POLICY;
    fwrite(request->file->bytes.data, 1, request->file->bytes.length, request->answer.stream);
    return true;
}
