#ifndef TALKMAP_TRACE_MODEL_H
#define TALKMAP_TRACE_MODEL_H

/* The linker's insides. A call is known only once it has ended, and so mostly before the request that caused it.
 * Until then a `visit` stands for that request. */

#include "base/list.h"
#include "base/macros.h"
#include "base/pool.h"
#include "base/table.h"
#include "trace/linker.h"

/* The clocks of a request's two ends, or of a library and its socket, may differ by this much. */
#define SKEW_NS MILLISECOND_NS
/* How long a trace waits for what is likely to come at once, or never. */
#define PATIENCE_NS (2 * SECOND_NS)

/* A request as a thread has read it. Whatever may yet be linked to it holds a reference. */
struct visit {
    uint32_t references;
    uint32_t tid;
    struct line *line;   /* NULL once it is over, or while it is `unclaimed` */
    struct list by_line; /* in the line's visits; once it is over, in those of its span */
    struct span *span;   /* the request, from its end until its trace is finished */
    struct list sends;   /* calls that it has caused, which have not ended */
    struct list callers; /* spans that wait for its request */
    uint64_t reader;
    uint64_t read_ns;
    uint64_t earlier_ns; /* when its line was read before that */
    bool by_goroutine;
    bool blocks;
    bool polled;
    bool answered;
    bool shared;         /* its reader served another request meanwhile, or another thread answered it */
    bool handed_on;      /* another reader has read more of it */
    bool unclaimed;      /* its thread was handed the request, which shows only when the thread answers */
    bool connect_failed; /* and it has made no call since */
    bool lost_calls;     /* for want of memory */
    bool over;
};

/* Why a call was made. */
struct cause {
    struct visit *visit; /* NULL for no request */
    enum trace_link link;
    bool proof; /* unless the visit turns out to be shared */
};

/* The writing of one or more requests. */
struct send {
    struct list by_line;
    struct list by_visit; /* until a call has used it */
    struct line *line;
    struct cause cause;
    uint64_t time_ns;
    uint64_t answered_ns; /* when the callee next sent anything, or 0 */
};

/* A process, or an address where none is known, while it has requests to answer. */
struct callee {
    struct table_link link;
    uint64_t key;
    struct list lines; /* those with requests, the longest waiting first */
};

struct line {
    struct linker *linker;
    const struct conversation *conversation;
    struct callee *callee; /* NULL while no request waits */
    struct list by_callee;
    struct list visits; /* both oldest first */
    struct list sends;
    uint16_t visit_count;
    uint16_t send_count;
    bool has_calls; /* its protocol is one that has */
    bool multiplexed;
    uint64_t waiting_ns; /* since when a request has */
    uint64_t asked_ns;   /* the times of each side's latest bytes */
    uint64_t answered_ns;
    uint64_t read_ns;     /* of its latest visit */
    struct visit *resume; /* what the caller goes on with when it reads the answer */
};

/* What a rule has kept of a call. One block, which holds what it points at. */
struct selection {
    size_t size;
    struct sample sample; /* it has no site */
    struct sample_message request;
    struct sample_message response;
};

/* What two calls have in common if one passed it on to the other. */
struct call_keys {
    uint64_t trace;   /* a hash of its trace id; these are 0 if it has none */
    uint64_t id;      /* the same, or else of its request id */
    uint64_t request; /* of its method and its URI */
    uint64_t remote_parent;
};

/* A call that has ended. One block, which holds its texts. */
struct span {
    struct table_link by_key; /* while it waits for a parent; its `id` key if it has one, else its `request` key */
    struct list place;        /* in `waiting` or `roots`, or among its parent's children by start */
    struct list by_visit;
    struct list children;
    struct list visits;
    struct span *parent; /* while it `waits`, the best so far */
    struct cause cause;  /* that of its send, until it has a parent */
    enum trace_link link;
    bool certain;
    bool waits;
    bool counted; /* in its parent's `calls_out` */
    bool truncated;
    bool connect_failed; /* as its visit's */
    bool proxied;        /* a call has passed it on as it came */
    bool own_thread;     /* its reader served nothing else, and answered it */
    bool keeps_thread;   /* that is neither a goroutine nor an event loop */
    uint8_t score;       /* of its parent as a candidate */
    uint16_t namesakes;  /* candidates that have its id */
    uint32_t claims;     /* spans that wait with it as their best parent */
    uint32_t tree_size;
    uint32_t audience;
    uint32_t tid;
    size_t size;
    uint64_t id;
    uint64_t due_ns; /* when it waits no longer */
    uint64_t caller; /* keys, as a callee's */
    uint64_t callee;
    struct call_keys keys;
    struct slice trace_id;
    struct graph_edge *edge;
    struct selection *selection;
    struct call call; /* with no message and no query */
    struct call_site site;
    uint32_t source_pid;
    uint32_t target_pid;
    bool source_is_process;
    bool target_is_process;
    enum transport transport;
    struct address server;
    const char *path;
};

