#include "proto/redis/commands.h"

#include <endian.h>

#include "base/macros.h"

#define SUB REDIS_HAS_SUBCOMMAND
#define WORD REDIS_COMMON_WORD
#define CHANNELS (REDIS_CONFIRMED | REDIS_IN_PUBSUB)

/* Sorted by name. */
/* clang-format off */
static const struct redis_command COMMANDS[] = {
    {"ACL", -2, SUB | WORD | REDIS_SECRET_REPLY, 3}, {"APPEND", 3, WORD, 0}, {"ASKING", 1, 0, 0}, {"AUTH", -2, WORD, 1},
    {"BGREWRITEAOF", 1, 0, 0}, {"BGSAVE", -1, 0, 0}, {"BITCOUNT", -2, 0, 0}, {"BITFIELD", -2, 0, 0},
    {"BITFIELD_RO", -2, 0, 0}, {"BITOP", -4, 0, 0}, {"BITPOS", -3, 0, 0}, {"BLMOVE", 6, REDIS_WAITS_LAST, 0},
    {"BLMPOP", -5, REDIS_WAITS_FIRST, 0}, {"BLPOP", -3, REDIS_WAITS_LAST, 0}, {"BRPOP", -3, REDIS_WAITS_LAST, 0},
    {"BRPOPLPUSH", 4, REDIS_WAITS_LAST, 0}, {"BZMPOP", -5, REDIS_WAITS_FIRST, 0}, {"BZPOPMAX", -3, REDIS_WAITS_LAST, 0},
    {"BZPOPMIN", -3, REDIS_WAITS_LAST, 0}, {"CLIENT", -2, SUB | WORD | REDIS_STEERS_REPLIES, 0},
    {"CLUSTER", -2, SUB | WORD, 0}, {"COMMAND", -1, SUB | WORD, 0}, {"CONFIG", -2, SUB | WORD | REDIS_SECRET_REPLY, 3},
    {"COPY", -3, WORD, 0}, {"DBSIZE", 1, 0, 0}, {"DEBUG", -2, SUB | WORD, 0}, {"DECR", 2, 0, 0}, {"DECRBY", 3, 0, 0},
    {"DEL", -2, WORD, 0}, {"DISCARD", 1, WORD, 0}, {"DUMP", 2, WORD, 0}, {"ECHO", 2, WORD, 0}, {"EVAL", -3, WORD, 0},
    {"EVALSHA", -3, 0, 0}, {"EVALSHA_RO", -3, 0, 0}, {"EVAL_RO", -3, 0, 0}, {"EXEC", 1, WORD, 0},
    {"EXISTS", -2, WORD, 0}, {"EXPIRE", -3, 0, 0}, {"EXPIREAT", -3, 0, 0}, {"EXPIRETIME", 2, 0, 0},
    {"FAILOVER", -1, 0, 0}, {"FCALL", -3, 0, 0}, {"FCALL_RO", -3, 0, 0}, {"FLUSHALL", -1, 0, 0}, {"FLUSHDB", -1, 0, 0},
    {"FUNCTION", -2, SUB | WORD, 0}, {"GEOADD", -5, 0, 0}, {"GEODIST", -4, 0, 0}, {"GEOHASH", -2, 0, 0},
    {"GEOPOS", -2, 0, 0}, {"GEORADIUS", -6, 0, 0}, {"GEORADIUSBYMEMBER", -5, 0, 0}, {"GEORADIUSBYMEMBER_RO", -5, 0, 0},
    {"GEORADIUS_RO", -6, 0, 0}, {"GEOSEARCH", -7, 0, 0}, {"GEOSEARCHSTORE", -8, 0, 0}, {"GET", 2, WORD, 0},
    {"GETBIT", 3, 0, 0}, {"GETDEL", 2, 0, 0}, {"GETEX", -2, 0, 0}, {"GETRANGE", 4, 0, 0}, {"GETSET", 3, 0, 0},
    {"HDEL", -3, 0, 0}, {"HELLO", -1, WORD, 2}, {"HEXISTS", 3, 0, 0}, {"HEXPIRE", -6, 0, 0}, {"HEXPIREAT", -6, 0, 0},
    {"HEXPIRETIME", -5, 0, 0}, {"HGET", 3, 0, 0}, {"HGETALL", 2, 0, 0}, {"HGETDEL", -5, 0, 0}, {"HGETEX", -5, 0, 0},
    {"HINCRBY", 4, 0, 0}, {"HINCRBYFLOAT", 4, 0, 0}, {"HKEYS", 2, 0, 0}, {"HLEN", 2, 0, 0}, {"HMGET", -3, 0, 0},
    {"HMSET", -4, 0, 0}, {"HPERSIST", -5, 0, 0}, {"HPEXPIRE", -6, 0, 0}, {"HPEXPIREAT", -6, 0, 0},
    {"HPEXPIRETIME", -5, 0, 0}, {"HPTTL", -5, 0, 0}, {"HRANDFIELD", -2, 0, 0}, {"HSCAN", -3, 0, 0}, {"HSET", -4, 0, 0},
    {"HSETEX", -6, 0, 0}, {"HSETNX", 4, 0, 0}, {"HSTRLEN", 3, 0, 0}, {"HTTL", -5, 0, 0}, {"HVALS", 2, 0, 0},
    {"INCR", 2, 0, 0}, {"INCRBY", 3, 0, 0}, {"INCRBYFLOAT", 3, 0, 0}, {"INFO", -1, WORD, 0}, {"KEYS", 2, WORD, 0},
    {"LASTSAVE", 1, 0, 0}, {"LATENCY", -2, SUB, 0}, {"LCS", -3, 0, 0}, {"LINDEX", 3, 0, 0}, {"LINSERT", 5, 0, 0},
    {"LLEN", 2, 0, 0}, {"LMOVE", 5, 0, 0}, {"LMPOP", -4, 0, 0}, {"LOLWUT", -1, 0, 0}, {"LPOP", -2, 0, 0},
    {"LPOS", -3, 0, 0}, {"LPUSH", -3, 0, 0}, {"LPUSHX", -3, 0, 0}, {"LRANGE", 4, 0, 0}, {"LREM", 4, 0, 0},
    {"LSET", 4, 0, 0}, {"LTRIM", 4, 0, 0}, {"MEMORY", -2, SUB | WORD, 0}, {"MGET", -2, 0, 0}, {"MIGRATE", -6, 0, 6},
    {"MODULE", -2, SUB | WORD, 0}, {"MONITOR", 1, WORD, 0}, {"MOVE", 3, WORD, 0}, {"MSET", -3, 0, 0},
    {"MSETNX", -3, 0, 0}, {"MULTI", 1, 0, 0}, {"OBJECT", -2, SUB | WORD, 0}, {"PERSIST", 2, 0, 0},
    {"PEXPIRE", -3, 0, 0}, {"PEXPIREAT", -3, 0, 0}, {"PEXPIRETIME", 2, 0, 0}, {"PFADD", -2, 0, 0},
    {"PFCOUNT", -2, 0, 0}, {"PFDEBUG", 3, 0, 0}, {"PFMERGE", -2, 0, 0}, {"PFSELFTEST", 1, 0, 0},
    {"PING", -1, WORD | REDIS_IN_PUBSUB, 0}, {"PSETEX", 4, 0, 0}, {"PSUBSCRIBE", -2, CHANNELS, 0},
    {"PSYNC", -3, REDIS_REPLICATES, 0}, {"PTTL", 2, 0, 0}, {"PUBLISH", 3, WORD, 0}, {"PUBSUB", -2, SUB, 0},
    {"PUNSUBSCRIBE", -1, CHANNELS | REDIS_LEAVES, 0}, {"QUIT", -1, WORD | REDIS_IN_PUBSUB | REDIS_LEAVES, 0},
    {"RANDOMKEY", 1, 0, 0}, {"READONLY", 1, 0, 0}, {"READWRITE", 1, 0, 0}, {"RENAME", 3, WORD, 0},
    {"RENAMENX", 3, 0, 0}, {"REPLCONF", -1, REDIS_STEERS_REPLIES, 0}, {"REPLICAOF", 3, 0, 0},
    {"RESET", 1, WORD | REDIS_IN_PUBSUB | REDIS_STEERS_REPLIES, 0}, {"RESTORE", -4, WORD, 0},
    {"RESTORE-ASKING", -4, 0, 0}, {"ROLE", 1, WORD, 0}, {"RPOP", -2, 0, 0}, {"RPOPLPUSH", 3, 0, 0}, {"RPUSH", -3, 0, 0},
    {"RPUSHX", -3, 0, 0}, {"SADD", -3, 0, 0}, {"SAVE", 1, WORD, 0}, {"SCAN", -2, WORD, 0}, {"SCARD", 2, 0, 0},
    {"SCRIPT", -2, SUB | WORD, 0}, {"SDIFF", -2, 0, 0}, {"SDIFFSTORE", -3, 0, 0}, {"SELECT", 2, WORD, 0},
    {"SENTINEL", -2, SUB, 4}, {"SET", -3, WORD, 0}, {"SETBIT", 4, 0, 0}, {"SETEX", 4, 0, 0}, {"SETNX", 3, 0, 0},
    {"SETRANGE", 4, 0, 0}, {"SHUTDOWN", -1, WORD | REDIS_LEAVES, 0}, {"SINTER", -2, 0, 0}, {"SINTERCARD", -3, 0, 0},
    {"SINTERSTORE", -3, 0, 0}, {"SISMEMBER", 3, 0, 0}, {"SLAVEOF", 3, 0, 0}, {"SLOWLOG", -2, SUB, 0},
    {"SMEMBERS", 2, 0, 0}, {"SMISMEMBER", -3, 0, 0}, {"SMOVE", 4, 0, 0}, {"SORT", -2, WORD, 0}, {"SORT_RO", -2, 0, 0},
    {"SPOP", -2, 0, 0}, {"SPUBLISH", 3, 0, 0}, {"SRANDMEMBER", -2, 0, 0}, {"SREM", -3, 0, 0}, {"SSCAN", -3, 0, 0},
    {"SSUBSCRIBE", -2, CHANNELS, 0}, {"STRLEN", 2, 0, 0}, {"SUBSCRIBE", -2, WORD | CHANNELS, 0}, {"SUBSTR", 4, 0, 0},
    {"SUNION", -2, 0, 0}, {"SUNIONSTORE", -3, 0, 0}, {"SUNSUBSCRIBE", -1, CHANNELS | REDIS_LEAVES, 0},
    {"SWAPDB", 3, 0, 0}, {"SYNC", 1, WORD | REDIS_REPLICATES, 0}, {"TIME", 1, WORD, 0}, {"TOUCH", -2, WORD, 0},
    {"TTL", 2, 0, 0}, {"TYPE", 2, WORD, 0}, {"UNLINK", -2, WORD, 0},
    {"UNSUBSCRIBE", -1, WORD | CHANNELS | REDIS_LEAVES, 0}, {"UNWATCH", 1, 0, 0},
    {"WAIT", 3, WORD | REDIS_WAITS_LAST_MS, 0}, {"WAITAOF", 4, REDIS_WAITS_LAST_MS, 0}, {"WATCH", -2, WORD, 0},
    {"XACK", -4, 0, 0}, {"XADD", -5, 0, 0}, {"XAUTOCLAIM", -6, 0, 0}, {"XCLAIM", -6, 0, 0}, {"XDEL", -3, 0, 0},
    {"XGROUP", -2, SUB, 0}, {"XINFO", -2, SUB, 0}, {"XLEN", 2, 0, 0}, {"XPENDING", -3, 0, 0}, {"XRANGE", -4, 0, 0},
    {"XREAD", -4, REDIS_WAITS_BLOCK, 0}, {"XREADGROUP", -7, REDIS_WAITS_BLOCK, 0}, {"XREVRANGE", -4, 0, 0},
    {"XSETID", -3, 0, 0}, {"XTRIM", -4, 0, 0}, {"ZADD", -4, 0, 0}, {"ZCARD", 2, 0, 0}, {"ZCOUNT", 4, 0, 0},
    {"ZDIFF", -3, 0, 0}, {"ZDIFFSTORE", -4, 0, 0}, {"ZINCRBY", 4, 0, 0}, {"ZINTER", -3, 0, 0}, {"ZINTERCARD", -3, 0, 0},
    {"ZINTERSTORE", -4, 0, 0}, {"ZLEXCOUNT", 4, 0, 0}, {"ZMPOP", -4, 0, 0}, {"ZMSCORE", -3, 0, 0},
    {"ZPOPMAX", -2, 0, 0}, {"ZPOPMIN", -2, 0, 0}, {"ZRANDMEMBER", -2, 0, 0}, {"ZRANGE", -4, 0, 0},
    {"ZRANGEBYLEX", -4, 0, 0}, {"ZRANGEBYSCORE", -4, 0, 0}, {"ZRANGESTORE", -5, 0, 0}, {"ZRANK", 3, 0, 0},
    {"ZREM", -3, 0, 0}, {"ZREMRANGEBYLEX", 4, 0, 0}, {"ZREMRANGEBYRANK", 4, 0, 0}, {"ZREMRANGEBYSCORE", 4, 0, 0},
    {"ZREVRANGE", -4, 0, 0}, {"ZREVRANGEBYLEX", -4, 0, 0}, {"ZREVRANGEBYSCORE", -4, 0, 0}, {"ZREVRANK", 3, 0, 0},
    {"ZSCAN", -3, 0, 0}, {"ZSCORE", 3, 0, 0}, {"ZUNION", -3, 0, 0}, {"ZUNIONSTORE", -4, 0, 0},
};
/* clang-format on */

