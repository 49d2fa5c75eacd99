#include "proto/sql/name.h"

#include "base/macros.h"

#define MAX_COMMON_TABLES 16
#define MAX_TRACKED_DEPTH 64

/* What follows a command in its endpoint. */
enum object {
    OBJECT_NONE,
    OBJECT_PRELUDE, /* none, and a statement behind it says more: `BEGIN; UPDATE ...` */
    OBJECT_NEXT,    /* the name that comes next */
    OBJECT_FROM,    /* the name after FROM */
    OBJECT_KIND,    /* what is defined: `CREATE INDEX` */
};

struct keyword {
    struct slice word;
    enum object object;
};

// clang-format off
#define KEYWORD(word, object) {{word, sizeof(word) - 1}, OBJECT_##object}
#define WORD(word) KEYWORD(word, NONE)

/* The most frequent come first. */
static const struct keyword COMMANDS[] = {
    KEYWORD("SELECT", FROM), KEYWORD("INSERT", NEXT), KEYWORD("UPDATE", NEXT), KEYWORD("DELETE", FROM),
    KEYWORD("BEGIN", PRELUDE), WORD("COMMIT"), WORD("END"), WORD("ROLLBACK"), WORD("WITH"), KEYWORD("SET", PRELUDE),
    KEYWORD("START", PRELUDE), KEYWORD("SAVEPOINT", PRELUDE), KEYWORD("USE", PRELUDE), KEYWORD("CALL", NEXT),
    KEYWORD("COPY", NEXT), KEYWORD("MERGE", NEXT), KEYWORD("REPLACE", NEXT), KEYWORD("UPSERT", NEXT),
    KEYWORD("TRUNCATE", NEXT), KEYWORD("LOCK", NEXT), KEYWORD("TABLE", NEXT), KEYWORD("CREATE", KIND),
    KEYWORD("ALTER", KIND), KEYWORD("DROP", KIND), WORD("ABORT"), WORD("ANALYSE"), WORD("ANALYZE"), WORD("BACKUP"),
    WORD("BINLOG"), WORD("CHANGE"), WORD("CHECK"), WORD("CHECKPOINT"), WORD("CHECKSUM"), WORD("CLOSE"),
    WORD("CLUSTER"), WORD("COMMENT"), WORD("DEALLOCATE"), WORD("DECLARE"), WORD("DESC"), WORD("DESCRIBE"),
    WORD("DISCARD"), WORD("DO"), WORD("EXECUTE"), WORD("EXPLAIN"), WORD("FETCH"), WORD("FLUSH"), WORD("GET"),
    WORD("GRANT"), WORD("HANDLER"), WORD("HELP"), WORD("IMPORT"), WORD("INSTALL"), WORD("KILL"), WORD("LISTEN"),
    WORD("LOAD"), WORD("MOVE"), WORD("NOTIFY"), WORD("OPTIMIZE"), WORD("PREPARE"), WORD("PURGE"), WORD("REASSIGN"),
    WORD("REFRESH"), WORD("REINDEX"), WORD("RELEASE"), WORD("RENAME"), WORD("REPAIR"), WORD("RESET"), WORD("REVOKE"),
    WORD("SECURITY"), WORD("SHOW"), WORD("SHUTDOWN"), WORD("SIGNAL"), WORD("STOP"), WORD("UNINSTALL"),
    WORD("UNLISTEN"), WORD("UNLOCK"), WORD("VACUUM"), WORD("VALUES"), WORD("XA"), WORD("BASE_BACKUP"),
    WORD("IDENTIFY_SYSTEM"), WORD("START_REPLICATION"), WORD("TIMELINE_HISTORY"), WORD("CREATE_REPLICATION_SLOT"),
    WORD("ALTER_REPLICATION_SLOT"), WORD("DROP_REPLICATION_SLOT"), WORD("READ_REPLICATION_SLOT"),
};