struct linker {
    struct linker_options options;
    struct pool *state_pool; /* of lines, visits, sends, workers and callees */
    struct pool *span_pool;
    struct table workers;
    struct list workers_by_age;
    struct table callees;
    struct table waiting_by_key;
    struct list waiting; /* spans with no parent yet, oldest first */
    struct list roots;   /* trees that may still grow, oldest first */
    bool sees_activity;
    uint64_t serial;
    uint64_t now_ns;
    uint64_t advanced_ns;
    uint32_t audience; /* these two are for the next call */
    struct selection *selection;
};

#define SPAN_OF(link, member) CONTAINER_OF(link, struct span, member)

/* visits.c. The first two accept NULL. */
struct visit *visit_hold(struct visit *visit);
void visit_replace(struct linker *linker, struct visit **held, struct visit *visit);
/* The caller gets a reference. NULL at the cap on memory. */
struct visit *visit_create(struct linker *linker, uint64_t reader, const struct activity *activity);
void visit_join_line(struct visit *visit, struct line *line);
bool visit_has_read(const struct visit *visit, const struct call *request, bool tls);
/* Takes it off its line. `span`, which may be NULL, is its request. */
void visit_end(struct linker *linker, struct visit *visit, struct span *span);
void send_add(struct line *line, struct cause cause, uint64_t time_ns);
/* The cause of a call that has ended, which it borrows from the line. */
struct cause sends_take(struct line *line, const struct call *call);
void sends_clear(struct line *line);

static inline bool visit_is_live(const struct visit *visit)
{
    return visit && !visit->over;
}

/* workers.c */
void workers_expire(struct linker *linker, uint64_t before_ns);

/* lines.c */
uint64_t party_key(const struct party *party);
/* Whether a request that began by `time_ns` has yet to be answered by the party with this key. */
bool callee_is_busy_since(const struct linker *linker, uint64_t key, uint64_t time_ns);
void line_note_call(struct line *line, const struct call *call);
/* Its server's owner may have changed. */
void line_follow_callee(struct line *line);

/* keys.c. `trace_id` points into the call or into `storage`, which has TRACE_ID_SIZE bytes. */
struct call_keys call_keys_of(const struct call *call, struct slice *trace_id, char *storage);

/* spans.c. `span_create` gives NULL at the cap on memory. */
struct span *span_create(struct linker *linker, struct graph_edge *edge, const struct call_site *site,
                         const struct call *call, struct slice trace_id);
void span_destroy_tree(struct linker *linker, struct span *root);
struct span *span_root(struct span *span);
/* Walks a tree: each span, then its children with theirs. */
struct span *span_next(const struct span *root, const struct span *span);
void selection_destroy(struct linker *linker, struct selection *selection);

/* adoption.c */
void span_wait(struct linker *linker, struct span *span);
/* Whether a request that may have caused a call has yet to end. `visit` is that of its send, or NULL. */
bool call_may_find_parent(const struct linker *linker, const struct visit *visit, const struct call_keys *keys,
                          uint64_t caller, uint64_t start_ns);
/* Ends its waiting: it goes under its best parent, or becomes a root. */
void span_settle(struct linker *linker, struct span *span);
/* Offers a request that has just ended to the spans that wait. */
void span_adopt_calls(struct linker *linker, struct span *request, struct line *line);
/* Offers it to a call that ended later. */
void span_adopt_late(struct linker *linker, struct span *request, struct span *call);

/* finish.c */
/* Whether no call of the tree is under way, or worth waiting for. */
bool tree_is_complete(const struct linker *linker, const struct span *root);
/* Hands it over if any of it was selected, and frees it. */
void tree_finish(struct linker *linker, struct span *root);

#endif
