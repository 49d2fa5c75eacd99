"""One workload gives the same edges through eBPF, pcap and a file."""
import shutil
import signal
import subprocess

import pytest

from sandbox import SEARCH_PATH, wait_until

from .harness import Bench, Topology
from .test_udp import client as udp_client, server as udp_server, talk

FIGURES = ("transport", "protocol", "calls", "errors", "unanswered", "status", "request_bytes", "response_bytes",
           "connections", "open_connections", "failed_connects")


def figures(topology):
    assert len({edge["port"] for edge in topology.edges}) == len(topology.edges), topology.links()
    return {edge["port"]: {key: edge[key] for key in FIGURES}
            | {"endpoints": {endpoint["name"]: endpoint["calls"] for endpoint in edge["endpoints"]}}
            for edge in topology.edges}


def work(bench):
    """Returns what the first client counted."""
    steady, hung_up, raw = bench.client(8000), bench.client(8001, host="::1"), bench.client(8002)
    steady.call("/orders/{n}", times=20)
    steady.call("/orders?status=503", method="POST", body="x" * 3000, times=3)
    steady.call("/report?size=300000&sendfile=1")
    steady.call("/feed?chunked=1&size=100&status=404")
    hung_up.call("/")
    hung_up.call("/?hangup=1")
    hung_up.close()
    raw.exchange(100000)
    assert not bench.client(8003).connected
    talk(udp_client(bench, "sender.py", times=4))
    return steady.totals


@pytest.mark.skipif(not shutil.which("tcpdump", path=SEARCH_PATH), reason="tcpdump is not installed")
def test_three_sources_agree(sandbox, binary):
    bench, file = Bench(sandbox, binary, "ebpf"), sandbox.folder / "workload.pcap"
    bench.server(8000)
    bench.server(8001, "flaky.py", host="::1")
    bench.server(8002, "raw.py", mode="raw")
    udp_server(bench, "collector.py")
    tcpdump = sandbox.start("sh", "-c", f"exec tcpdump -i lo -B 16384 -U -w - 2>&1 >{file}")
    assert "listening on" in tcpdump.stdout.readline()
    with bench.map() as ebpf, Bench(sandbox, binary, "pcap").map() as pcap:
        totals = work(bench)
        wait_until("tcpdump to write the last answer", lambda: file.read_bytes().count(b"\xc2" * 40) == 4)
    tcpdump.send_signal(signal.SIGINT)
    tcpdump.wait()
    recorded = Topology().load(subprocess.check_output([binary, "map", "--format", "json", "-r", file]))

    ebpf.edge(8000, calls=25, status={"200": 21, "404": 1, "503": 3}, **totals)
    assert sorted(figures(ebpf)) == [8000, 8001, 8002, 8003, 8125]
    assert figures(ebpf) == figures(pcap) == figures(recorded)
    # A refused socket is gone before pcap can ask for its owner.
    assert [link for link in ebpf.links() if link[2] != 8003] == [link for link in pcap.links() if link[2] != 8003]
    for topology in (ebpf, pcap, recorded):
        topology.assert_exact()
