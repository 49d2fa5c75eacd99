"""Debian's PostgreSQL with psql and pgbench. One server serves every test."""
import contextlib
import json
import shutil
import sys
from pathlib import Path

import pytest

from sandbox import Sandbox, obstacle, wait_until

from .harness import Bench, only

PORT = 7432
PASSWORD = "open-sesame"
TOOLS = max(Path("/usr/lib/postgresql").glob("*/bin"), default=None)
AS_OWNER = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]


class Database:
    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.home = sandbox.folder / "postgres"

    def command(self, tool, *arguments, tls="disable", host="127.0.0.1"):
        return ["env", f"PGPASSWORD={PASSWORD}", f"PGSSLMODE={tls}", "PGGSSENCMODE=disable", TOOLS / tool,
                "-h", host, "-p", PORT, "-U", "postgres", *arguments]

    def psql(self, *statements, **options):
        """Runs each statement, whether or not the one before failed."""
        arguments = [word for statement in statements for word in ("-c", statement)]
        return self.sandbox.start(*self.command("psql", "-XqAt", *arguments, **options)).communicate(timeout=120)[0]

    def pgbench(self, mode, script, times):
        (self.sandbox.folder / "script.sql").write_text(script)
        command = self.command("pgbench", "-n", "-M", mode, "-t", times, "-f", "script.sql", "postgres")
        return self.sandbox.start(*command).wait(timeout=120)

    @contextlib.contextmanager
    def session(self):
        """Yields a function that runs a query with one row on a connection that stays open."""
        process = self.sandbox.start(*self.command("psql", "-XqAt"))

        def ask(query):
            print(query, file=process.stdin, flush=True)
            return process.stdout.readline().strip()

        yield ask
        process.communicate(timeout=120)


@pytest.fixture(scope="module")
def database():
    if obstacle() or not TOOLS:
        pytest.skip(obstacle() or "the Debian package postgresql is not installed")
    with Sandbox() as sandbox:
        made = Database(sandbox)
        data = made.home / "data"
        made.home.mkdir()
        shutil.chown(made.home, "postgres")
        (made.home / "password").write_text(PASSWORD)
        sandbox.run(*AS_OWNER, TOOLS / "initdb", "--no-sync", "--locale=C", "--auth-host=scram-sha-256",
                    "--auth-local=trust", "--pwfile", made.home / "password", "-D", data)
        sandbox.run(*AS_OWNER, "openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=db.test",
                    "-keyout", data / "server.key", "-out", data / "server.crt")
        server = sandbox.start(*AS_OWNER, TOOLS / "postgres", "-D", data, "-p", PORT, "-k", made.home, "-F", "-l",
                               "-h", "127.0.0.1", "--log_min_messages=panic")
        wait_until("PostgreSQL", lambda: sandbox.start(*made.command("pg_isready")).wait() == 0)
        made.psql("create table t (n int)", "create table people (email text primary key)",
                  "insert into people values ('kim@example.test')", "create table kids (email text references people "
                  "deferrable initially deferred)")
        yield made
        server.terminate()  # so that it removes its shared memory
        server.wait(timeout=60)


@pytest.fixture
def bench(database, binary, capture):
    return Bench(database.sandbox, binary, capture)


def endpoints(edge):
    return {endpoint["name"]: endpoint["calls"] for endpoint in edge["endpoints"]}


def test_simple_queries_and_copy(bench, database):
    (bench.sandbox.folder / "rows").write_text("7\n" * 50_000)
    (bench.sandbox.folder / "bad").write_text("1\nx\n")
    with bench.map() as topology:
        database.psql("select * from absent", r"\copy t from rows", r"\copy t from bad", "copy t to stdout",
                      "select repeat('x', 1000000) from people", "begin; delete from t; commit", "listen jobs",
                      "notify jobs", "do $$ begin raise notice 'hello'; end $$",
                      "select pg_terminate_backend(pg_backend_pid())")
    edge = topology.edge(PORT, caller="psql", callee="postgres", protocol="postgresql", calls=10, errors=3,
                         unanswered=0, status={"OK": 7, "42P01": 1, "22P02": 1, "57P01": 1})
    assert endpoints(edge) == {"SELECT absent": 1, "COPY t": 3, "SELECT people": 1, "DELETE t": 1, "LISTEN": 1,
                               "NOTIFY": 1, "DO": 1, "SELECT": 1}
    topology.assert_exact()


