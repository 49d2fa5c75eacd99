"""DNS calls, with dnsmasq and dig."""
from collections import Counter

import pytest

from sandbox import ip

from .harness import only

PORT = 7053


@pytest.fixture(autouse=True)
def dnsmasq(needs_sandbox, sandbox):
    sandbox.start("dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", f"--port={PORT}",
                  "--listen-address=127.0.0.1", "--bind-interfaces", "--log-facility=/dev/null",
                  "--address=/gone.test/", "--host-record=real.test,192.0.2.7", "--cname=shop.test,real.test",
                  "--txt-record=long.test," + ",".join(["x" * 250] * 3))
    sandbox.wait_for_listener(PORT)


def dig(sandbox, *words):
    return sandbox.run("dig", "-r", "@127.0.0.1", "-p", PORT, "+tries=1", "+timeout=30", *words)


def test_calls_over_both_transports(bench):
    with bench.map() as topology:
        dig(bench.sandbox, "shop.test", "gone.test", "elsewhere.example")
        dig(bench.sandbox, "+tcp", "+keepopen", "real.test", "gone.test")
        assert "Truncated" in dig(bench.sandbox, "+noedns", "long.test", "TXT")
    assert {(edge["protocol"], edge["port"], edge["unanswered"]) for edge in topology.edges} == {("dns", PORT, 0)}
    # With pcap, a client that was gone too soon has an edge from its address.
    udp, tcp = ([edge for edge in topology.edges if edge["transport"] == name] for name in ("udp", "tcp"))
    assert sum((Counter(edge["status"]) for edge in udp), Counter()) == {"NOERROR": 2, "NXDOMAIN": 1, "REFUSED": 1}
    assert sum(edge["errors"] for edge in topology.edges) == 1
    assert sorted(endpoint["name"] for edge in tcp for endpoint in edge["endpoints"]) == [
        "A gone.test", "A real.test", "TXT long.test"]
    topology.assert_exact()


@only("pcap")
def test_samples_show_the_records(bench):
    with bench.tail() as samples:
        dig(bench.sandbox, "shop.test")
    assert [(sample["request"]["body"], sample["response"]["body"]) for sample in samples] == [
        ("A shop.test", "NOERROR\nshop.test 0 CNAME real.test\nreal.test 0 A 192.0.2.7")]


def test_an_answer_names_an_address(bench):
    ip("-n", bench.sandbox.namespace.name, "address", "add", "192.0.2.7", "dev", "lo")
    with bench.map() as topology:
        dig(bench.sandbox, "shop.test")
        assert not bench.client(81, host="192.0.2.7").connected
    assert topology.nodes[topology.edge(81)["target"]]["hostname"] == "shop.test"
