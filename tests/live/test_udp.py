"""UDP conversations are edges whose bytes count once."""
import json
import os
import signal

import pytest

from sandbox import ip

from .harness import Topology, only

PORT = 8125


def start(bench, name, role, greeting, place, options):
    process = bench.script("datagrams.py", name, role, json.dumps({"host": "127.0.0.1", "port": PORT} | options),
                           **(place or {}))
    assert process.stdout.readline() == greeting
    return process


def server(bench, name="server.py", place=None, **options):
    return start(bench, name, "serve", "listening\n", place, {"answer": 40} | options)


def client(bench, name="client.py", place=None, **options):
    return start(bench, name, "ask", "ready\n", place, options)


def talk(*clients):
    for process in clients:
        print(file=process.stdin, flush=True)
    for process in clients:
        assert process.stdout.readline() == "done\n"


def figures(topology):
    assert {edge["transport"] for edge in topology.edges} == {"udp"}
    return sorted((edge["caller"], edge["callee"], edge["port"], edge["request_bytes"], edge["response_bytes"])
                  for edge in topology.edges)


def one_edge(sent, received, port=PORT):
    return [("client.py", "server.py", port, sent, received)]


@pytest.mark.parametrize("connect", [False, True])
@pytest.mark.parametrize("bound, asked", [("0.0.0.0", "127.0.0.1"), ("::1", "::1"), ("::", "127.0.0.1"),
                                          ("127.0.0.1", "::ffff:127.0.0.1")])
def test_bytes_count_once(bench, bound, asked, connect):
    with bench.map() as topology:
        server(bench, host=bound)
        talk(client(bench, host=asked, connect=connect, times=7))
    assert figures(topology) == one_edge(700, 280)
    topology.edge(PORT, connections=1)
    topology.assert_exact()


def test_sockets_older_than_the_run(bench):
    server(bench)
    asker = client(bench, connect=True)
    talk(asker)
    with bench.map() as topology:
        talk(asker)
    assert figures(topology) == one_edge(100, 40)


def test_one_way_and_no_listener(bench):
    server(bench, answer=0)
    with bench.map() as topology:
        server(bench, "new.py", port=8126, answer=0)
        talk(*(client(bench, port=port, wait=False, times=5) for port in (PORT, 8126, 8127)))
    assert figures(topology) == [("client.py", "127.0.0.1:8127", 8127, 500, 0), ("client.py", "new.py", 8126, 500, 0),
                                 ("client.py", "server.py", PORT, 500, 0)]


def test_echo_server_on_a_high_port(bench):
    server(bench, port=61000, answer="echo")
    with bench.map() as topology:
        talk(client(bench, port=61000, times=3))
    assert figures(topology) == one_edge(300, 300, 61000)


@only("ebpf")
@pytest.mark.parametrize("source_port", [0, 40000])
def test_short_lived_clients(bench, source_port):
    server(bench)
    with bench.map() as topology:
        for name in ("a.py", "b.py"):
            assert client(bench, name, sockets=300, source_port=source_port).communicate("\n")[0] == "done\n"
    assert figures(topology) == [(name, "server.py", PORT, 30000, 12000) for name in ("a.py", "b.py")]
    assert [edge["connections"] for edge in topology.edges] == [300, 300]


@only("ebpf")
def test_restarted_server(bench):
    asker = client(bench)
    with bench.map() as topology:
        for _ in range(2):
            process = server(bench)
            talk(asker)
            process.kill()
            process.wait()
    assert figures(topology) == one_edge(200, 80)


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_equal_datagrams_from_several_cpus(bench, host):
    server(bench, host=host, answer="echo")
    cpus = sorted(os.sched_getaffinity(0))
    clients = [client(bench, f"client{number}.py", {"cpus": [cpus[number % len(cpus)]]}, host=host, times=500)
               for number in range(4)]
    with bench.map() as topology:
        talk(*clients)
    assert figures(topology) == [(f"client{number}.py", "server.py", PORT, 50000, 50000) for number in range(4)]


