"""Debian's MariaDB server, with its command-line clients and its C library."""
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from sandbox import Sandbox, obstacle

from .harness import PROGRAMS, Bench, only

PORT = 7306
SCHEMA = """create database shop; use shop;
create user shop@'%' identified by 'sesame'; grant all on *.* to shop@'%';
create table names (name varchar(20) primary key); create table numbers (number int);
delimiter //
create procedure report() begin select 1; select seq from seq_1_to_3; end//
"""
QUERIES = """select * from seq_1_to_5000;
select 1 from dual where 0;
select * from absent where name = 'sesame';
call report();
load data local infile 'numbers.txt' into table numbers;
select seq, (select 1 from seq_1_to_2 s where s.seq < t.seq - 2000 and t.seq > 2000) from seq_1_to_3000 t;
delimiter //
delete from numbers; select 2//
"""
QUERY_CALLS = {"SELECT seq_1_to_5000": 1, "SELECT dual": 1, "SELECT absent": 1, "CALL report": 1, "LOAD": 1,
               "SELECT seq_1_to_3000": 1, "DELETE numbers": 1}
QUERY_STATUS = {"OK": 5, "1146": 1, "1242": 1}
ROUND_CALLS = {"PREPARE SELECT seq_1_to_5": 1, "SELECT seq_1_to_5": 4, "STMT_FETCH": 2, "PREPARE INSERT names": 1,
               "INSERT names": 2, "PREPARE INSERT numbers": 1, "INSERT numbers": 1, "PREPARE DELETE names": 1,
               "DELETE names": 1, "PREPARE CALL report": 1, "CALL report": 1}


@pytest.fixture(scope="module")
def sandbox():
    """One server for all tests."""
    if obstacle():
        pytest.skip(obstacle())
    if not shutil.which("mariadb-install-db"):
        pytest.skip("mariadb-server is not installed")
    with Sandbox() as made:
        folder = made.folder
        options = ["--no-defaults", f"--datadir={folder}/data", "--user=root", "--innodb-log-file-size=4M"]
        made.run("mariadb-install-db", *options, "--skip-test-db", "--auth-root-authentication-method=normal")
        made.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                 "-subj", "/CN=db", "-keyout", "key.pem", "-out", "certificate.pem")
        made.start("mariadbd", *options, f"--port={PORT}", "--bind-address=127.0.0.1", "--skip-name-resolve",
                   f"--socket={folder}/mysql.sock", "--max-allowed-packet=64M", "--log-bin=log", "--server-id=1",
                   f"--ssl-key={folder}/key.pem", f"--ssl-cert={folder}/certificate.pem", "--log-error=errors")
        made.wait_for_listener(PORT)
        (folder / "numbers.txt").write_text("7\n" * 5000)
        run_client(made, SCHEMA, f"--socket={folder}/mysql.sock", "--user=root")
        yield made


@pytest.fixture(scope="module")
def program(sandbox):
    if not Path("/usr/include/mariadb/mysql.h").exists():
        pytest.skip("libmariadb-dev is not installed")
    subprocess.run(["cc", "-o", sandbox.folder / "mysql_client", PROGRAMS / "mysql_client.c", "-lmariadb"], check=True)
    return sandbox.folder / "mysql_client"


def run_client(sandbox, text, *flags):
    client = sandbox.start("mariadb", "--no-defaults", "--batch", "--force", "--quick", "--local-infile", *flags)
    return client.communicate(text, timeout=120)[0]


def login(*flags):
    return ["--host=127.0.0.1", f"--port={PORT}", "--user=shop", "--password=sesame", "--skip-ssl", *flags]


def ask(bench: Bench, text, *flags):
    return run_client(bench.sandbox, text, *login(*flags), "shop")


def endpoints(edge):
    return {endpoint["name"]: endpoint["calls"] for endpoint in edge["endpoints"]}


@pytest.mark.parametrize("flags", [[], ["--compress"], ["--default-auth=client_ed25519"]],
                         ids=["plain", "compressed", "auth-switch"])
