#include "proto/tls/session.h"

#include "base/bytes.h"
#include "base/macros.h"
#include "proto/common/cursor.h"
#include "proto/tls/cipher.h"

#define CLIENT_HELLO 1
#define SERVER_HELLO 2
#define KEY_UPDATE 24
/* In TLS 1.3 the handshake's own records are under other keys, and are known by not opening. */
#define MAX_HANDSHAKE_RECORDS 64

/* It precedes each record that waits. */
struct held_record {
    uint64_t time_ns;
    char header[TLS_RECORD_HEADER];
    uint8_t from;
};

struct side {
    struct framer records;
    struct cipher cipher;
    uint8_t random[TLS_RANDOM_SIZE];
    uint8_t unopened;
    bool has_hello;
    bool has_changed_cipher;
    bool has_opened;
};

struct tls_session {
    struct session_options options;
    struct side sides[2];
    struct suite suite;
    struct buffer held;
    uint64_t held_since_ns;
    const char *obstacle;
    bool has_keys;
    bool is_over;
};

struct tls_session *session_create(const struct session_options *options)
{
    struct tls_session *session = pool_take_zeroed(options->pool, sizeof *session);

    if (session)
        session->options = *options;
    return session;
}

void session_destroy(struct tls_session *session)
{
    if (!session)
        return;
    struct pool *pool = session->options.pool;
    for (struct side *side = session->sides; side < session->sides + 2; side++) {
        framer_reset(&side->records, pool);
        cipher_release(&side->cipher);
    }
    buffer_release(&session->held, pool);
    pool_give(pool, session, sizeof *session);
}

static void give_up(struct tls_session *session, const char *obstacle)
{
    session->obstacle = obstacle;
    session->is_over = true;
}

/* A HelloRetryRequest has the suite that the later hello will, and TLS 1.3 needs no more of it. */
static void read_hello(struct tls_session *session, enum direction from, struct slice body)
{
    struct cursor cursor = {body, false};
    bool is_hello = cursor_take_number(&cursor, 1) == (from == FROM_CLIENT ? CLIENT_HELLO : SERVER_HELLO);

    cursor_take(&cursor, 5); /* the length and the version */
    struct slice random = cursor_take(&cursor, TLS_RANDOM_SIZE);
    if (!is_hello || cursor.ran_out) {
        give_up(session, TLS_REASON_NO_HELLO);
        return;
    }
    memcpy(session->sides[from].random, random.data, TLS_RANDOM_SIZE);
    session->sides[from].has_hello = true;
    cursor_take_vector(&cursor, 1); /* the session's id */
    if (from == FROM_SERVER && !suite_find((uint16_t)cursor_take_number(&cursor, 2), &session->suite))
        give_up(session, TLS_REASON_CIPHER);
}

static bool find_secret(struct tls_session *session, enum secret_kind kind, struct slice *secret)
{
    *secret = keylog_find(session->options.keylog, kind, session->sides[FROM_CLIENT].random);
    return secret->length == suite_secret_size(&session->suite);
}

static bool find_keys(struct tls_session *session)
{
    struct side *client = &session->sides[FROM_CLIENT];
    struct side *server = &session->sides[FROM_SERVER];
    struct cipher ciphers[2] = {client->cipher, server->cipher};
    struct slice secret;
    bool found;

    if (!client->has_hello || !server->has_hello)
        return false;
    if (session->suite.is_1_3)
        found = find_secret(session, SECRET_CLIENT, &secret) &&
                cipher_start_1_3(&ciphers[FROM_CLIENT], &session->suite, secret) &&
                find_secret(session, SECRET_SERVER, &secret) &&
                cipher_start_1_3(&ciphers[FROM_SERVER], &session->suite, secret);
    else
        found = find_secret(session, SECRET_MASTER, &secret) &&
                cipher_start_1_2(ciphers, &session->suite, secret, (const uint8_t *[]){client->random, server->random});
    client->cipher = ciphers[FROM_CLIENT];
    server->cipher = ciphers[FROM_SERVER];
    return found;
}

static bool has_key_update(struct slice messages)
{
    for (struct cursor cursor = {messages, false}; cursor.rest.length;) {
        uint64_t type = cursor_take_number(&cursor, 1);
        if (cursor_take_vector(&cursor, 3).length == 1 && type == KEY_UPDATE && !cursor.ran_out)
            return true;
    }
    return false;
}

