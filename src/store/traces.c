#include "store/traces.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/ascii.h"
#include "store/history/profile_tiers.h"
#include "store/queue.h"

/* A row's `tags` are these letters, each before a name, and each tag between two NULs. */
#define TAG_TASK 't'
#define TAG_SERVICE 's'
#define TAG_EDGE 'e'
#define TAG_SPAN 'p' /* one whose stacks will come */
#define TAG_SIZE 320
#define SPAN_ID_SIZE 17

/* Empty for no name, which every row then matches. */
static struct slice make_tag(char letter, const char *name, char tag[TAG_SIZE])
{
    int length = name ? snprintf(tag, TAG_SIZE, "%c%c%s", '\0', letter, name) + 1 : 0;

    return (struct slice){tag, MIN((size_t)length, TAG_SIZE)};
}

static void add_tag(struct encoding *tags, char letter, const char *name)
{
    char text[TAG_SIZE];
    struct slice tag = make_tag(letter, name, text);

    if (ascii_search(encoding_slice(tags), 0, tag) == tags->length)
        encode_bytes(tags, tag);
}

static void add_span_tags(struct encoding *tags, const struct trace_span *span)
{
    const struct call_site *site = span->sample.site;
    const char *const services[] = {site->source_service, site->source_name, site->target_service, site->target_name};
    char id[SPAN_ID_SIZE];

    for (size_t index = 0; index < ARRAY_LENGTH(services); index++)
        add_tag(tags, TAG_SERVICE, services[index]);
    add_tag(tags, TAG_EDGE, site->edge_id);
    snprintf(id, sizeof id, "%016" PRIx64, span->id);
    if (span->profiled)
        add_tag(tags, TAG_SPAN, id);
}

void store_add_trace(struct store *store, const struct trace *trace, const struct stored_trace *texts,
                     const char *const *task_ids, size_t task_count)
{
    struct encoding tags = {0};
    struct encoding body = {0};

    for (size_t index = 0; index < task_count; index++)
        add_tag(&tags, TAG_TASK, task_ids[index]);
    for (size_t index = 0; index < trace->span_count; index++)
        add_span_tags(&tags, &trace->spans[index]);
    encode_slice(&body, trace->id);
    encode_slice(&body, encoding_slice(&tags));
    encode_slice(&body, texts->summary);
    encode_slice(&body, texts->json);
    for (const struct trace_span *span = trace->spans; span < trace->spans + trace->span_count; span++) {
        if (!span->audience || span->sample.trace_id.length)
            continue;
        encode_text(&body, span->sample.site->edge_id);
        encode_number(&body, span->sample.start_ns);
        encode_number(&body, span->sample.duration_ns);
    }
    const struct write write = {
        .kind = WRITE_TRACE, .start_ns = trace->spans->sample.start_ns, .body = encoding_slice(&body)};
    store_queue_trace(store, tags.failed || body.failed ? NULL : &write);
    free(tags.data);
    free(body.data);
}

/* A sample is stored as its call ends, when its tree is not yet known. In its JSON any other such quote is escaped. */
static void name_sample(struct database *database, struct slice trace_id, struct decoding *body)
{
    static const char sql[] =
        "UPDATE samples SET json = replace(json, '\"trace_id\":null', '\"trace_id\":' || json_quote(?))"
        " WHERE edge = ? AND time_ns = ? AND abs(json_extract(json, '$.duration_ms') * 1e6 - ?) < 2";
    struct slice edge_id = decode_slice(body, SIZE_MAX);
    int64_t time_ns = database_time(decode_number(body));

    database_run(database, sql, "ssii", trace_id, edge_id, time_ns, database_time(decode_number(body)));
}

void traces_apply(struct database *database, const struct write *write)
{
    static const char sql[] = "INSERT INTO traces (trace_id, time_ns, tags, summary, json) VALUES (?, ?, ?, ?, ?)";
    struct decoding body = {.rest = write->body};
    struct slice id = decode_slice(&body, SIZE_MAX);
    struct slice tags = decode_slice(&body, SIZE_MAX);
    struct slice summary = decode_slice(&body, SIZE_MAX);
    struct encoding packed = database_compress(database, decode_slice(&body, SIZE_MAX));

    database_prepare_traces(database);
    database_run(database, sql, "sibsb", id, database_time(write->start_ns), tags, summary, encoding_slice(&packed));
    free(packed.data);
    while (body.rest.length)
        name_sample(database, id, &body);
}

/* `leader` is the first condition, by which SQLite chooses its index. */
#define SELECT_TRACES(column, leader, order)                                                                           \
    "SELECT number, time_ns, " column " FROM traces WHERE " leader                                                     \
    " BETWEEN ?6 AND ?7 AND (time_ns < ?7 OR number < ?8)"                                                             \
    " AND instr(tags, ?3) AND instr(tags, ?4) AND instr(tags, ?5) ORDER BY " order

