"""MongoDB and pymongo."""
import json
import os
import sys

import pytest

from .harness import PROGRAMS, Bench
from .three_ways import three_ways, totals

MONGOD = os.environ.get("TALKMAP_TEST_MONGOD")


@pytest.mark.skipif(not MONGOD, reason="TALKMAP_TEST_MONGOD names no mongod")
def test_commands_compressed_or_not(sandbox, binary):
    sandbox.start(MONGOD, "--dbpath", ".", "--logpath", "log", "--nounixsocket")
    sandbox.wait_for_listener(27017)
    with three_ways(sandbox, binary) as recorded, Bench(sandbox, binary, "ebpf").tail("--5xx") as samples:
        sandbox.run(sys.executable, PROGRAMS / "mongodb_peer.py")
    for topology in recorded.topologies:
        mongodb = totals(topology, "mongodb")
        assert mongodb["errors_of"] == {"insert orders": 4, "aggregate orders": 4}
        assert [mongodb["calls_of"][f"{name} orders"] for name in ("insert", "find", "getMore", "drop")] == [8, 4, 4, 4]
        assert (mongodb["one_way"], mongodb["status"]["11000"]) == (4, 4)
        assert mongodb["refused_logins"] in (1, 2)  # it may try again, to end its session
        assert "unknown" not in mongodb["status"]
        topology.assert_exact()
    requests = recorded.tshark("tcp.port==27017,mongo", "mongo.response_to")["0x00000000"]
    heartbeats_left = 5  # each client may have had one under way
    assert 0 <= requests - sum(mongodb[key] for key in ("calls", "one_way", "refused_logins")) <= heartbeats_left
    failed = [sample for sample in samples if sample["endpoint"] == "insert orders"]
    assert [json.loads(sample["request"]["body"])["documents"] for sample in failed] == [[{"_id": "?"}]] * 4
    assert "E11000 duplicate key" in failed[0]["response"]["body"]
    assert "kim" not in str(samples) and "hunter2" not in str(samples)
