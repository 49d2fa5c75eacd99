/* Which connections have requests waiting, and at whom. */
#include "base/hash.h"
#include "trace/model.h"

uint64_t party_key(const struct party *party)
{
    if (party->process && party->process->pid)
        return party->process->pid;
    if (party->process)
        return (uintptr_t)party->process;
    return hash_bytes(party->netns, party->address.ip, sizeof party->address.ip) | UINT64_C(1) << 63;
}

static struct callee *find_callee(const struct linker *linker, uint64_t key)
{
    table_for_each_match (struct callee, callee, link, &linker->callees, hash_word(linker->callees.seed, key)) {
        if (callee->key == key)
            return callee;
    }
    return NULL;
}

bool callee_is_busy_since(const struct linker *linker, uint64_t key, uint64_t time_ns)
{
    const struct callee *callee = find_callee(linker, key);

    return callee && CONTAINER_OF(callee->lines.next, struct line, by_callee)->waiting_ns <= time_ns + SKEW_NS;
}

static void stop_waiting(struct line *line)
{
    struct callee *callee = line->callee;

    line->callee = NULL;
    list_remove(&line->by_callee);
    if (!callee || !list_is_empty(&callee->lines))
        return;
    table_remove(&line->linker->callees, &callee->link);
    pool_give(line->linker->state_pool, callee, sizeof *callee);
}

/* An accepted socket is its listener's until it is read, so the callee may change while a request waits. */
static void wait_at_callee(struct line *line, uint64_t since_ns)
{
    struct linker *linker = line->linker;
    uint64_t key = party_key(&line->conversation->server);

    if (line->callee && line->callee->key == key)
        return;
    line->waiting_ns = line->callee ? line->waiting_ns : since_ns;
    stop_waiting(line);
    struct callee *callee = find_callee(linker, key);
    if (!callee && (callee = pool_take(linker->state_pool, sizeof *callee))) {
        callee->key = key;
        list_init(&callee->lines);
        table_insert(&linker->callees, &callee->link, hash_word(linker->callees.seed, key));
    }
    line->callee = callee;
    if (callee)
        list_move_to_end(&callee->lines, &line->by_callee);
}

struct line *line_open(struct linker *linker, const struct conversation *conversation)
{
    struct line *line = pool_take(linker->state_pool, sizeof *line);

    if (!line)
        return NULL;
    *line = (struct line){.linker = linker, .conversation = conversation};
    list_init(&line->by_callee);
    list_init(&line->visits);
    list_init(&line->sends);
    return line;
}

static void forget_requests(struct line *line)
{
    stop_waiting(line);
    sends_clear(line);
    list_for_each (link, &line->visits)
        visit_end(line->linker, CONTAINER_OF(link, struct visit, by_line), NULL);
}

void line_close(struct line *line)
{
    if (!line)
        return;
    forget_requests(line);
    pool_give(line->linker->state_pool, line, sizeof *line);
}

/* A parser holds some finished calls back for a moment, to be surer of them. */
void line_note_no_requests(struct line *line, uint64_t now_ns)
{
    if (time_between(MAX(MAX(line->asked_ns, line->answered_ns), line->read_ns), now_ns) >= PATIENCE_NS)
        forget_requests(line);
}

void line_note_call(struct line *line, const struct call *call)
{
    if (!line->multiplexed && line->asked_ns <= call->end_ns)
        stop_waiting(line);
}

void line_follow_callee(struct line *line)
{
    if (line->callee)
        wait_at_callee(line, line->waiting_ns);
}

static void note_answer(struct line *line, uint64_t time_ns)
{
    for (struct list *link = line->sends.previous; link != &line->sends; link = link->previous) {
        struct send *send = CONTAINER_OF(link, struct send, by_line);
        if (send->answered_ns)
            break;
        send->answered_ns = time_ns;
    }
    if (line->visit_count && !line->multiplexed)
        CONTAINER_OF(line->visits.previous, struct visit, by_line)->answered = true;
    line->answered_ns = time_ns;
}

/* The sender has written the bytes, and the other end is taken to read them at once. */
static void suppose_activity(struct line *line, bool from_client, uint64_t time_ns)
{
    const struct conversation *conversation = line->conversation;
    const struct activity client = {time_ns, party_key(&conversation->client), .wrote = from_client};

    line_add_activity(line, true, &client);
    if (from_client)
        line_add_activity(line, false, &(struct activity){.time_ns = time_ns, party_key(&conversation->server)});
}

void line_add_bytes(struct line *line, const struct protocol *protocol, bool from_client, uint64_t time_ns)
{
    line->has_calls = true;
    line->multiplexed = protocol->multiplexes;
    if (from_client) {
        line->asked_ns = time_ns;
        wait_at_callee(line, time_ns);
    } else {
        note_answer(line, time_ns);
    }
    if (!line->linker->sees_activity)
        suppose_activity(line, from_client, time_ns);
}
