"""Conversations that cross network namespaces, bridges and NAT."""
import pytest

from sandbox import ip

from .test_udp import client as udp_client, figures, one_edge, server as udp_server, talk

DNAT = "ip daddr 203.0.113.1 th dport 80 dnat to {}:8000"


def join_by_veth(sandbox):
    """Each layout returns the client's namespace, the server's, and the address that the client calls."""
    front, back = sandbox.namespace, sandbox.add_namespace()
    sandbox.link(front, "192.0.2.2/24", back, "192.0.2.3/24")
    return front, back, {"host": "192.0.2.3", "port": 8000}


def join_by_bridge(sandbox):
    front, back = sandbox.add_namespace(), sandbox.add_namespace()
    sandbox.bridge(sandbox.namespace, "192.0.2.1/24", {front: "192.0.2.2/24", back: "192.0.2.3/24"})
    return front, back, {"host": "192.0.2.3", "port": 8000}


def join_through_nat(sandbox):
    front, back = sandbox.add_namespace(), sandbox.add_namespace()
    sandbox.bridge(sandbox.namespace, "192.0.2.1/24", {front: "192.0.2.2/24"})
    sandbox.bridge(sandbox.namespace, "198.51.100.1/24", {back: "198.51.100.2/24"})
    rule = "meta l4proto { tcp, udp } " + DNAT.format("198.51.100.2")
    sandbox.translate(sandbox.namespace, prerouting=rule, postrouting="masquerade random")
    return front, back, {"host": "203.0.113.1", "port": 80}


def publish_a_port(sandbox):
    host, back = sandbox.namespace, sandbox.add_namespace()
    sandbox.bridge(host, "192.0.2.1/24", {back: "192.0.2.2/24"})
    ip("-n", host.name, "address", "add", "203.0.113.1/32", "dev", "lo")
    sandbox.translate(host, output="meta l4proto { tcp, udp } " + DNAT.format("192.0.2.2"), postrouting="masquerade")
    return host, back, {"host": "203.0.113.1", "port": 80}


layouts = pytest.mark.parametrize("layout", [join_by_veth, join_by_bridge, join_through_nat, publish_a_port])


@layouts
def test_new_old_and_idle_connections(bench, layout):
    front, back, target = layout(bench.sandbox)
    bench.server(8000, host="0.0.0.0", namespace=back)
    old, idle = (bench.client(name=name, namespace=front, **target) for name in ("old.py", "idle.py"))
    with bench.map() as topology:
        new = bench.client(name="new.py", namespace=front, **target)
        for client in (old, new):
            client.call("/?size=30000", times=3)
    assert topology.links() == [(name, "server.py", 8000) for name in ("idle.py", "new.py", "old.py")]
    edges = {edge["caller"]: edge for edge in topology.edges}
    for name, client, calls, connections in (("new.py", new, 3, 1), ("old.py", old, 3, 0), ("idle.py", idle, 0, 0)):
        wanted = {"calls": calls, "connections": connections, "open_connections": 1, **client.totals}
        assert {key: edges[name][key] for key in wanted} == wanted
    topology.assert_exact()


@layouts
def test_datagrams(bench, layout):
    front, back, target = layout(bench.sandbox)
    udp_server(bench, place={"namespace": back}, host="0.0.0.0", port=8000)
    with bench.map() as topology:
        talk(udp_client(bench, place={"namespace": front}, times=5, **target))
    assert figures(topology) == one_edge(500, 200, 8000)


def test_equal_addresses_never_mix(bench):
    clients = []
    with_servers = [bench.sandbox.namespace, bench.sandbox.add_namespace()]
    for number, namespace in enumerate(with_servers):
        bench.sandbox.run("sh", "-c", "echo 40000 40000 > /proc/sys/net/ipv4/ip_local_port_range", namespace=namespace)
        bench.server(8000, f"server{number}.py", namespace=namespace)
        udp_server(bench, f"collector{number}.py", {"namespace": namespace})
    with bench.map() as topology:
        for number, namespace in enumerate(with_servers):
            clients.append(bench.client(8000, f"client{number}.py", namespace=namespace))
            talk(udp_client(bench, f"sender{number}.py", {"namespace": namespace}, times=number + 1))
        for number, client in enumerate(clients):
            client.call(times=number + 1)
    assert sorted((edge["caller"], edge["callee"], edge["request_bytes"]) for edge in topology.edges) == [
        ("client0.py", "server0.py", clients[0].totals["request_bytes"]),
        ("client1.py", "server1.py", clients[1].totals["request_bytes"]),
        ("sender0.py", "collector0.py", 100), ("sender1.py", "collector1.py", 200)]


def test_an_end_out_of_scope_is_an_address(bench):
    front, back, target = join_by_bridge(bench.sandbox)
    bench.server(8000, host="0.0.0.0", namespace=back)
    with bench.map(namespaces=[front]) as calling, bench.map(namespaces=[back]) as called:
        client = bench.client(namespace=front, **target)
        client.call(times=3)
    calling.edge(8000, caller="client.py", callee="192.0.2.3:8000", calls=3, **client.totals)
    called.edge(8000, caller="192.0.2.2", callee="server.py", calls=3, **client.totals)