static void open_record(struct tls_session *session, const struct held_record *record, struct slice body)
{
    struct side *side = &session->sides[record->from];
    const struct side *client = &session->sides[FROM_CLIENT];
    char room[TLS_MAX_RECORD];
    struct slice plain;
    uint8_t type;

    if (!cipher_open(&side->cipher, &session->suite, record->header, body, room, &plain, &type)) {
        if (!session->suite.is_1_3 || side->has_opened || ++side->unopened > MAX_HANDSHAKE_RECORDS)
            give_up(session, TLS_REASON_WRONG_KEY);
        else if (!client->has_opened && client->unopened > 1) /* mostly it sends one, its Finished */
            session->obstacle = TLS_REASON_WRONG_KEY;
        return;
    }
    side->has_opened = true;
    session->obstacle = NULL;
    if (type == APPLICATION_DATA && plain.length)
        session->is_over = !session->options.take(session->options.taker, record->from, plain, record->time_ns);
    else if (type == HANDSHAKE && session->suite.is_1_3 && has_key_update(plain) &&
             !cipher_update(&side->cipher, &session->suite))
        give_up(session, TLS_REASON_WRONG_KEY);
}

static void release_held(struct tls_session *session)
{
    struct held_record record;

    session->has_keys = find_keys(session);
    session->obstacle = session->has_keys ? NULL : TLS_REASON_NO_KEY;
    if (!session->has_keys)
        return;
    for (struct cursor held = {buffer_slice(&session->held), false}; held.rest.length && !session->is_over;) {
        memcpy(&record, cursor_take(&held, sizeof record).data, sizeof record);
        open_record(session, &record, cursor_take(&held, read_big_16(record.header + TLS_LENGTH_AT)));
    }
    buffer_release(&session->held, session->options.pool);
}

static void take_ciphertext(struct tls_session *session, const struct held_record *record, struct slice body)
{
    struct pool *pool = session->options.pool;

    if (!session->has_keys)
        release_held(session);
    if (session->is_over)
        return;
    if (session->has_keys) {
        open_record(session, record, body);
        return;
    }
    session->held_since_ns = session->held.length ? session->held_since_ns : record->time_ns;
    if (session->held.length + body.length > SESSION_MAX_HELD ||
        !buffer_reserve(&session->held, pool, sizeof *record + body.length)) {
        give_up(session, TLS_REASON_NO_KEY);
        return;
    }
    buffer_append(&session->held, pool, (struct slice){(const char *)record, sizeof *record});
    buffer_append(&session->held, pool, body);
}

/* A request is timed from its first byte, and a response to its last. */
static void take_record(struct tls_session *session, enum direction from, struct slice body, uint64_t time_ns)
{
    struct side *side = &session->sides[from];
    struct held_record record = {.time_ns = from == FROM_CLIENT ? side->records.start_ns : time_ns,
                                 .from = (uint8_t)from};
    char type = side->records.header[0];

    memcpy(record.header, side->records.header, sizeof record.header);
    if (body.length < side->records.length)
        give_up(session, TLS_REASON_GAP);
    else if (!side->has_hello && type == ALERT)
        give_up(session, NULL);
    else if (!side->has_hello)
        read_hello(session, from, type == HANDSHAKE ? body : SLICE(""));
    else if (type == APPLICATION_DATA ||
             (side->has_changed_cipher && !session->suite.is_1_3 && session->sides[FROM_SERVER].has_hello))
        take_ciphertext(session, &record, body);
    else
        side->has_changed_cipher |= type == CHANGE_CIPHER_SPEC;
}

bool session_feed(struct tls_session *session, enum direction from, struct slice bytes, uint64_t time_ns)
{
    struct framer *records = &session->sides[from].records;
    struct slice body;

    while (bytes.length && !session->is_over) {
        if (!records->in_body) {
            if (!framer_take_header(records, TLS_RECORD_HEADER, &bytes, time_ns))
                break;
            framer_begin_body(records, read_big_16(records->header + TLS_LENGTH_AT));
        }
        if (records->length > TLS_MAX_RECORD)
            give_up(session, TLS_REASON_GAP);
        else if (framer_gather(records, session->options.pool, records->length, &bytes, &body))
            take_record(session, from, body, time_ns);
    }
    return !session->is_over;
}

bool session_tick(struct tls_session *session, uint64_t now_ns)
{
    if (session_is_waiting(session))
        release_held(session);
    if (session_is_waiting(session) && time_between(session->held_since_ns, now_ns) > SESSION_KEY_WAIT_NS)
        give_up(session, TLS_REASON_NO_KEY);
    for (struct side *side = session->sides; side < session->sides + 2; side++) {
        if (framer_is_idle(&side->records))
            framer_reset(&side->records, session->options.pool);
    }
    return !session->is_over;
}

const char *session_obstacle(const struct tls_session *session)
{
    return session->obstacle;
}

bool session_is_waiting(const struct tls_session *session)
{
    return session->held.length && !session->is_over;
}