static sqlite3_stmt *select_traces(struct database *database, const struct trace_query *query,
                                   struct store_cursor after, char tags[3][TAG_SIZE])
{
    const char *sql = SELECT_TRACES("summary", "time_ns", "time_ns DESC, number DESC");
    int64_t to_ns = database_time(query->to_ns);

    if (query->trace_id)
        sql = SELECT_TRACES("json", "trace_id = ?1 AND ?2 IN (0, number) AND +time_ns", "number DESC");
    else if (query->as_stored)
        sql = SELECT_TRACES("summary", "number > ?2 AND +time_ns", "number");
    if (to_ns && to_ns <= after.time_ns)
        after = (struct store_cursor){to_ns, 0};
    return database_query(database, sql, "tibbbiii", query->trace_id,
                          (int64_t)MIN(query->as_stored ? query->after : query->number, INT64_MAX),
                          make_tag(TAG_TASK, query->task_id, tags[0]), make_tag(TAG_SERVICE, query->service, tags[1]),
                          make_tag(TAG_EDGE, query->edge_id, tags[2]), database_time(query->from_ns), after.time_ns,
                          after.id);
}

/* Returns how many bytes it gave. */
static size_t give_row(struct database *database, const struct trace_query *query, sqlite3_stmt *row)
{
    struct stored_trace trace = {.number = (uint64_t)sqlite3_column_int64(row, 0)};
    struct encoding json =
        query->trace_id ? database_decompress(database, database_bytes(row, 2)) : (struct encoding){0};

    if (query->trace_id)
        trace.json = encoding_slice(&json);
    else
        trace.summary = database_bytes(row, 2);
    if (query->trace_id && !json.length)
        database_fail(database, "the stored trace is damaged");
    else
        query->on_trace(query->listener, &trace);
    free(json.data);
    return trace.json.length + trace.summary.length;
}

bool store_read_traces(struct store *store, const struct trace_query *query, struct trace_page *page,
                       struct error *error)
{
    struct database *database = &store->database;
    struct store_cursor cursor;
    char tags[3][TAG_SIZE]; /* the statement borrows them */
    size_t left = query->limit ? MIN(query->limit, STORE_MAX_SAMPLES) : STORE_MAX_SAMPLES;

    if (!store_cursor_read(query->cursor, &cursor, error))
        return false;
    *page = (struct trace_page){0};
    store_begin(store);
    if (!database_has_traces(database))
        return store_end_read(store, error);
    page->last_number = (uint64_t)database_number(database, 0, "SELECT max(number) FROM traces", "");
    sqlite3_stmt *rows = select_traces(database, query, cursor, tags);
    for (size_t bytes = 0; database_next(database, rows); left--) {
        if (!left || bytes > STORE_MAX_SAMPLE_BYTES) {
            store_cursor_write(cursor, page->next);
            break;
        }
        cursor = (struct store_cursor){sqlite3_column_int64(rows, 1), sqlite3_column_int64(rows, 0)};
        bytes += give_row(database, query, rows);
    }
    return store_end_read(store, error);
}

bool store_put_span_profiles(struct store *store, struct span_name span, struct profile *const profiles[2],
                             struct error *error)
{
    static const char sql[] = "INSERT OR IGNORE INTO span_profiles SELECT number, ?, ?, ? FROM traces"
                              " WHERE trace_id = ? AND instr(tags, ?)";
    struct database *database = &store->database;
    char tag[TAG_SIZE];

    store_begin(store);
    database_prepare_traces(database);
    for (int64_t with_children = 0; with_children < 2; with_children++) {
        struct encoding packed = profile_tiers_pack(database, profiles[with_children]);
        database_run(database, sql, "tibtb", span.span_id, with_children, encoding_slice(&packed), span.trace_id,
                     make_tag(TAG_SPAN, span.span_id, tag));
        free(packed.data);
    }
    return store_end_write(store, error);
}

bool store_read_span_profile(struct store *store, struct span_name span, bool with_children, struct profile **profile,
                             struct error *error)
{
    static const char sql[] = "SELECT profile FROM traces CROSS JOIN span_profiles ON trace = number"
                              " WHERE trace_id = ? AND span = ? AND with_children = ?";

    *profile = NULL;
    store_begin(store);
    if (!database_has_traces(&store->database))
        return store_end_read(store, error);
    return store_end_profile_read(
        store, database_query(&store->database, sql, "tti", span.trace_id, span.span_id, (int64_t)with_children),
        profile, error);
}
