"""However a program sends and receives, its calls and bytes are exact."""
import json
import signal

import pytest

from .harness import only

WAYS = ["fast_open", "defer_accept", "no_backlog", "peek", "splice", "zero_copy", "large_bodies", "large_head_answer",
        "pipelined_bodies", "false_heads", "half_close", "reset", "odd_method", "tunnel", "upgrade"]
SERVER, CLIENT = "192.0.2.1", "192.0.2.2"


def lay_out(bench, watched):
    """Returns where the client runs and the scope. An end that is not watched is like another machine."""
    sandbox = bench.sandbox
    far = sandbox.add_namespace()
    sandbox.link(sandbox.namespace, f"{SERVER}/24", far, f"{CLIENT}/24")
    for namespace in sandbox.namespaces:
        sandbox.run("sh", "-c", "echo 3 >/proc/sys/net/ipv4/tcp_fastopen", namespace=namespace)
    return far, {"server": [sandbox.namespace], "client": [far], "both": sandbox.namespaces}[watched]


def talk(bench, way, far, namespaces):
    assert bench.script("ways.py", "server.py", "server", way, SERVER).stdout.readline() == "listening\n"
    with bench.map(namespaces=namespaces) as topology:
        totals = json.loads(bench.script("ways.py", "client.py", "client", way, SERVER, namespace=far).communicate()[0])
    assert len(topology.edges) == 1
    return topology, totals


@pytest.mark.parametrize("watched", ["both", "server", "client"])
@pytest.mark.parametrize("way", WAYS)
def test_ways_to_send(bench, way, watched):
    topology, totals = talk(bench, way, *lay_out(bench, watched))
    status = {"101" if way == "upgrade" else "200": 1, "404": 1}
    topology.edge(8000, status=status, connections=1, unanswered=0, **totals)
    topology.assert_exact()


@only("ebpf")
def test_large_bodies_on_a_new_connection_are_not_copied(bench):
    far, namespaces = lay_out(bench, "both")
    assert bench.script("ways.py", "server.py", "server", "large_bodies", SERVER).stdout.readline() == "listening\n"
    with bench.map("--buffer-size", "1M", namespaces=namespaces) as topology:
        topology.watcher.process.send_signal(signal.SIGSTOP)
        bench.script("ways.py", "client.py", "client", "large_bodies", SERVER, namespace=far).communicate()
        topology.watcher.process.send_signal(signal.SIGCONT)
    topology.edge(8000, calls=2)
    topology.assert_exact()


@pytest.mark.parametrize("watched", ["both", "server", "client"])
def test_lost_packets_are_retransmitted_and_counted_once(bench, watched):
    far, namespaces = lay_out(bench, watched)
    for namespace in bench.sandbox.namespaces:
        link = bench.sandbox.run("ls", "/proc/sys/net/ipv4/conf", namespace=namespace).split()[-1]
        bench.sandbox.run("ip", "link", "set", link, "gso_max_segs", 1, namespace=namespace)
        bench.sandbox.run("nft", "add table ip loss; add chain ip loss in { type filter hook input priority 0; };"
                          "add rule ip loss in ip length > 1000 numgen inc mod 11 == 1 drop", namespace=namespace)
    topology, totals = talk(bench, "many", far, namespaces)
    assert topology.edge(8000, calls=20, **totals)["retransmits"] > 0
    topology.assert_exact()


@only("ebpf")
def test_bytes_past_four_gibibytes_survive_a_stopped_reader(bench):
    bench.server(8000, mode="raw")
    with bench.map("--buffer-size", "256K") as topology:
        client = bench.client(8000)
        topology.watcher.process.send_signal(signal.SIGSTOP)
        for _ in range(70):
            client.exchange(64 << 20)
        topology.watcher.process.send_signal(signal.SIGCONT)
    assert client.totals["request_bytes"] > 1 << 32
    topology.edge(8000, open_connections=1, **client.totals)


@only("ebpf")
def test_large_bodies_are_skipped_in_the_kernel(bench):
    """They would not fit the ring of a reader that is stopped."""
    bench.server(8000)
    with bench.map("--buffer-size", "1M") as topology:
        client = bench.client(8000)
        topology.watcher.process.send_signal(signal.SIGSTOP)
        client.call("/?size=4000000", method="POST", body="b" * 2000000, times=5)
        client.call("/?size=4000000&sendfile=1&delay=30", times=5)
        topology.watcher.process.send_signal(signal.SIGCONT)
    assert topology.edge(8000, calls=10, **client.totals)["latency_ms"]["max"] >= 30
    topology.assert_exact()
