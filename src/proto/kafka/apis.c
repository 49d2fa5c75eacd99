#include "proto/kafka/apis.h"

#include "base/macros.h"

#define NEVER UINT8_MAX

/* A field, and the versions that have it. */
/* clang-format off */
#define ALL                 0, NEVER
#define FROM(version)       version, NEVER
#define SKIP(size, ...)     {FIELD_SKIP, size, __VA_ARGS__}
#define NUMBERS(size, ...)  {FIELD_NUMBERS, size, __VA_ARGS__}
#define STRING(...)         {FIELD_STRING, 0, __VA_ARGS__}
#define BYTES               {FIELD_BYTES, 0, ALL}
#define ARRAY(...)          {FIELD_ARRAY, 0, __VA_ARGS__}
#define END                 {FIELD_END, 0, ALL}
#define CODE(...)           {FIELD_ERROR, 2, __VA_ARGS__}
#define MESSAGE(...)        {FIELD_MESSAGE, 0, __VA_ARGS__}
#define PARTITION           {FIELD_PARTITION, 4, ALL}
#define ACKS                {FIELD_ACKS, 2, ALL}
#define WAIT(...)           {FIELD_WAIT_MS, 4, __VA_ARGS__}
#define TOPIC(...)          {FIELD_TOPIC, 0, __VA_ARGS__}
#define TOPIC_ID(...)       {FIELD_TOPIC_ID, 16, __VA_ARGS__}
#define THROTTLE(version)   SKIP(4, FROM(version))
#define LAYOUT(...)         (const struct field[]){__VA_ARGS__, {FIELD_STOP, 0, ALL}}

/* A request is read only up to its first topic. */
#define FIRST_TOPIC         ARRAY(ALL), TOPIC(ALL), END
#define PARTITION_CODES     ARRAY(ALL), TOPIC(ALL), ARRAY(ALL), PARTITION, CODE(ALL), END, END