void redis_word_append(struct redis_word *word, struct slice text)
{
    for (size_t index = 0; index < text.length && !word->odd; index++) {
        char byte = text.data[index];

        if (byte >= 'a' && byte <= 'z')
            byte = (char)(byte - 'a' + 'A');
        bool inner = (byte >= '0' && byte <= '9') || byte == '.' || byte == '-';
        word->odd =
            word->length == REDIS_MAX_WORD || !((byte >= 'A' && byte <= 'Z') || byte == '_' || (inner && word->length));
        if (!word->odd)
            word->text[word->length++] = byte;
    }
}

/* Eight letters as a number that sorts as they do. It decides nearly every comparison. */
static uint64_t rank(const char *name)
{
    uint64_t letters;

    memcpy(&letters, name, sizeof letters);
    return be64toh(letters);
}

const struct redis_command *redis_command_find(const struct redis_word *name)
{
    static const struct redis_command UNLISTED = {.arity = -1};
    uint64_t wanted = rank(name->text);

    for (size_t low = 0, high = name->odd ? 0 : ARRAY_LENGTH(COMMANDS); low < high;) {
        size_t middle = (low + high) / 2;
        uint64_t found = rank(COMMANDS[middle].name);
        int order = (wanted > found) - (wanted < found);

        if (!order && name->length >= sizeof wanted)
            order = strcmp(name->text, COMMANDS[middle].name);
        if (!order)
            return &COMMANDS[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return &UNLISTED;
}
