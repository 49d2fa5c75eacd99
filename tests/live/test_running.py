"""How a live run starts and ends, and what it does without its privileges."""
import shutil
import signal
import sys

import pytest

from .harness import PROGRAMS, Topology, only

WITHOUT_BPF = [sys.executable, PROGRAMS / "without_bpf.py"]
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_signal_ends_the_run_with_all_that_came_before(bench, how):
    bench.server(8000)
    watcher = bench.watch("map", "--format", "json")
    bench.client(8000).call(times=500)
    Topology().load(watcher.stop(how)).edge(8000, calls=500)
    assert watcher.log.read_text().count("talkmap: capturing") == 1


def test_duration_ends_the_run(bench):
    topology = Topology().load(bench.watch("map", "--format", "json", "--duration", "300ms").finish())
    assert topology.document["window"]["seconds"] >= 0.29
    assert topology.edges == []


@only("auto")
def test_auto_prefers_ebpf(bench):
    assert Topology().load(bench.watch("map", "--format", "json").stop()).capture["backend"] == "ebpf"


@only("auto")
def test_auto_falls_back_and_says_why(bench):
    bench.server(8000)
    watcher = bench.watch("map", "--format", "json", wrapper=WITHOUT_BPF)
    bench.client(8000).call(times=3)
    topology = Topology().load(watcher.stop())
    assert topology.capture["backend"] == "pcap"
    assert "eBPF" in watcher.log.read_text()
    topology.edge(8000, caller="client.py", callee="server.py", calls=3)


@only("ebpf")
def test_named_backend_never_falls_back(bench):
    watcher = bench.watch("map", "--duration", "1s", wrapper=WITHOUT_BPF, wait=False)
    assert watcher.process.wait(30) == 1
    assert not watcher.has_captured()


@pytest.mark.parametrize("capture, needed", [("ebpf", "CAP_BPF"), ("pcap", "CAP_NET_RAW"), ("auto", "CAP_BPF")])
def test_missing_privileges_are_named(bench, needed):
    bench.binary = bench.sandbox.folder / shutil.copy(bench.binary, bench.sandbox.folder)  # where nobody may run it
    watcher = bench.watch("map", "--duration", "1s", wrapper=AS_NOBODY, wait=False)
    assert watcher.process.wait(30) == 1
    assert needed in watcher.log.read_text()
    assert watcher.output.read_text() == ""


def test_traffic_flows_while_talkmap_is_stopped(bench):
    bench.server(8000)
    watcher = bench.watch("map", "--format", "json")
    watcher.process.send_signal(signal.SIGSTOP)
    client = bench.client(8000)
    assert client.call(times=50) == 200
    watcher.process.send_signal(signal.SIGCONT)
    Topology().load(watcher.stop()).edge(8000, calls=50, **client.totals)
