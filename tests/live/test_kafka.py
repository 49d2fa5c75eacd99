"""librdkafka's clients and its mock cluster."""
import sys

from .harness import PROGRAMS, Bench
from .three_ways import three_ways, totals


def test_producers_and_a_consumer(sandbox, binary):
    peer = sandbox.start(sys.executable, PROGRAMS / "kafka_peer.py")
    port = int(peer.stdout.readline())
    with three_ways(sandbox, binary) as recorded, Bench(sandbox, binary, "ebpf").tail("--5xx") as samples:
        print(file=peer.stdin, flush=True)
        assert peer.stdout.readline() == "done\n"
    asked = recorded.tshark(f"tcp.port=={port},kafka", "kafka.request_key", f"kafka && tcp.dstport=={port}")
    for topology in recorded.topologies:
        kafka = totals(topology, "kafka")
        assert (kafka["calls_of"]["Produce orders"], kafka["one_way"], asked["0"]) == (6, 3, 9)
        assert kafka["errors_of"] == {"Produce orders": 1} and kafka["status"]["MESSAGE_TOO_LARGE"] == 1
        assert kafka["calls_of"]["OffsetCommit orders"] == asked["8"] > 0
        # The last fetch was still waiting when the consumer left.
        assert 2 <= kafka["calls_of"]["Fetch orders"] >= asked["1"] - 1
        assert kafka["slowest_ms"] < 2000 and not kafka["abandoned"] and "unknown" not in kafka["status"]
        topology.assert_exact()
    assert [sample["response"]["body"] for sample in samples if sample["error"]] == ["orders/0: MESSAGE_TOO_LARGE\n"]
    assert "hunter2" not in str(samples)
