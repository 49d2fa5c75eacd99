"""Hostile captures, streamed into `-r -`: memory stays bounded and flat, limits are counted, and totals stay right."""
import json
import re
import subprocess
from collections.abc import Container
from dataclasses import dataclass, field

import pytest

from .bombs import bombs
from .measures import assert_flat

MILLION = 1_000_000
AT_ONCE = 65_536
STUCK = 1500  # as in flood.c
BACKTRACKING = "^/(a+)+$|^/orders|^/item"


@dataclass
class Case:
    """`scenes` are those of flood.c, at full length. The limits must be exactly those named."""

    scenes: dict
    totals: dict
    limits: set = field(default_factory=set)
    tail_limits: set = field(default_factory=set)
    tail_flags: tuple = ()
    samples: Container[int] | None = None  # by default, one for each call


CASES = {
    "closed": Case({"closed": MILLION}, {"connections": MILLION, "calls": MILLION, "open_connections": 0}),
    "pending": Case({"pending": MILLION}, {"connections": MILLION, "calls": 0, "open_connections": MILLION},
                    {"connections"}),
    "syn": Case({"syn": MILLION}, {"connections": 0, "calls": 0, "failed_connects": MILLION - AT_ONCE},
                {"connections", "inbound_edges"}),
    "callers": Case({"callers": MILLION}, {"connections": MILLION, "calls": MILLION}, {"inbound_edges"}),
    "paths": Case({"paths": MILLION}, {"connections": 1, "calls": MILLION}, {"endpoints"}),
    "header": Case({"header": MILLION // 2}, {"connections": 1, "calls": 1}, {"http_head_bytes"}),
    "headers": Case({"headers": 20_000}, {"connections": 20_000, "calls": 0},
                    {"parser_memory", "http_bad_messages"}, samples=range(1, 20_001)),
    "unanswered": Case({"unanswered": MILLION}, {"calls": 0, "unanswered": 1024}, {"http_pending_requests"},
                       samples=[1024]),
    "hole": Case({"hole": MILLION // 2}, {"connections": 1, "calls": 1}, {"reorder_bytes"}),
    "holes": Case({"holes": 20_000}, {"connections": 20_000, "calls": 20_000}, {"reorder_memory"},
                  samples=[20_000 + 20_000 - STUCK]),  # a reset leaves a request unanswered
    "fragments": Case({"fragments": 50_000}, {"connections": 0}, {"fragment_memory", "fragment_timeout"}),
    "regex": Case({"regex": 100_000}, {"calls": 100_000}, set(), {"pattern_steps"}, ("--uri", BACKTRACKING), [0]),
    **{name: Case({name: 100}, {"calls": 100, "errors": 100}, set(), {"sample_decompression"})
       for name in ("gzip", "br", "zstd", "nested")},
}

# In an order that leaves each store full while the next one fills.
EVERYTHING = {"variety": 50_000, "br": 20, "zstd": 20, "nested": 20, "regex": 1000, "pending": 700_000,
              "holes": 15_000, "headers": 15_000, "fragments": 30_000}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the scenes that flood.c reads from files."""
    made = tmp_path_factory.mktemp("floods")
    for name, (encoding, body) in (bombs() | {"regex": ("identity", b"")}).items():
        head = f"HTTP/1.1 500 Oops\r\nContent-Encoding: {encoding}\r\nContent-Length: {len(body)}\r\n\r\n"
        (made / f"{name}.response").write_bytes(head.encode() + body)
        (made / f"{name}.request").write_text(f"GET /{'a' * 60}! HTTP/1.1\r\n\r\n")
    return made


class Run:
    """One talkmap on one flood. Of `tail`'s output, only the number of lines and the first part are kept."""

    def __init__(self, binary, folder, scenes, command, *flags):
        orders = [f"{name}={count}" for name, count in scenes]
        form = {"map": "json", "tail": "jsonl"}[command]
        line = [binary.parent / "tests/flood", *orders, "--", binary, command, "-r", "-", "--format", form, *flags]
        with (folder / "log").open("w+") as log:
            with subprocess.Popen(line, cwd=folder, stdout=subprocess.PIPE, stderr=log) as process:
                self.output = process.stdout.read(-1 if command == "map" else 1 << 20)
                self.lines = self.output.count(b"\n")
                self.lines += sum(part.count(b"\n") for part in iter(process.stdout.read1, b""))
        messages = (folder / "log").read_text()
        assert process.returncode == 0, messages
        sent, received, peak = map(int, (folder / "report").read_text().split())
        self.bytes, self.peak = {"request_bytes": sent, "response_bytes": received}, peak * 1024
        if command == "map":
            self.document = json.loads(self.output)
            self.limits = set(self.document["capture"]["limits_hit"])
        else:
            self.limits = set(re.findall(r"limit reached, (\w+):", messages))

    def assert_totals(self, totals):
        wanted = totals | self.bytes
        assert {name: sum(edge[name] for edge in self.document["edges"]) for name in wanted} == wanted


@pytest.fixture
def flood(binary, folder, request):
    """Runs the scenes at a tenth and at full length, compares the peaks, and returns the long run."""
    def run(scenes, *command):
        short, long = (Run(binary, folder, [(name, count // share) for name, count in scenes.items()], *command)
                       for share in (10, 1))
        assert_flat(request.node.name, short.peak, long.peak)
        return long
    return run


@pytest.mark.parametrize("name", CASES)
def test_map(flood, name):
    case = CASES[name]
    run = flood(case.scenes, "map")
    run.assert_totals(case.totals)
    assert run.limits == case.limits


@pytest.mark.parametrize("name", CASES)
def test_tail(flood, name):
    case = CASES[name]
    run = flood(case.scenes, "tail", *case.tail_flags)
    assert run.limits == case.limits | case.tail_limits
    assert run.lines in (case.samples or [case.totals.get("calls", 0)])
    if name in bombs():
        response = json.loads(run.output.splitlines()[0])["response"]
        assert (response["body"], response["truncated"]) == ("x" * 4096, True)


@pytest.mark.parametrize("command", [["map"], ["tail", "--uri", BACKTRACKING]], ids=["map", "tail"])
def test_everything_at_once(flood, command):
    run = flood(EVERYTHING, *command)
    assert run.limits >= {"inbound_edges", "total_endpoints", "status_codes", "connections", "parser_memory",
                          "reorder_memory", "fragment_memory"}
    if command == ["map"]:
        run.assert_totals({"connections": 780_004})