def test_pgbench_in_every_mode(bench, database):
    script = "\\set n random(1, 9)\nselect * from people where :n > 0;\nupdate t set n = :n where false;\n"
    with bench.map() as topology:
        for mode in ("simple", "extended", "prepared"):
            assert database.pgbench(mode, script, 100) == 0
        assert database.pgbench("prepared", f"\\startpipeline\n{script * 50}\\endpipeline\n", 2) == 0
    edge = topology.edge(PORT, caller="pgbench", protocol="postgresql", status={"OK": 800}, unanswered=0)
    assert endpoints(edge) == {"SELECT people": 400, "UPDATE t": 400}
    topology.assert_exact()


def test_errors_in_extended_queries(bench, database):
    with bench.map() as topology:
        database.pgbench("extended", "\\startpipeline\nselect 1;\nselect * from absent;\ndelete from t;\n"
                         "\\endpipeline\n", 1)
        database.pgbench("extended", "insert into kids values ('fails at the commit');\n", 1)
    edge = topology.edge(PORT, status={"OK": 1, "42P01": 1, "23503": 1}, unanswered=0)
    assert endpoints(edge) == {"SELECT": 1, "SELECT absent": 1, "INSERT kids": 1}
    topology.assert_exact()


def test_samples_hold_no_login_value_or_row(bench, database):
    with bench.tail() as samples:
        database.psql("insert into people values ('kim@example.test')", "select * from people")
        database.pgbench("prepared", "\\set n 47114711471147\nselect :n::int;\n", 1)
    assert [(sample["status"], sample["request"]["body"], sample["response"]["body"]) for sample in samples] == [
        ("23505", "insert into people values ('REDACTED')",
         'ERROR: duplicate key value violates unique constraint "people_pkey"\n'
         "DETAIL: Key (email)=(REDACTED) already exists."),
        ("OK", "select * from people", "SELECT 1"),
        ("22003", "select $1::int;", 'ERROR: value "REDACTED" is out of range for type integer')]
    assert not any(secret in json.dumps(samples) for secret in (PASSWORD, "SCRAM", "kim@", "47114711471147"))


def test_a_refused_login_is_sampled_and_is_no_call(bench, database):
    with bench.tail("--5xx", "--no-redact") as samples, bench.map() as topology:
        database.psql(r"\connect absent")
    edges = [edge for edge in topology.edges if edge["trouble"]]
    assert [(edge["calls"], edge["refused_logins"], edge["login_error"]) for edge in edges] == [
        (0, 1, 'database "absent" does not exist')]
    assert [(sample["reason"], sample["status"]) for sample in samples] == [("login", "3D000")]
    assert PASSWORD not in json.dumps(samples) and "SCRAM" not in json.dumps(samples)


@only("pcap")
@pytest.mark.parametrize("leaving, abandoned", [("peer.close()", 1), ("peer.shutdown(socket.SHUT_WR)", 0)])
def test_a_login_counts_only_if_its_caller_gave_up(bench, leaving, abandoned):
    client = f"""if True:
        import socket
        listener = socket.create_server(("127.0.0.1", {PORT + 1}))
        peer = socket.create_connection(listener.getsockname())
        server = listener.accept()[0]
        peer.sendall(b"\\0\\0\\0\\x10\\0\\3\\0\\0user\\0a\\0\\0")
        {leaving}
        while server.recv(99):
            pass
        server.sendall(b"R\\0\\0\\0\\x08\\0\\0\\0\\0Z\\0\\0\\0\\5I")
        if peer.fileno() >= 0:
            peer.recv(99)
    """
    with bench.map() as topology:
        bench.sandbox.run(sys.executable, "-c", client)
    topology.edge(PORT + 1, protocol="postgresql", calls=abandoned, abandoned=abandoned, unanswered=0)


def test_tls_is_an_edge_with_no_calls(bench, database):
    with bench.map() as topology:
        assert database.psql("select ssl from pg_stat_ssl where pid = pg_backend_pid()", tls="require") == "t\n"
    topology.edge(PORT, protocol="tls", tls=True, calls=0)
    topology.assert_exact()


def test_connection_older_than_the_run(bench, database):
    with database.session() as ask:
        assert ask("select 1;") == "1"
        with bench.map() as topology:
            for _ in range(5):
                assert ask("select count(*) from people;") == "1"
    edge = topology.edge(PORT, protocol="postgresql", calls=5, connections=0)
    assert endpoints(edge) == {"SELECT people": 5}


@only("ebpf")
def test_unix_socket(bench, database):
    with bench.map("--unix-payload") as topology:
        database.psql("select * from people", "select * from absent", host=database.home)
    [edge] = [edge for edge in topology.edges if edge.get("path", "").endswith(f".s.PGSQL.{PORT}")]
    assert (edge["protocol"], edge["status"]) == ("postgresql", {"OK": 1, "42P01": 1})
