"""Drives programs/unix_peer.py. It needs no pytest, so that the virtual machine can use it too."""
import json
import time

# kind: (connections, calls on each)
OLD = {"old": (1, 2), "old-idle": (1, 1)}
KINDS = {"plain": (2, 3), "abstract": (2, 3), "bound": (2, 3), "forking": (3, 2), "peek": (2, 3), "vectors": (2, 3),
         "sendfile": (1, 2), "splice": (2, 3), "mixed": (2, 3), "large": (1, 1), "greeting": (50, 0),
         "oneway": (50, 1), "short": (300, 1), "idle": (1, 0), "kept": (1, 3), "old": (1, 4), "unaccepted": (5, 1)}
FIGURES = ["connections", "open_connections", "calls", "request_bytes", "response_bytes"]


class Workload:
    """`start(name, *arguments)` runs unix_peer.py under that name, with pipes. `wanted` has each kind's figures."""

    def __init__(self, start):
        self.server = start("service.py", *(OLD | KINDS))
        assert self.server.stdout.readline() == "listening\n"
        self.client = start("caller.py")
        self.wanted = {}

    def hold(self, kind, connections, calls):
        print(json.dumps([kind, connections, calls]), file=self.client.stdin, flush=True)
        self.wanted[kind] = json.loads(self.client.stdout.readline())
        if kind == "unaccepted":
            time.sleep(2.5)  # long enough for two sweeps to find that nobody holds these
            print(file=self.server.stdin, flush=True)
        for _ in range(connections if kind in ("oneway", "unaccepted") else 0):
            assert self.server.stdout.readline() == "drained\n"

    def before_the_run(self):
        for kind, counts in OLD.items():
            self.hold(kind, *counts)
            self.wanted[kind] = dict.fromkeys(FIGURES, 0) | {"open_connections": 1}

    def during_the_run(self):
        for kind, counts in KINDS.items():
            self.hold(kind, *counts)


def assert_edges(topology, wanted, payload, ends=("caller.py", "service.py")):
    """Fails with each way in which the Unix edges are not as wanted."""
    found = []
    edges = [edge for edge in topology.edges if edge["transport"] == "unix"]
    for kind, figures in wanted.items():
        ending = "@talkmap-abstract" if kind == "abstract" else f"/{kind}"
        own = [edge for edge in edges if edge["path"].endswith(ending)]
        expected = figures | {"calls": figures["calls"] if payload else 0}
        expected |= {key: name for key, name in zip(("caller", "callee"), ends) if name}
        if [{key: edge[key] for key in expected} for edge in own] != [expected]:
            found.append(f"{kind}: {[{key: edge[key] for key in expected} for edge in own]}, not {expected}")
    if len(edges) != len(wanted):
        found.append(f"{len(edges)} edges, not {len(wanted)}")
    assert not found, "\n".join(found)