def test_text_queries(bench, flags):
    with bench.map() as topology:
        ask(bench, QUERIES, *flags)
    edge = topology.edge(PORT, callee="mariadbd", protocol="mysql", status=QUERY_STATUS, errors=2, unanswered=0)
    assert endpoints(edge) == QUERY_CALLS
    topology.assert_exact()


@only("ebpf")
def test_unix_socket(bench):
    with bench.map("--unix-payload") as topology:
        run_client(bench.sandbox, QUERIES, f"--socket={bench.sandbox.folder}/mysql.sock", "--user=root", "--skip-ssl",
                   "shop")
    assert [(edge["protocol"], edge["status"]) for edge in topology.edges if edge["callee"] == "mariadbd"] == [
        ("mysql", QUERY_STATUS)]


def test_prepared_statements(bench, program):
    with bench.map() as topology, bench.tail("--no-redact") as samples:
        assert bench.sandbox.start(program, PORT).communicate("\n")[0] == "ready\nready\n"
    edge = topology.edge(PORT, protocol="mysql", errors=1, unanswered=0)
    assert endpoints(edge) == ROUND_CALLS | {"PREPARE SELECT numbers": 1, "SELECT numbers": 1, "PING": 1}
    topology.assert_exact()
    assert len(samples) == edge["calls"] and "sesame" not in json.dumps(samples)
    bodies = [(sample["request"]["body"], sample["response"]["body"]) for sample in samples]
    assert bodies.count(("select seq from seq_1_to_5 where concat(seq) <> ?", "5 rows")) == 3
    assert ("insert into numbers values (?)", "3 rows affected") in bodies
    assert ("call report()", "1 row\n3 rows\n0 rows affected") in bodies


def test_pooled_connection(bench, program):
    client = bench.sandbox.start(program, PORT)
    assert client.stdout.readline() == "ready\n"
    with bench.map() as topology:
        print(file=client.stdin, flush=True)
        assert client.stdout.readline() == "ready\n"
    client.communicate()
    assert endpoints(topology.edge(PORT, protocol="mysql", errors=1, connections=0)) == ROUND_CALLS | {"unknown": 1}
    assert not topology.capture["limits_hit"]


def test_samples_hold_no_literal_and_no_row(bench):
    with bench.tail() as samples:
        assert ask(bench, "select 'sesame' as word; select 1 from 'sesame';") == "word\nsesame\n"
    assert [(sample["protocol"], sample["endpoint"]) for sample in samples] == [("mysql", "SELECT")] * 2
    assert "sesame" not in json.dumps(samples)


@only("ebpf")
def test_packets_of_16_mib(bench):
    text = f"select repeat('a', 17000000); select length('{'a' * 17000000}'); commit;"
    with bench.map("--buffer-size", "128M") as topology:
        ask(bench, text, "--max-allowed-packet=64M")
    topology.edge(PORT, protocol="mysql", status={"OK": 3}, unanswered=0)


def test_tls_is_marked(bench):
    with bench.map() as topology:
        assert ask(bench, "select 1 as one;", "--ssl") == "one\n1\n"
    topology.edge(PORT, protocol="tls", tls=True, calls=0, unanswered=0)
    topology.assert_exact()


def test_refused_login_and_binary_log_are_no_calls(bench):
    with bench.map() as topology:
        assert ask(bench, "select 1;", "--password=wrong") == ""
        bench.sandbox.run("mariadb-binlog", "--no-defaults", *login(), "--read-from-remote-server", "log.000001")
    edges = [edge for edge in topology.edges if edge.get("port") == PORT]
    assert {(edge["protocol"], edge["errors"], edge["unanswered"]) for edge in edges} == {("mysql", 0, 0)}
    [refused] = [edge for edge in edges if edge["refused_logins"]]
    assert refused["refused_logins"] == 1 and refused["login_error"].startswith("Access denied for user")
    assert {name for edge in edges for name in endpoints(edge)} == {"SELECT", "SET"}
    topology.assert_exact()
