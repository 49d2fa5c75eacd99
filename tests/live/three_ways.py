"""Watches one workload through eBPF and pcap at once, and records it for talkmap and tshark to read."""
import contextlib
import subprocess
from collections import Counter

from sandbox import wait_until

from .harness import Bench, Topology

LAST_PORT = 7  # a datagram to it marks the end of a recording


class Recorded:
    def __init__(self, path):
        self.path, self.topologies = path, []

    def tshark(self, decode, field, condition=None):
        """How often each value of a field occurs."""
        output = subprocess.check_output(["tshark", "-r", self.path, "-d", decode, "-Y", condition or field, "-T",
                                          "fields", "-e", field], text=True, stderr=subprocess.DEVNULL)
        return Counter(output.replace(",", " ").split())


@contextlib.contextmanager
def recording(sandbox):
    """Yields the path of a capture, which is whole when the block ends."""
    path, log = sandbox.folder / "recorded.pcap", sandbox.folder / "tcpdump.log"
    log.unlink(missing_ok=True)
    recorder = sandbox.start("sh", "-c", f"exec tcpdump -Z root -U -B 32768 -i lo -w {path} 2>{log}")
    wait_until("tcpdump", lambda: log.exists() and "listening" in log.read_text())
    yield path
    sandbox.run("bash", "-c", f"echo the recording ends >/dev/udp/127.0.0.1/{LAST_PORT}")
    wait_until("tcpdump to write", lambda: b"the recording ends" in path.read_bytes())
    recorder.terminate()
    recorder.wait()


def read(binary, path, *flags):
    return Topology().load(subprocess.check_output([binary, "map", "--format=json", "-r", path, *flags]))


@contextlib.contextmanager
def three_ways(sandbox, binary, *flags):
    with (recording(sandbox) as path, Bench(sandbox, binary, "ebpf").map(*flags) as by_ebpf,
          Bench(sandbox, binary, "pcap").map(*flags) as by_pcap):
        recorded = Recorded(path)
        yield recorded
    recorded.topologies = [by_ebpf, by_pcap, read(binary, path, *flags)]


def totals(topology, protocol):
    """Sums over the edges of a protocol, since pcap may show a brief connection on an edge of its own."""
    edges = [edge for edge in topology.edges if edge["protocol"] == protocol]
    sums = {key: sum(edge[key] for edge in edges)
            for key in ("calls", "errors", "unanswered", "one_way", "refused_logins", "abandoned", "aborted")}
    sums["status"] = sum((Counter(edge["status"]) for edge in edges), Counter())
    for key in ("calls", "errors", "one_way"):
        sums[f"{key}_of"] = sum((Counter({each["name"]: each.get(key, 0) for each in edge["endpoints"]})
                                 for edge in edges), Counter())
    sums["slowest_ms"] = max((edge["latency_ms"]["max"] for edge in edges if edge["latency_ms"]), default=0)
    return sums