static const struct keyword KINDS[] = {
    WORD("TABLE"), WORD("INDEX"), WORD("VIEW"), WORD("SEQUENCE"), WORD("SCHEMA"), WORD("DATABASE"), WORD("FUNCTION"),
    WORD("PROCEDURE"), WORD("TRIGGER"), WORD("TYPE"), WORD("DOMAIN"), WORD("EXTENSION"), WORD("ROLE"), WORD("USER"),
    WORD("POLICY"), WORD("RULE"), WORD("EVENT"), WORD("PUBLICATION"), WORD("SUBSCRIPTION"), WORD("SYSTEM"),
};

/* What may stand between a command and its table. */
static const struct keyword MODIFIERS[] = {
    WORD("INTO"), WORD("ONLY"), WORD("TABLE"), WORD("LATERAL"), WORD("BINARY"), WORD("IGNORE"), WORD("DELAYED"),
    WORD("LOW_PRIORITY"), WORD("HIGH_PRIORITY"),
};
// clang-format on

/* A copy of it marks a place to come back to. */
struct cursor {
    struct sql_token token; /* never a blank or a comment */
    struct slice rest;
    enum sql_dialect dialect;
    bool cut;
};

/* What WITH has defined. A statement that reads one is named after the table behind it. */
struct common_tables {
    size_t count;
    struct {
        struct slice name;
        struct slice body; /* from its opening parenthesis on */
    } tables[MAX_COMMON_TABLES];
};

static void advance(struct cursor *cursor)
{
    do {
        while (cursor->rest.length && *cursor->rest.data == ' ')
            cursor->rest = (struct slice){cursor->rest.data + 1, cursor->rest.length - 1};
        cursor->token = sql_take_token(&cursor->rest, cursor->dialect);
    } while (cursor->token.kind == SQL_BLANK || cursor->token.kind == SQL_COMMENT);
    /* Half a name would be another name. */
    if (cursor->cut && !cursor->rest.length)
        cursor->token.kind = SQL_END;
}

static bool at_word(const struct cursor *cursor, struct slice upper)
{
    if (cursor->token.text.length != upper.length || cursor->token.kind != SQL_WORD)
        return false;
    for (size_t at = 0; at < upper.length; at++) {
        if ((cursor->token.text.data[at] & ~0x20) != upper.data[at])
            return false;
    }
    return true;
}

static bool at_symbol(const struct cursor *cursor, char symbol)
{
    return cursor->token.kind == SQL_SYMBOL && *cursor->token.text.data == symbol;
}

static bool at_name(const struct cursor *cursor)
{
    return cursor->token.kind == SQL_WORD || cursor->token.kind == SQL_QUOTED_NAME;
}

static bool at_statement_end(const struct cursor *cursor)
{
    return cursor->token.kind == SQL_END || at_symbol(cursor, ';');
}

static const struct keyword *find_keyword(const struct cursor *cursor, const struct keyword *keywords, size_t count)
{
    for (size_t index = 0; index < count; index++) {
        if (at_word(cursor, keywords[index].word))
            return &keywords[index];
    }
    return NULL;
}

static void skip_parentheses(struct cursor *cursor)
{
    size_t depth = 0;

    do {
        depth += at_symbol(cursor, '(');
        depth -= at_symbol(cursor, ')');
        advance(cursor);
    } while (depth && !at_statement_end(cursor));
}