static const struct api APIS[] = {
    [KEY_PRODUCE] = {"Produce", 9, 13,
        LAYOUT(STRING(FROM(3)), ACKS, SKIP(4, ALL), ARRAY(ALL), TOPIC(0, 12), TOPIC_ID(FROM(13)), END),
        LAYOUT(ARRAY(ALL), TOPIC(0, 12), TOPIC_ID(FROM(13)),
                   ARRAY(ALL), PARTITION, CODE(ALL), SKIP(8, ALL), SKIP(8, FROM(2)), SKIP(8, FROM(5)),
                       ARRAY(FROM(8)), SKIP(4, ALL), STRING(ALL), END, MESSAGE(FROM(8)), END, END)},
    [KEY_FETCH] = {"Fetch", 12, 18,
        LAYOUT(SKIP(4, 0, 14), WAIT(ALL), SKIP(4, ALL), SKIP(4, FROM(3)), SKIP(1, FROM(4)), SKIP(8, FROM(7)),
               ARRAY(ALL), TOPIC(0, 12), TOPIC_ID(FROM(13)), END),
        LAYOUT(THROTTLE(1), CODE(FROM(7)), SKIP(4, FROM(7)), ARRAY(ALL), TOPIC(0, 12), TOPIC_ID(FROM(13)),
                   ARRAY(ALL), PARTITION, CODE(ALL), SKIP(8, ALL), SKIP(8, FROM(4)), SKIP(8, FROM(5)),
                       ARRAY(FROM(4)), SKIP(16, ALL), END, SKIP(4, FROM(11)), BYTES, END, END)},
    [2] = {"ListOffsets", 6, 10,
        LAYOUT(SKIP(4, ALL), SKIP(1, FROM(2)), FIRST_TOPIC),
        LAYOUT(THROTTLE(2), ARRAY(ALL), TOPIC(ALL),
                   ARRAY(ALL), PARTITION, CODE(ALL), NUMBERS(8, 0, 0), SKIP(16, FROM(1)), SKIP(4, FROM(4)), END, END)},
    [KEY_METADATA] = {"Metadata", 9, 13,
        LAYOUT(ARRAY(ALL), SKIP(16, FROM(10)), TOPIC(ALL), END),
        LAYOUT(THROTTLE(3), ARRAY(ALL), SKIP(4, ALL), STRING(ALL), SKIP(4, ALL), STRING(FROM(1)), END,
               STRING(FROM(2)), SKIP(4, FROM(1)),
               ARRAY(ALL), CODE(ALL), TOPIC(ALL), TOPIC_ID(FROM(10)), SKIP(1, FROM(1)),
                   ARRAY(ALL), CODE(ALL), PARTITION, SKIP(4, ALL), SKIP(4, FROM(7)),
                       NUMBERS(4, ALL), NUMBERS(4, ALL), NUMBERS(4, FROM(5)), END, SKIP(4, FROM(8)), END,
               CODE(FROM(13)))},
    [8] = {"OffsetCommit", 8, 9,
        LAYOUT(STRING(ALL), SKIP(4, FROM(1)), STRING(FROM(1)), STRING(FROM(7)), SKIP(8, 2, 4), FIRST_TOPIC),
        LAYOUT(THROTTLE(3), PARTITION_CODES)},
    [9] = {"OffsetFetch", 6, 9, NULL,
        LAYOUT(THROTTLE(3),
               ARRAY(0, 7), TOPIC(ALL),
                   ARRAY(ALL), PARTITION, SKIP(8, ALL), SKIP(4, FROM(5)), STRING(ALL), CODE(ALL), END, END, CODE(2, 7),
               ARRAY(FROM(8)), STRING(ALL), ARRAY(ALL), TOPIC(ALL),
                   ARRAY(ALL), PARTITION, SKIP(12, ALL), STRING(ALL), CODE(ALL), END, END, CODE(ALL), END)},
    [10] = {"FindCoordinator", 3, 6, NULL,
        LAYOUT(THROTTLE(1), CODE(0, 3), MESSAGE(1, 3),
               ARRAY(FROM(4)), STRING(ALL), SKIP(4, ALL), STRING(ALL), SKIP(4, ALL), CODE(ALL), MESSAGE(ALL), END)},
    [11] = {"JoinGroup", 6, NEVER,
        LAYOUT(STRING(ALL), WAIT(ALL), WAIT(FROM(1))),
        LAYOUT(THROTTLE(2), CODE(ALL))},
    [12] = {"Heartbeat", 4, NEVER, NULL, LAYOUT(THROTTLE(1), CODE(ALL))},
    [13] = {"LeaveGroup", 4, NEVER, NULL, LAYOUT(THROTTLE(1), CODE(ALL))},
    [14] = {"SyncGroup", 4, NEVER, NULL, LAYOUT(THROTTLE(1), CODE(ALL))},
    [15] = {.name = "DescribeGroups"},
    [16] = {"ListGroups", 3, NEVER, NULL, LAYOUT(THROTTLE(1), CODE(ALL))},
    [KEY_SASL_HANDSHAKE] = {"SaslHandshake", NEVER, NEVER, NULL, LAYOUT(CODE(ALL))},
    /* Its response's header never has tagged fields, and nothing else that is read differs. */
    [KEY_API_VERSIONS] = {"ApiVersions", NEVER, NEVER, NULL, LAYOUT(CODE(ALL))},
    [19] = {"CreateTopics", 5, 7,
        LAYOUT(FIRST_TOPIC),
        LAYOUT(THROTTLE(2), ARRAY(ALL), TOPIC(ALL), SKIP(16, FROM(7)), CODE(ALL), MESSAGE(FROM(1)), SKIP(6, FROM(5)),
                   ARRAY(FROM(5)), STRING(ALL), STRING(ALL), SKIP(3, ALL), END, END)},
    [20] = {"DeleteTopics", 4, 6,
        LAYOUT(FIRST_TOPIC),
        LAYOUT(THROTTLE(1), ARRAY(ALL), TOPIC(ALL), SKIP(16, FROM(6)), CODE(ALL), MESSAGE(FROM(5)), END)},
    [21] = {.name = "DeleteRecords"},
    [22] = {"InitProducerId", 2, NEVER, NULL, LAYOUT(THROTTLE(0), CODE(ALL))},
    [23] = {"OffsetForLeaderEpoch", 4, 4,
        LAYOUT(SKIP(4, FROM(3)), FIRST_TOPIC),
        LAYOUT(THROTTLE(2), ARRAY(ALL), TOPIC(ALL),
                   ARRAY(ALL), CODE(ALL), PARTITION, SKIP(4, FROM(1)), SKIP(8, ALL), END, END)},
    [24] = {"AddPartitionsToTxn", 3, 3, NULL, LAYOUT(THROTTLE(0), PARTITION_CODES)},
    [25] = {"AddOffsetsToTxn", 3, NEVER, NULL, LAYOUT(THROTTLE(0), CODE(ALL))},
    [26] = {"EndTxn", 3, NEVER, NULL, LAYOUT(THROTTLE(0), CODE(ALL))},
    [28] = {"TxnOffsetCommit", 3, 5, NULL, LAYOUT(THROTTLE(0), PARTITION_CODES)},
    [29] = {.name = "DescribeAcls"},
    [30] = {.name = "CreateAcls"},
    [31] = {.name = "DeleteAcls"},
    [32] = {.name = "DescribeConfigs"},
    [33] = {.name = "AlterConfigs"},
    [35] = {.name = "DescribeLogDirs"},
    [KEY_SASL_AUTHENTICATE] = {"SaslAuthenticate", 2, NEVER, NULL, LAYOUT(CODE(ALL), MESSAGE(ALL))},
    [37] = {.name = "CreatePartitions"},
    [42] = {.name = "DeleteGroups"},
    [44] = {.name = "IncrementalAlterConfigs"},
    [47] = {.name = "OffsetDelete"},
    [60] = {.name = "DescribeCluster"},
    [63] = {.name = "BrokerHeartbeat"},
    [68] = {"ConsumerGroupHeartbeat", 0, NEVER, NULL, LAYOUT(THROTTLE(0), CODE(ALL), MESSAGE(ALL))},
    [71] = {.name = "GetTelemetrySubscriptions"},
    [72] = {.name = "PushTelemetry"},
    [75] = {.name = "DescribeTopicPartitions"},
};

