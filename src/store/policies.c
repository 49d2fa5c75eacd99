#include "store/policies.h"

#include "store/queue.h"

static bool has_room(struct store *store, const struct stored_policy *policy)
{
    static const char sql[] = "SELECT sum(length(CAST(service || text || state AS BLOB))) FROM policies"
                              " WHERE service != ?";
    int64_t others = database_number(&store->database, 0, sql, "t", policy->service);

    return others + (int64_t)strlen(policy->text) <= store->budget.data_bytes / UPKEEP_RECORDS_SHARE;
}

bool store_put_policy(struct store *store, const struct stored_policy *policy, struct error *error)
{
    static const char update[] =
        "UPDATE policies SET text = coalesce(?2, text), state = coalesce(?3, state) WHERE service = ?1";
    static const char insert[] = "INSERT INTO policies VALUES (?, coalesce(?, ''), coalesce(?, ''))";
    struct database *database = &store->database;

    store_begin(store);
    if (policy->text && *policy->text && !has_room(store, policy))
        database_fail(database, "the policies would take more than an eighth of --max-disk");
    if (!database_run(database, update, "ttt", policy->service, policy->text, policy->state))
        database_run(database, insert, "ttt", policy->service, policy->text, policy->state);
    return store_end_write(store, error);
}

bool store_delete_policy(struct store *store, const char *service, struct error *error)
{
    store_begin(store);
    database_run(&store->database, "DELETE FROM policies WHERE service = ?", "t", service);
    return store_end_write(store, error);
}

bool store_read_policies(struct store *store, void (*on_policy)(void *listener, const struct stored_policy *policy),
                         void *listener, struct error *error)
{
    struct database *database = &store->database;

    store_begin(store);
    sqlite3_stmt *rows = database_query(database, "SELECT service, text, state FROM policies ORDER BY rowid", "");
    while (database_next(database, rows)) {
        on_policy(listener,
                  &(struct stored_policy){database_text(rows, 0), database_text(rows, 1), database_text(rows, 2)});
    }
    return store_end_read(store, error);
}
