"""Redis calls, with the real server and its clients."""
from collections import Counter

import pytest

from sandbox import wait_until

from .harness import only

PORT = 7379


def server(sandbox, port=PORT, *options):
    sandbox.start("redis-server", "--port", port, "--save", "", "--logfile", f"{port}.log",
                  "--repl-diskless-sync-delay", 0, *options)
    sandbox.wait_for_listener(port)


def cli(sandbox, *words, port=PORT):
    return sandbox.run("redis-cli", "-p", port, *words)


def endpoints(edge):
    return {endpoint["name"]: endpoint["calls"] for endpoint in edge["endpoints"]}


def edges_from(topology, caller):
    return [edge for edge in topology.edges if edge["port"] == PORT and edge["caller"] == caller]


def totals(topology):
    """Calls by endpoint and by status. With pcap, a client that was gone too soon has an edge from its address."""
    assert {(edge["port"], edge["protocol"], edge["unanswered"]) for edge in topology.edges} == {(PORT, "redis", 0)}
    return (sum((Counter(endpoints(edge)) for edge in topology.edges), Counter()),
            sum((Counter(edge["status"]) for edge in topology.edges), Counter()))


def test_benchmark_counts_every_call(bench):
    server(bench.sandbox)
    with bench.map() as topology:
        bench.sandbox.run("redis-benchmark", "-p", PORT, "-q", "-n", 800, "-c", 4, "-P", 8, "-t", "ping,set,lpush")
    assert totals(topology) == ({"CONFIG GET": 2, "PING": 1600, "SET": 800, "LPUSH": 800}, {"OK": 3202})
    topology.assert_exact()


def test_mass_insertion_and_resp3(bench):
    sandbox = bench.sandbox
    server(sandbox)
    (sandbox.folder / "load").write_text("SET a x\r\nINCR a\r\nRPUSH b 1\r\n" * 10000)
    with bench.map() as topology:
        assert "replies: 30000" in sandbox.run("sh", "-c", f"redis-cli -p {PORT} --pipe <load 2>/dev/null; true")
        cli(sandbox, "-3", "COMMAND", "DOCS")
        cli(sandbox, "-3", "HGETALL", "b")
        cli(sandbox, "BLPOP", "absent", "0.01")
    assert totals(topology) == (
        {"SET": 10000, "INCR": 10000, "RPUSH": 10000, "ECHO": 1, "HELLO": 2, "COMMAND DOCS": 1, "HGETALL": 1,
         "BLPOP": 1},
        {"OK": 20005, "ERR": 10000, "WRONGTYPE": 1})
    topology.assert_exact()


@pytest.mark.parametrize("version", ["-2", "-3"])
@only("ebpf")
def test_pushed_messages_are_no_calls(bench, version):
    sandbox = bench.sandbox
    server(sandbox)
    with bench.map() as topology:
        subscriber = sandbox.start("redis-cli", "-p", PORT, version, "SUBSCRIBE", "a", "b", "last")
        assert "last\n" in iter(subscriber.stdout.readline, "")
        monitor = sandbox.start("redis-cli", "-p", PORT, "MONITOR")
        assert monitor.stdout.readline() == "OK\n"
        cli(sandbox, "PUBLISH", "a", "news")
        assert "news\n" in iter(subscriber.stdout.readline, "")
        assert "news" in monitor.stdout.readline()
    counts = endpoints(topology.edge(PORT, errors=0, unanswered=0))
    assert counts == {"SUBSCRIBE": 1, "MONITOR": 1, "PUBLISH": 1} | ({"HELLO": 1} if version == "-3" else {})
    topology.assert_exact()


@only("ebpf")
def test_replication_is_no_calls(bench):
    sandbox = bench.sandbox

    def replicate(value):
        cli(sandbox, "SET", "a", value)
        wait_until("the replica", lambda: cli(sandbox, "GET", "a", port=PORT + 1) == f"{value}\n")

    server(sandbox)
    with bench.map() as whole:
        server(sandbox, PORT + 1, "--replicaof", "127.0.0.1", PORT)
        replicate("one")
        replicate("two")
    with bench.map() as joined:
        replicate("three")
        session = sandbox.start("redis-cli", "-p", PORT)
        assert session.communicate("SET a four\nWAIT 1 0\n")[0].split() == ["OK", "1"]
    [link] = edges_from(whole, "redis-server")
    assert (link["protocol"], link["unanswered"], endpoints(link)) == ("redis", 0, {"PING": 1, "REPLCONF": 2})
    [link] = [edge for edge in joined.edges if edge["caller"] == "redis-server"]
    assert (link["port"], link["protocol"], link["calls"], link["unanswered"]) == (PORT, "redis", 0, 0)


@only("pcap")
def test_samples_read_well_and_hold_no_password(bench):
    sandbox = bench.sandbox
    server(sandbox)
    with bench.tail("--no-redact") as samples:
        cli(sandbox, "RPUSH", "list", "a", "b")
        cli(sandbox, "LRANGE", "list", 0, -1)
        cli(sandbox, "ACL", "SETUSER", "kim", "<hush")
        cli(sandbox, "CONFIG", "SET", "requirepass", "hush")
        cli(sandbox, "HELLO", 3, "AUTH", "default", "hush")
        cli(sandbox, "--no-auth-warning", "-a", "hush", "CONFIG", "GET", "requirepass")
    assert len(samples) == 7 and "hush" not in str(samples)
    assert (samples[1]["request"]["body"], samples[1]["response"]["body"]) == ("LRANGE list 0 -1", "[a, b]")