/* Moves from WITH to the command that it serves. False if there is none. */
static bool skip_with(struct cursor *cursor, struct common_tables *common)
{
    struct slice name = {0};
    bool defined = false;

    for (advance(cursor); !at_statement_end(cursor);) {
        if (at_symbol(cursor, '(')) {
            if (defined)
                return true;
            skip_parentheses(cursor);
            continue;
        }
        const struct keyword *command = defined ? find_keyword(cursor, COMMANDS, ARRAY_LENGTH(COMMANDS)) : NULL;
        if (command && command->object != OBJECT_PRELUDE)
            return true;
        if (at_symbol(cursor, ',')) {
            name.length = 0;
            defined = false;
        } else if (at_word(cursor, SLICE("AS"))) {
            while (!at_symbol(cursor, '(') && !at_statement_end(cursor))
                advance(cursor);
            if (common->count < MAX_COMMON_TABLES && at_symbol(cursor, '(')) {
                common->tables[common->count].name = name;
                common->tables[common->count++].body = (struct slice){cursor->token.text.data, cursor->rest.length + 1};
            }
            skip_parentheses(cursor);
            defined = true;
            continue;
        } else if (!name.length && !at_word(cursor, SLICE("RECURSIVE"))) {
            name = cursor->token.text;
        }
        advance(cursor);
    }
    return false;
}

/* Moves past the FROM of the query at the cursor; failing that, past the first FROM of a query within it.
 * Those of `EXTRACT(year FROM day)` and `IS DISTINCT FROM` name no table. */
static bool skip_to_from(struct cursor *cursor)
{
    struct cursor inner = {.token.kind = SQL_END};
    uint64_t queries = 1; /* a bit for each depth of parentheses */
    size_t depth = 0;
    bool after_distinct = false;

    for (; !at_statement_end(cursor); advance(cursor)) {
        uint64_t level = depth < MAX_TRACKED_DEPTH ? (uint64_t)1 << depth : 0;
        if (at_symbol(cursor, '(')) {
            queries &= ~(level << 1);
            depth++;
        } else if (at_symbol(cursor, ')')) {
            if (!depth--)
                break;
        } else if (at_word(cursor, SLICE("SELECT"))) {
            queries |= level;
        } else if (at_word(cursor, SLICE("FROM")) && queries & level && !after_distinct) {
            if (!depth) {
                advance(cursor);
                return true;
            }
            if (inner.token.kind == SQL_END)
                inner = *cursor;
        }
        after_distinct = at_word(cursor, SLICE("DISTINCT"));
    }
    /* Where the text is cut off, the query's own FROM may be yet to come. */
    if (inner.token.kind == SQL_END || (cursor->cut && cursor->token.kind == SQL_END))
        return false;
    *cursor = inner;
    advance(cursor);
    return true;
}

static bool enter_common_table(struct cursor *cursor, struct common_tables *common)
{
    for (size_t index = common->count; index--;) {
        struct slice name = common->tables[index].name;
        if (name.length != cursor->token.text.length ||
            strncasecmp(name.data, cursor->token.text.data, name.length) != 0)
            continue;
        cursor->rest = common->tables[index].body;
        common->count = index; /* it can read only those before it */
        advance(cursor);
        return true;
    }
    return false;
}

/* Moves from a command to the name of its table, through subqueries and joins in parentheses. */
static bool skip_to_table(struct cursor *cursor, const struct keyword *command, struct common_tables *common)
{
    /* The bound keeps nested queries from being read again and again. */
    for (int hops = 0; hops < MAX_COMMON_TABLES; hops++) {
        bool nested = false;
        if (command) {
            advance(cursor);
            if (command->object == OBJECT_FROM ? !skip_to_from(cursor) : command->object != OBJECT_NEXT)
                return false;
        }
        for (; at_symbol(cursor, '(') || find_keyword(cursor, MODIFIERS, ARRAY_LENGTH(MODIFIERS)); advance(cursor))
            nested |= at_symbol(cursor, '(');
        if (nested && at_word(cursor, SLICE("WITH")) && !skip_with(cursor, common))
            return false;
        command = nested ? find_keyword(cursor, COMMANDS, ARRAY_LENGTH(COMMANDS)) : NULL;
        if (command)
            continue;
        if (!at_name(cursor))
            return false;
        if (!enter_common_table(cursor, common))
            return true;
    }
    return false;
}

