/* Keeps calls, and what rules selected of them, until their trees are finished. */
#include "base/ascii.h"
#include "base/hash.h"
#include "graph/graph.h"
#include "trace/model.h"

#define MAX_PATH 4096

/* Copies a slice to `*end`, with a NUL behind it. */
static void move_slice(struct slice *slice, char **end)
{
    char *start = *end;

    *end = slice->length ? mempcpy(start, slice->data, slice->length) : start;
    *(*end)++ = '\0';
    slice->data = start;
}

static size_t size_of_slices(struct slice *const *slices, size_t count)
{
    size_t size = count;

    for (size_t index = 0; index < count; index++)
        size += slices[index]->length;
    return size;
}

static size_t size_of_message(const struct sample_message *message)
{
    size_t size = message ? message->body.length + 1 : 0;

    for (size_t index = 0; message && index < message->header_count; index++)
        size +=
            sizeof *message->headers + message->headers[index].name.length + message->headers[index].value.length + 2;
    return size;
}

static const struct sample_message *move_message(const struct sample_message *message, struct sample_message *copy,
                                                 struct sample_header **headers, char **end)
{
    if (!message)
        return NULL;
    *copy = *message;
    copy->headers = *headers;
    move_slice(&copy->body, end);
    for (size_t index = 0; index < message->header_count; index++, ++*headers) {
        **headers = message->headers[index];
        move_slice(&(*headers)->name, end);
        move_slice(&(*headers)->value, end);
    }
    return copy;
}

static struct selection *selection_create(struct linker *linker, const struct sample *sample)
{
    struct sample kept = {.reason = sample->reason, .uri = sample->uri, .trace_id = sample->trace_id};
    struct slice rule = slice_of(sample->rule ? sample->rule : "");
    struct slice *const slices[] = {&kept.uri, &kept.trace_id, &rule};
    size_t size = sizeof(struct selection) + size_of_slices(slices, ARRAY_LENGTH(slices)) +
                  size_of_message(sample->request) + size_of_message(sample->response);
    size_t header_count =
        (sample->request ? sample->request->header_count : 0) + (sample->response ? sample->response->header_count : 0);
    struct selection *selection = pool_take(linker->span_pool, size);

    if (!selection)
        return NULL;
    struct sample_header *headers = (struct sample_header *)(selection + 1);
    char *end = (char *)(headers + header_count);
    for (size_t index = 0; index < ARRAY_LENGTH(slices); index++)
        move_slice(slices[index], &end);
    kept.rule = sample->rule ? rule.data : NULL;
    kept.request = move_message(sample->request, &selection->request, &headers, &end);
    kept.response = move_message(sample->response, &selection->response, &headers, &end);
    selection->sample = kept;
    selection->size = size;
    return selection;
}

void selection_destroy(struct linker *linker, struct selection *selection)
{
    if (selection)
        pool_give(linker->span_pool, selection, selection->size);
}

void linker_select(struct linker *linker, uint32_t audience, const struct sample *sample)
{
    linker->audience |= audience;
    if (sample && !linker->selection)
        linker->selection = selection_create(linker, sample);
}

static struct span describe(const struct call_site *site, const struct call *call)
{
    const struct conversation *conversation = site->conversation;
    const struct process *client = conversation->client.process;
    const struct process *server = conversation->server.process;
    struct span span = {.tree_size = 1,
                        .certain = true,
                        .caller = party_key(&conversation->client),
                        .callee = party_key(&conversation->server),
                        .call = *call,
                        .site = *site,
                        .source_pid = client ? client->pid : 0,
                        .target_pid = server ? server->pid : 0,
                        .source_is_process = client,
                        .target_is_process = server,
                        .transport = conversation->transport,
                        .server = conversation->server.address,
                        .path = conversation->path};

    span.call.request = span.call.response = NULL;
    span.call.statement = span.call.version = SLICE("");
    span.call.uri = slice_head(call->uri, MIN(ascii_find(call->uri, 0, "?#"), MAX_PATH));
    span.site.conversation = NULL;
    return span;
}

struct span *span_create(struct linker *linker, struct graph_edge *edge, const struct call_site *site,
                         const struct call *call, struct slice trace_id)
{
    struct span model = describe(site, call);
    struct slice *const slices[] = {&model.call.status,   &model.call.grpc_status, &model.call.method, &model.call.uri,
                                    &model.call.endpoint, &model.call.login_error, &model.trace_id};
    const char **const texts[] = {&model.site.edge_id,         &model.site.source_name,
                                  &model.site.target_name,     &model.site.source_service,
                                  &model.site.target_service,  &model.site.source_hostname,
                                  &model.site.target_hostname, &model.path};

    model.trace_id = trace_id;
    model.size = sizeof model + size_of_slices(slices, ARRAY_LENGTH(slices));
    for (size_t index = 0; index < ARRAY_LENGTH(texts); index++)
        model.size += *texts[index] ? strlen(*texts[index]) + 1 : 0;
    struct span *span = pool_take(linker->span_pool, model.size);
    if (!span)
        return NULL;

    char *end = (char *)(span + 1);
    for (size_t index = 0; index < ARRAY_LENGTH(slices); index++)
        move_slice(slices[index], &end);
    for (size_t index = 0; index < ARRAY_LENGTH(texts); index++) {
        if (!*texts[index])
            continue;
        struct slice text = slice_of(*texts[index]);
        move_slice(&text, &end);
        *texts[index] = text.data;
    }
    *span = model;
    /* It needs no random seed, so a file gives the same ids twice. */
    span->id = hash_word(hash_word(call->start_ns, ++linker->serial), call->end_ns) | 1;
    span->edge = linker->options.counts_calls ? graph_hold_again(linker->options.graph, edge) : NULL;
    list_init(&span->place);
    list_init(&span->by_visit);
    list_init(&span->children);
    list_init(&span->visits);
    return span;
}

struct span *span_root(struct span *span)
{
    while (span->parent && !span->waits)
        span = span->parent;
    return span;
}

struct span *span_next(const struct span *root, const struct span *span)
{
    if (!list_is_empty(&span->children))
        return SPAN_OF(span->children.next, place);
    for (; span != root; span = span->parent) {
        if (span->place.next != &span->parent->children)
            return SPAN_OF(span->place.next, place);
    }
    return NULL;
}

static void span_destroy(struct linker *linker, struct span *span)
{
    list_for_each (link, &span->visits) {
        CONTAINER_OF(link, struct visit, by_line)->span = NULL;
        list_remove(link);
    }
    list_remove(&span->place);
    graph_release_edge(linker->options.graph, span->edge);
    selection_destroy(linker, span->selection);
    pool_give(linker->span_pool, span, span->size);
}

void span_destroy_tree(struct linker *linker, struct span *root)
{
    struct span *span = root;

    while (span) {
        while (!list_is_empty(&span->children))
            span = SPAN_OF(span->children.next, place);
        struct span *parent = span == root ? NULL : span->parent;
        span_destroy(linker, span);
        span = parent;
    }
}
