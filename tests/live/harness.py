"""Makes a live test a few lines: start programs, talk while talkmap watches, and check the edges."""
import contextlib
import json
import shutil
import sys
from pathlib import Path

import pytest

PROGRAMS = Path(__file__).with_name("programs")
NOTHING_LOST = {"lost_events": 0, "gaps": 0, "limits_hit": {}}


def only(*backends):
    """Decorates a test that doesn't hold for both backends."""
    return pytest.mark.parametrize("capture", backends)


class Topology:
    """The result of `map --format json`. Each edge also has `caller` and `callee`, the names of its nodes."""

    def load(self, text):
        self.document = json.loads(text)
        self.capture = self.document["capture"]
        self.nodes = {node["id"]: node for node in self.document["nodes"]}
        names = {key: node["name"] for key, node in self.nodes.items()}
        self.edges = [edge | {"caller": names[edge["source"]], "callee": names[edge["target"]]}
                      for edge in self.document["edges"]]
        return self

    def links(self):
        """Every edge as (caller, callee, port), sorted."""
        return sorted((edge["caller"], edge["callee"], edge.get("port")) for edge in self.edges)

    def edge(self, port, **wanted):
        """Returns the one edge to `port`, having checked the fields in `wanted`."""
        found = [edge for edge in self.edges if edge.get("port") == port]
        assert len(found) == 1, self.links()
        assert {key: found[0][key] for key in wanted} == wanted, (found[0], self.capture)
        return found[0]

    def assert_exact(self):
        assert {key: self.capture[key] for key in NOTHING_LOST} == NOTHING_LOST


class Client:
    """One connection, held by a process of its own (programs/client.py) until the test ends."""

    def __init__(self, process):
        self.process = process
        self.totals = {}

    def order(self, action, **details):
        print(json.dumps({"action": action, **details}), file=self.process.stdin, flush=True)
        report = json.loads(self.process.stdout.readline())
        self.totals = {"request_bytes": report["sent"], "response_bytes": report["received"]}
        return report["result"]

    def call(self, uri="/", method="GET", body="", headers=None, times=1):
        """Returns the last status. `{n}` in the URI counts the calls."""
        return self.order("call", uri=uri, method=method, body=body, headers=headers or {}, times=times)

    def exchange(self, size):
        """Sends `size` bytes of no known protocol to a `raw` server, which answers with half as many."""
        self.order("exchange", size=size)

    def close(self):
        self.order("close")


class Bench:
    """`place` takes Sandbox.start's `namespace` and `cgroup`; `scope` takes Sandbox.watch's keywords."""

    def __init__(self, sandbox, binary, capture):
        self.sandbox, self.binary, self.capture = sandbox, binary, capture

    def script(self, program, name, *arguments, **place):
        """Starts programs/`program` under the file name `name`, which becomes its node's name."""
        if not (self.sandbox.folder / name).exists():
            shutil.copy(PROGRAMS / program, self.sandbox.folder / name)
        return self.sandbox.start(sys.executable, "-IS", name, *arguments, **place)

    def server(self, port, name="server.py", host="127.0.0.1", mode="http", **place):
        process = self.script("server.py", name, mode, host, port, **place)
        assert process.stdout.readline() == "listening\n"
        return process

    def client(self, port, name="client.py", host="127.0.0.1", **place):
        client = Client(self.script("client.py", name, **place))
        client.connected = client.order("connect", host=host, port=port)
        return client

    def watch(self, *arguments, **scope):
        return self.sandbox.watch(self.binary, *arguments, **({"capture": self.capture} | scope))

    @contextlib.contextmanager
    def map(self, *flags, **scope):
        """Yields a Topology, which is loaded when the block ends."""
        watcher, topology = self.watch("map", "--format", "json", *flags, **scope), Topology()
        topology.watcher = watcher
        yield topology
        topology.load(watcher.stop())
        assert topology.capture["backend"] == self.capture

    @contextlib.contextmanager
    def tail(self, *flags, **scope):
        """Yields a list, which gets the samples when the block ends."""
        watcher, samples = self.watch("tail", "--format", "jsonl", *flags, **scope), []
        yield samples
        samples.extend(json.loads(line) for line in watcher.stop().splitlines())