@pytest.mark.parametrize("near, far", [("192.0.2.1/24", "192.0.2.2/24"), ("2001:db8::1/64", "2001:db8::2/64")])
@pytest.mark.parametrize("segment, answered", [(0, 15000), (1000, 75000)], ids=["fragments", "gso"])
def test_large_datagrams_between_namespaces(bench, near, far, segment, answered):
    other, host = bench.sandbox.add_namespace(), far.partition("/")[0]
    bench.sandbox.link(bench.sandbox.namespace, near, other, far)
    server(bench, place={"namespace": other}, host=host, answer=5000)
    with bench.map() as topology:
        talk(client(bench, host=host, size=5000, segment=segment, times=3))
    assert figures(topology) == one_edge(15000, answered)


def test_multicast_is_an_edge_to_the_group(bench):
    other, group = bench.sandbox.add_namespace(), "239.1.2.3"
    device = bench.sandbox.link(bench.sandbox.namespace, "192.0.2.1/24", other, "192.0.2.2/24")
    for namespace in bench.sandbox.namespaces:
        ip("-n", namespace.name, "route", "add", "224.0.0.0/4", "dev", device)
        server(bench, place={"namespace": namespace}, host="0.0.0.0", group=group, answer=0)
    with bench.map() as topology:
        talk(client(bench, host=group, wait=False, times=4))
    assert figures(topology) == [("client.py", f"{group}:{PORT}", PORT, 400, 0)]


@pytest.mark.parametrize("connect", [False, True])
def test_dnat_on_loopback(bench, connect):
    bench.sandbox.translate(bench.sandbox.namespace, output=f"udp dport 53 dnat to 127.0.0.1:{PORT}")
    server(bench)
    with bench.map() as topology:
        talk(client(bench, host="127.0.0.11", port=53, connect=connect, times=3))
    assert figures(topology) == one_edge(300, 120)


@only("ebpf")
@pytest.mark.parametrize("port, connect", [(PORT, False), (53, True)], ids=["direct", "dnat"])
def test_peer_outside_the_cgroup(bench, port, connect):
    bench.sandbox.translate(bench.sandbox.namespace, output=f"udp dport 53 dnat to 127.0.0.1:{PORT}")
    front, back = bench.sandbox.add_cgroup("front"), bench.sandbox.add_cgroup("back")
    server(bench, place={"cgroup": back}, answer="echo")
    with bench.map(cgroups=[front]) as asking, bench.map(cgroups=[back]) as answering:
        talk(client(bench, place={"cgroup": front}, port=port, connect=connect, times=3))
    assert figures(asking) == [("client.py", f"127.0.0.1:{PORT}", PORT, 300, 300)]
    assert figures(answering) == [("127.0.0.1", "server.py", PORT, 300, 300)]


@pytest.mark.parametrize("answer", [0, 40])
def test_pid_and_port_match_either_end(bench, answer):
    listener = server(bench, answer=answer)
    server(bench, "other.py", port=8126)
    asker, stranger = client(bench, times=3, wait=bool(answer), source_port=40000), client(bench, port=8126)
    scopes = [("--pid", listener.pid), ("--pid", asker.pid), ("--port", PORT), ("--port", 40000)]
    watchers = [bench.watch("map", "--format", "json", *scope) for scope in scopes]
    talk(asker, stranger)
    assert [figures(Topology().load(watcher.stop())) for watcher in watchers] == [one_edge(300, 3 * answer)] * 4


@only("ebpf")
def test_totals_outlast_a_full_ring(bench):
    server(bench, port=61000)
    flood, late = client(bench, port=61000, size=1000, times=2000), client(bench, "late.py", port=61000, sockets=500)
    watcher = bench.watch("map", "--format", "json", "--buffer-size", "256K")
    watcher.process.send_signal(signal.SIGSTOP)
    talk(flood)
    talk(late)
    watcher.process.send_signal(signal.SIGCONT)
    topology = Topology().load(watcher.stop())
    assert topology.capture["lost_events"] > 0
    assert figures(topology) == one_edge(2000000, 80000, 61000) + [("late.py", "server.py", 61000, 50000, 20000)]


@only("ebpf")
def test_too_many_conversations_keep_their_bytes(bench):
    with bench.map() as topology:
        talk(client(bench, wait=False, sockets=16400))
    assert topology.capture["limits_hit"] == {"udp_conversations": 16}
    topology.edge(PORT, connections=16400, request_bytes=1640000)