static const char *const ERROR_NAMES[] = {
    [0] = "OK",                          [1] = "OFFSET_OUT_OF_RANGE",           [2] = "CORRUPT_MESSAGE",
    [3] = "UNKNOWN_TOPIC_OR_PARTITION",  [5] = "LEADER_NOT_AVAILABLE",          [6] = "NOT_LEADER_OR_FOLLOWER",
    [7] = "REQUEST_TIMED_OUT",           [8] = "BROKER_NOT_AVAILABLE",          [9] = "REPLICA_NOT_AVAILABLE",
    [10] = "MESSAGE_TOO_LARGE",          [13] = "NETWORK_EXCEPTION",            [14] = "COORDINATOR_LOAD_IN_PROGRESS",
    [15] = "COORDINATOR_NOT_AVAILABLE",  [16] = "NOT_COORDINATOR",              [17] = "INVALID_TOPIC_EXCEPTION",
    [18] = "RECORD_LIST_TOO_LARGE",      [19] = "NOT_ENOUGH_REPLICAS",          [22] = "ILLEGAL_GENERATION",
    [25] = "UNKNOWN_MEMBER_ID",          [27] = "REBALANCE_IN_PROGRESS",        [29] = "TOPIC_AUTHORIZATION_FAILED",
    [30] = "GROUP_AUTHORIZATION_FAILED", [31] = "CLUSTER_AUTHORIZATION_FAILED", [33] = "UNSUPPORTED_SASL_MECHANISM",
    [34] = "ILLEGAL_SASL_STATE",         [35] = "UNSUPPORTED_VERSION",          [36] = "TOPIC_ALREADY_EXISTS",
    [41] = "NOT_CONTROLLER",             [42] = "INVALID_REQUEST",              [44] = "POLICY_VIOLATION",
    [45] = "OUT_OF_ORDER_SEQUENCE_NUMBER", [47] = "INVALID_PRODUCER_EPOCH",     [51] = "CONCURRENT_TRANSACTIONS",
    [56] = "KAFKA_STORAGE_ERROR",        [58] = "SASL_AUTHENTICATION_FAILED",   [70] = "FETCH_SESSION_ID_NOT_FOUND",
    [74] = "FENCED_LEADER_EPOCH",        [79] = "MEMBER_ID_REQUIRED",           [87] = "INVALID_RECORD",
    [89] = "THROTTLING_QUOTA_EXCEEDED",  [90] = "PRODUCER_FENCED",              [100] = "UNKNOWN_TOPIC_ID",
};
/* clang-format on */

enum {
    REPLICA_NOT_AVAILABLE = 9,
    REBALANCE_IN_PROGRESS = 27,
    UNSUPPORTED_VERSION = 35,
    MEMBER_ID_REQUIRED = 79,
};

const struct api *kafka_api(uint16_t key)
{
    return key < ARRAY_LENGTH(APIS) && APIS[key].name ? &APIS[key] : NULL;
}

const char *kafka_error_name(int16_t code)
{
    if (code < 0)
        return code == -1 ? "UNKNOWN_SERVER_ERROR" : NULL;
    return (size_t)code < ARRAY_LENGTH(ERROR_NAMES) ? ERROR_NAMES[code] : NULL;
}

bool kafka_is_failure(uint16_t key, int16_t code)
{
    return code && code != REBALANCE_IN_PROGRESS && code != MEMBER_ID_REQUIRED &&
           !(key == KEY_API_VERSIONS && code == UNSUPPORTED_VERSION) &&
           !(key == KEY_METADATA && code == REPLICA_NOT_AVAILABLE);
}
