/* Uses prepared statements through MariaDB's own library: mysql_client PORT. Each line of input runs one round. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <mariadb/mysql.h>

#define SECRET "sesame"
#define DUPLICATE_ENTRY 1062

static void require(MYSQL *connection, int holds)
{
    if (holds)
        return;
    fprintf(stderr, "mysql_client: %s\n", mysql_error(connection));
    exit(1);
}

static MYSQL_STMT *prepare(MYSQL *connection, const char *text)
{
    MYSQL_STMT *statement = mysql_stmt_init(connection);

    require(connection, statement && !mysql_stmt_prepare(statement, text, strlen(text)));
    return statement;
}

static void bind_secret(MYSQL_STMT *statement)
{
    static char secret[] = SECRET;
    MYSQL_BIND parameter = {.buffer_type = MYSQL_TYPE_STRING, .buffer = secret, .buffer_length = strlen(secret)};

    mysql_stmt_bind_param(statement, &parameter);
}

static void run(MYSQL *connection, MYSQL_STMT *statement)
{
    require(connection, !mysql_stmt_execute(statement));
    do {
        while (mysql_stmt_field_count(statement) && !mysql_stmt_fetch(statement))
            continue;
    } while (!mysql_stmt_next_result(statement));
}

static void select_thrice_and_by_cursor(MYSQL *connection)
{
    MYSQL_STMT *statement = prepare(connection, "select seq from seq_1_to_5 where concat(seq) <> ?");
    unsigned long cursor = CURSOR_TYPE_READ_ONLY;
    unsigned long rows = 3;

    bind_secret(statement);
    for (int count = 0; count < 3; count++)
        run(connection, statement);
    mysql_stmt_attr_set(statement, STMT_ATTR_CURSOR_TYPE, &cursor);
    mysql_stmt_attr_set(statement, STMT_ATTR_PREFETCH_ROWS, &rows);
    run(connection, statement);
    mysql_stmt_close(statement);
}

static void insert_twice(MYSQL *connection)
{
    MYSQL_STMT *statement = prepare(connection, "insert into names values (?)");

    bind_secret(statement);
    require(connection, !mysql_stmt_send_long_data(statement, 0, SECRET, strlen(SECRET)));
    run(connection, statement);
    require(connection, mysql_stmt_execute(statement) && mysql_stmt_errno(statement) == DUPLICATE_ENTRY);
    mysql_stmt_close(statement);
}

static void insert_in_bulk(MYSQL *connection)
{
    int numbers[] = {1, 2, 3};
    unsigned count = 3;
    MYSQL_STMT *statement = prepare(connection, "insert into numbers values (?)");

    mysql_stmt_attr_set(statement, STMT_ATTR_ARRAY_SIZE, &count);
    mysql_stmt_bind_param(statement, &(MYSQL_BIND){.buffer_type = MYSQL_TYPE_LONG, .buffer = numbers});
    run(connection, statement);
    mysql_stmt_close(statement);
}

/* The prepare and the execute go out together. */
static void delete_directly(MYSQL *connection)
{
    const char *text = "delete from names where name = ?";
    MYSQL_STMT *statement = mysql_stmt_init(connection);
    unsigned count = 1;

    mysql_stmt_attr_set(statement, STMT_ATTR_PREBIND_PARAMS, &count);
    bind_secret(statement);
    require(connection, !mariadb_stmt_execute_direct(statement, text, strlen(text)));
    mysql_stmt_close(statement);
}

static void call_procedure(MYSQL *connection)
{
    MYSQL_STMT *statement = prepare(connection, "call report()");

    run(connection, statement);
    mysql_stmt_close(statement);
}

int main(int count, char **arguments)
{
    MYSQL *connection = mysql_init(NULL);
    unsigned port = count > 1 ? (unsigned)strtoul(arguments[1], NULL, 10) : 0;
    char line[16];

    require(connection, !!mysql_real_connect(connection, "127.0.0.1", "shop", SECRET, "shop", port, NULL, 0));
    MYSQL_STMT *lasting = prepare(connection, "select count(*) from numbers");

    while (puts("ready"), fflush(stdout), fgets(line, sizeof line, stdin)) {
        run(connection, lasting);
        select_thrice_and_by_cursor(connection);
        insert_twice(connection);
        insert_in_bulk(connection);
        delete_directly(connection);
        call_procedure(connection);
    }
    mysql_stmt_close(lasting);
    require(connection, !mysql_change_user(connection, "shop", SECRET, "shop") && !mysql_ping(connection));
    mysql_close(connection);
    return 0;
}
