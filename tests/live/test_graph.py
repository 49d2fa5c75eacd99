"""The figures on the map, checked against what the programs really sent."""
import pytest

from .harness import only

pytestmark = pytest.mark.smoke


def test_tiers(bench):
    for port, name in ((8000, "front.py"), (8001, "middle.py"), (8002, "back.py")):
        bench.server(port, name)
    with bench.map() as topology:
        client = bench.client(8000)
        client.call("/items/{n}?via=8001,8002", times=30)
        client.call("/items/{n}?via=8001&status=503", times=4)
    assert topology.links() == [("client.py", "front.py", 8000), ("front.py", "middle.py", 8001),
                                ("middle.py", "back.py", 8002)]
    front = topology.edge(8000, protocol="http1", transport="tcp", calls=34, errors=4, **client.totals)
    topology.edge(8001, calls=34, status={"200": 30, "503": 4}, connections=1)
    topology.edge(8002, calls=30, errors=0)
    assert [(endpoint["name"], endpoint["calls"]) for endpoint in front["endpoints"]] == [("GET /items/{id}", 34)]
    assert topology.nodes[front["source"]]["pids"] == [client.process.pid]
    assert front["calls_per_second"] == pytest.approx(34 / topology.document["window"]["seconds"], rel=0.05)
    topology.assert_exact()


@pytest.mark.parametrize("query", ["size=0", "size=3000000", "size=3000000&sendfile=1", "size=5000&chunked=1"])
def test_bytes_are_exact(bench, query):
    bench.server(8000)
    with bench.map() as topology:
        client = bench.client(8000)
        client.call(f"/?{query}", "POST", "y" * 200_000, times=2)
    topology.edge(8000, calls=2, **client.totals)
    topology.assert_exact()


@pytest.mark.parametrize("listen, connect", [("::1", "::1"), ("::", "127.0.0.1"), ("0.0.0.0", "::ffff:127.0.0.1")])
def test_ipv6_and_mapped_addresses(bench, listen, connect):
    bench.server(8000, host=listen)
    with bench.map() as topology:
        client = bench.client(8000, host=connect)
        client.call(times=5)
    topology.edge(8000, caller="client.py", callee="server.py", calls=5, **client.totals)


def test_latency_spans_the_wait_for_the_answer(bench):
    bench.server(8000)
    with bench.map() as topology:
        client = bench.client(8000)
        client.call("/?delay=10", times=7)
        client.call("/?delay=300", times=3)
    latency = topology.edge(8000, calls=10)["latency_ms"]
    assert 10 <= latency["min"] <= latency["p50"] < 0.97 * 300 <= latency["p90"] <= latency["max"]
    assert 0.97 <= latency["mean"] * 10 / (7 * 10 + 3 * 300)
    assert latency["mean"] * 10 <= topology.document["window"]["seconds"] * 1000


def test_connection_older_than_the_run(bench):
    bench.server(60000)  # among the ephemeral ports, so the number doesn't tell which end listens
    client = bench.client(60000)
    client.call(times=3)
    before = client.totals
    with bench.map() as topology:
        client.call(times=5)
    during = {key: total - before[key] for key, total in client.totals.items()}
    topology.edge(60000, caller="client.py", callee="server.py", calls=5, connections=0, open_connections=1, **during)


def test_idle_connection_is_on_the_map(bench):
    bench.server(8000)
    bench.client(8000).call()
    with bench.map() as topology:
        pass
    topology.edge(8000, caller="client.py", callee="server.py", calls=0, open_connections=1, latency_ms=None)


def test_connection_counts(bench):
    bench.server(8000)
    with bench.map() as topology:
        clients = [bench.client(8000) for _ in range(3)]
        for client in clients:
            client.call()
        assert not bench.client(8001).connected
        clients[0].close()
        assert not bench.client(8001).connected
    topology.edge(8000, connections=3, open_connections=2, failed_connects=0)
    topology.edge(8001, callee="127.0.0.1:8001", connections=0, failed_connects=2)


def test_request_that_gets_no_answer(bench):
    bench.server(8000)
    with bench.map() as topology:
        client = bench.client(8000)
        client.call()
        assert client.call("/?hangup=1") is None
        client.close()
    topology.edge(8000, calls=1, unanswered=1)


def test_short_lived_processes(bench):
    bench.server(8000)
    with bench.map() as topology:
        bench.sandbox.run("sh", "-ec", "for n in $(seq 40); do curl -s http://127.0.0.1:8000/; done")
    assert {edge["callee"] for edge in topology.edges} == {"server.py"}
    assert sum(edge["calls"] for edge in topology.edges) == 40
    if bench.capture == "ebpf":
        edge = topology.edge(8000, caller="curl", connections=40)
        assert len(topology.nodes[edge["source"]]["pids"]) == 40


def test_unknown_protocol_has_exact_bytes(bench):
    bench.server(7000, mode="raw")
    with bench.map() as topology:
        client = bench.client(7000)
        client.exchange(100)
        client.exchange(2_000_000)
    topology.edge(7000, caller="client.py", callee="server.py", protocol="unknown", calls=0,
                  request_bytes=2_000_100, response_bytes=1_000_050)


def test_per_pid_splits_a_program(bench):
    bench.server(8000)
    with bench.map() as joined, bench.map("--per-pid") as split:
        clients = [bench.client(8000) for _ in range(2)]
        for client in clients:
            client.call()
    pids = sorted(client.process.pid for client in clients)
    assert sorted(joined.nodes[joined.edge(8000, calls=2)["source"]]["pids"]) == pids
    assert sorted(split.nodes[edge["source"]]["pids"] for edge in split.edges) == [[pid] for pid in pids]


def test_conversation_between_namespaces_counts_once(bench):
    far = bench.sandbox.add_namespace()
    bench.sandbox.link(bench.sandbox.namespace, "192.0.2.1/24", far, "192.0.2.2/24")
    bench.server(8000, host="192.0.2.2", namespace=far)
    with bench.map() as topology:
        client = bench.client(8000, host="192.0.2.2")
        client.call("/?size=20000", times=10)
    topology.edge(8000, caller="client.py", callee="server.py", calls=10, connections=1, **client.totals)


@only("ebpf")
def test_ids_are_the_same_through_either_backend(bench):
    bench.server(8000)
    other = type(bench)(bench.sandbox, bench.binary, "pcap")
    with bench.map() as through_ebpf, other.map() as through_pcap:
        bench.client(8000).call("/?status=404", times=3)
    edge = through_ebpf.edge(8000, calls=3)
    through_pcap.edge(8000, **{key: edge[key] for key in ("id", "source", "target", "status", "request_bytes")})