static size_t append_name(const struct cursor *cursor, char *text, size_t length)
{
    struct slice name = cursor->token.text;
    bool quoted = cursor->token.kind == SQL_QUOTED_NAME;
    bool folds = !quoted && cursor->dialect == SQL_POSTGRESQL;

    for (size_t at = quoted; at + quoted < name.length && length < ENDPOINT_MAX_LENGTH; at++) {
        char byte = name.data[at];
        text[length++] = (char)(folds && byte >= 'A' && byte <= 'Z' ? byte | 0x20 : byte);
        at += quoted && byte == name.data[0];
    }
    return length;
}

/* A quote that is never closed makes a name of all that follows, literals too. */
static bool at_whole_name(const struct cursor *cursor)
{
    struct slice name = cursor->token.text;

    if (cursor->token.kind != SQL_QUOTED_NAME)
        return cursor->token.kind == SQL_WORD;
    return name.length > 2 && name.data[name.length - 1] == name.data[0] && !memchr(name.data, '\'', name.length);
}

static size_t append_table(struct cursor *cursor, char *text, size_t command_length)
{
    size_t length = command_length;

    for (char separator = ' '; length < ENDPOINT_MAX_LENGTH; separator = '.') {
        if (!at_whole_name(cursor))
            return command_length;
        text[length] = separator;
        length = append_name(cursor, text, length + 1);
        if (!cursor->rest.length || *cursor->rest.data != '.')
            break;
        advance(cursor);
        advance(cursor);
    }
    return length;
}

static size_t append_kind(struct cursor *cursor, char *text, size_t length)
{
    for (; !at_statement_end(cursor) && !at_symbol(cursor, '('); advance(cursor)) {
        const struct keyword *kind = find_keyword(cursor, KINDS, ARRAY_LENGTH(KINDS));
        if (!kind)
            continue;
        text[length] = ' ';
        memcpy(text + length + 1, kind->word.data, kind->word.length);
        return length + 1 + kind->word.length;
    }
    return length;
}

static const struct keyword *skip_to_command(struct cursor *cursor)
{
    while (at_symbol(cursor, '(') || at_symbol(cursor, ';'))
        advance(cursor);
    return find_keyword(cursor, COMMANDS, ARRAY_LENGTH(COMMANDS));
}

/* The first command that is no prelude, or else `first`. */
static const struct keyword *skip_preludes(struct cursor *cursor, const struct keyword *first)
{
    const struct keyword *command = first;

    while (command && command->object == OBJECT_PRELUDE) {
        while (!at_statement_end(cursor))
            advance(cursor);
        command = cursor->token.kind == SQL_END ? NULL : skip_to_command(cursor);
    }
    return command ? command : first;
}

struct sql_name sql_name_of(struct slice sql, bool cut, enum sql_dialect dialect, char text[ENDPOINT_MAX_LENGTH])
{
    struct cursor cursor = {
        .rest = slice_head(sql, SQL_NAME_MAX_TEXT),
        .dialect = dialect,
        .cut = cut || sql.length > SQL_NAME_MAX_TEXT,
    };
    struct common_tables common;

    common.count = 0;
    advance(&cursor);
    const struct keyword *command = skip_preludes(&cursor, skip_to_command(&cursor));
    if (!command) {
        struct slice name = cursor.token.kind != SQL_END ? SLICE("OTHER") : cursor.cut ? UNKNOWN_NAME : SLICE("EMPTY");
        memcpy(text, name.data, name.length);
        return (struct sql_name){.method = {text, name.length}, .endpoint = {text, name.length}};
    }
    if (at_word(&cursor, SLICE("WITH")) && skip_with(&cursor, &common)) {
        const struct keyword *served = skip_to_command(&cursor);
        command = served ? served : command;
    }

    size_t length = command->word.length;
    memcpy(text, command->word.data, length);
    if (command->object == OBJECT_KIND)
        length = append_kind(&cursor, text, length);
    else if (skip_to_table(&cursor, command, &common))
        length = append_table(&cursor, text, length);
    return (struct sql_name){.method = {text, command->word.length}, .endpoint = {text, length}};
}
