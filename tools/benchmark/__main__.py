"""Measures what talkmap costs, beside nothing watching and beside its peers, and prints a Markdown table.

Throughput comes from short rounds under one unbroken load, with its 95% interval; other figures come from whole runs,
with their range. Nothing else should run meanwhile.
"""
import argparse
import os
import platform
import resource
import signal
import sys
from pathlib import Path

from sandbox import Sandbox, SandboxError, obstacle

from . import daemon, profiles, protocols, quiet, reader, traces, web
from .figures import Table
from .runs import WATCHER_CPU, Setup, find

ROWS = {row.__name__: row for row in (web.small_answers, web.other_watchers, web.other_port, web.rule,
                                      web.new_connections, web.large_answers, web.unix_payload, web.scale,
                                      web.capture_file, protocols.redis, protocols.postgresql, protocols.http2,
                                      protocols.tls, quiet.bulk, quiet.file_reads, quiet.idle, profiles.profiled,
                                      profiles.symbols, profiles.always_on, profiles.policies, daemon.history,
                                      daemon.soak, reader.reader, traces.traces, traces.linking)}


def main() -> str | None:
    parser = argparse.ArgumentParser(prog="tools/bench", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"of {', '.join(ROWS)}; the default is all")
    parser.add_argument("--rounds", type=int, default=60)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=1, help="of each run")
    parser.add_argument("--talkmap", type=Path, default=Path(__file__).resolve().parents[2] / "build/talkmap")
    parser.add_argument("--other", type=Path, help="another build, whose throughput is measured in the same rounds")
    options = parser.parse_args()
    if not ROWS.keys() >= set(options.rows) or min(options.rounds, options.runs, options.seconds) < 1:
        parser.error(f"rounds, runs and seconds must be at least 1, and the rows are {', '.join(ROWS)}")
    if obstacle() or len(os.sched_getaffinity(0)) < 2:
        return f"tools/bench: {obstacle() or 'it needs two cores'}"

    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    os.sched_setaffinity(0, WATCHER_CPU)
    setup = Setup(options.talkmap, options.other, options.rounds, options.runs, options.seconds, Table())
    processor = find(r"(?:model name|CPU part)\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{processor}, {os.cpu_count()} cores, Linux {platform.release().partition('-')[0]}; "
          f"{setup.rounds} rounds, and {setup.runs} runs of {setup.seconds} s.\n")
    setup.table.begin()
    try:
        for name in options.rows or ROWS:
            with Sandbox() as sandbox:
                ROWS[name](setup, sandbox)
    except SandboxError as error:
        return f"tools/bench: {error}"
    return f"tools/bench: {len(setup.table.misses)} figures missed their targets" if setup.table.misses else None


sys.exit(main())
