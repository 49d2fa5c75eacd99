"""nginx under wrk: the rows for HTTP/1."""
import dataclasses
import json
import re
from collections.abc import Sequence

from sandbox import Argument, Sandbox

from .figures import Spread, count, megabytes, percent, ratio, seconds
from .rounds import alternate, loopback_bytes
from .runs import (HTTPRY, LOAD_CPU, TCPDUMP, WATCHER_CPU, Load, Results, Setup, Work, compare, find, interleave,
                   nothing, serve, talkmap, timed)

FILE_CALLS = 300_000
CONFIGURATION = """
daemon off; worker_processes {workers}; worker_rlimit_nofile 12000; pid nginx-{port}.pid;
events {{ worker_connections {connections}; }}
http {{
    access_log off; keepalive_requests 1000000000; keepalive_timeout 600; sendfile on;
    map $connection_requests $failing {{ ~00$ 1; default 0; }}
    upstream application {{ server unix:{folder}/{port}.sock; keepalive 32; keepalive_requests 1000000000; }}
    upstream proxied {{ server 127.0.0.1:{port}; keepalive 32; keepalive_requests 1000000000; }}
    server {{
        listen 127.0.0.1:{port} backlog=4096 {options}; listen unix:{folder}/{port}.sock; root {folder}; {more}
        location = / {{ return 200 "hello world\\n"; }}
        location = /flaky {{ if ($failing) {{ return 503 "pool is dry\\n"; }} return 200 "hello world\\n"; }}
        location = /unix {{ proxy_pass http://application/; proxy_http_version 1.1; proxy_set_header Connection ""; }}
    }}
}}
"""


def start_nginx(sandbox: Sandbox, port: int = 8080, workers: int = 1, more: str = "",
                wrapper: Sequence[Argument] = ()) -> None:
    text = CONFIGURATION.format(folder=sandbox.folder, port=port, workers=workers, more=more,
                                connections=11000 if workers == 1 else 1200, options="reuseport" * (workers > 1))
    (sandbox.folder / f"nginx-{port}.conf").write_text(text)
    sandbox.start(*wrapper, "nginx", "-p", ".", "-c", f"nginx-{port}.conf", "-e", "stderr", cpus=LOAD_CPU)
    sandbox.wait_for_listener(port)


def wrk(sandbox: Sandbox, duration: int, path: str = "/", *flags: Argument, port: int = 8080,
        connections: int = 32, scheme: str = "http", wrapper: Sequence[Argument] = ()) -> Load:
    def read(text: str) -> Work:
        done = int(find(r"(\d+) requests in", text))
        failed = sum(map(int, re.findall(r"Non-2xx or 3xx responses: (\d+)", text)))
        return Work(done, done / float(find(r"Requests/sec:\s+([\d.]+)", text)), failed, connections)

    return Load(sandbox, duration, lambda length: [*wrapper, "wrk", "-t1", f"-c{connections}", f"-d{length}s",
                                                   "--timeout", "30s", *flags, f"{scheme}://127.0.0.1:{port}{path}"],
                read)


def beside_tcpdump(setup: Setup, sandbox: Sandbox, work: str, load: Load, most_loss: float = 0) -> None:
    runs = compare(setup, sandbox, load, nothing=nothing, talkmap=talkmap(setup.talkmap))
    rounds = alternate(setup, sandbox, load.command, tcpdump=TCPDUMP)
    setup.table.section(work)
    setup.table.note("A second, unwatched", runs["nothing"].rate.show(count))
    rounds.check("talkmap", most_loss=most_loss)
    setup.table.note("talkmap's CPU for a call", runs["talkmap"].cpu_per_call.show(seconds))
    runs["talkmap"].check_counts(setup.table)


def check_own_cost(setup: Setup, watched: Results, unwatched: Results, most_bytes: float) -> None:
    """The load saturates its core, so an unwatched call takes one over its rate."""
    table = setup.table
    theirs = unwatched.each(lambda work, _: 1 / work.rate)
    table.at_most("Own CPU for a call, of nginx's and wrk's", watched.cpu_per_call / theirs, 0.12, percent)
    table.at_most("Private memory", watched.each(lambda _, cost: cost.private_bytes), most_bytes, megabytes)
    table.note("Rings and kernel maps", watched.each(lambda _, cost: cost.kernel_bytes).show(megabytes))
    watched.check_counts(table)


def small_answers(setup: Setup, sandbox: Sandbox) -> None:
    start_nginx(sandbox)
    beside_tcpdump(setup, sandbox, "nginx answering 12 bytes", wrk(sandbox, setup.seconds), 0.60)


def other_watchers(setup: Setup, sandbox: Sandbox) -> None:
    start_nginx(sandbox)
    load, table = wrk(sandbox, setup.seconds), setup.table
    others = {"serve": serve(setup), "pcap": talkmap(setup.talkmap, capture="pcap"), "httpry": HTTPRY}
    runs = compare(setup, sandbox, load, nothing=nothing, talkmap=talkmap(setup.talkmap), **others)
    rounds = alternate(setup, sandbox, load.command, progress=loopback_bytes, **others)
    for name, work, most_bytes in (("talkmap", "nginx answering 12 bytes, under `map`", 10e6),
                                   ("serve", "The same under `serve`", 20e6)):
        table.section(work)
        rounds.check(name)
        check_own_cost(setup, runs[name], runs["nothing"], most_bytes)
    table.section("The same through pcap")
    rounds.note("pcap")
    rounds.note("httpry", "Kept under httpry")
    table.at_most("CPU for a call, of httpry's", runs["pcap"].cpu_per_call / runs["httpry"].cpu_per_call, 0.5)
    runs["pcap"].check_counts(table)


def other_port(setup: Setup, sandbox: Sandbox) -> None:
    start_nginx(sandbox)
    setup.table.section("nginx answering 12 bytes, outside `--port`")
    rounds = alternate(setup, sandbox, wrk(sandbox, setup.seconds).command, "--port", "1")
    rounds.check("talkmap", least_kept=0.96)


def rule(setup: Setup, sandbox: Sandbox) -> None:
    start_nginx(sandbox)
    load, sampling = wrk(sandbox, setup.seconds, "/flaky"), talkmap(setup.talkmap, "--5xx", command="tail")
    runs = compare(setup, sandbox, load, plain=talkmap(setup.talkmap), rule=sampling)
    rounds = alternate(setup, sandbox, load.command, rule=sampling)
    setup.table.section("A 5xx rule, 1% of calls failing")
    rounds.note("rule")
    rounds.note("talkmap", "Kept with no rule")
    setup.table.note("talkmap's CPU for a call, of that with no rule",
                     (runs["rule"].cpu_per_call / runs["plain"].cpu_per_call).show(ratio))
    runs["rule"].check_counts(setup.table, lambda work: work.failed)


def new_connections(setup: Setup, sandbox: Sandbox) -> None:
    start_nginx(sandbox)
    load = wrk(sandbox, setup.seconds, "/", "-H", "Connection: close")
    beside_tcpdump(setup, sandbox, "A new connection for each request", load, 0.80)


def large_answers(setup: Setup, sandbox: Sandbox) -> None:
    (sandbox.folder / "large").write_bytes(bytes(1_000_000))
    start_nginx(sandbox)
    beside_tcpdump(setup, sandbox, "1 MB responses", wrk(sandbox, setup.seconds, "/large"))


def unix_payload(setup: Setup, sandbox: Sandbox) -> None:
    start_nginx(sandbox)
    load, reading = wrk(sandbox, setup.seconds, "/unix"), talkmap(setup.talkmap, "--unix-payload")
    read = compare(setup, sandbox, load, nothing=nothing, read=reading)["read"]
    rounds = alternate(setup, sandbox, load.command, read=reading)
    setup.table.section("nginx passing each call on through a Unix socket")
    rounds.check("talkmap")
    rounds.note("read", "Kept with `--unix-payload`")
    for work, _ in read.every_run:
        work.unsure *= 2
    read.check_counts(setup.table, lambda work: 2 * work.done)


def scale(setup: Setup, sandbox: Sandbox) -> None:
    """Fewer and longer runs, so that opening the connections is not most of the work."""
    setup = dataclasses.replace(setup, runs=min(setup.runs, 2))
    duration = 8 * setup.seconds
    for port, workers in ((8080, 1), (8081, 100), (8082, 1000)):
        start_nginx(sandbox, port, workers)
    loads = {"few": wrk(sandbox, duration, connections=1000), "many": wrk(sandbox, duration, connections=10000),
             "small": wrk(sandbox, duration // 2, port=8081, connections=4000),
             "large": wrk(sandbox, duration // 2, port=8082, connections=4000)}
    results = interleave(setup, sandbox, {name: (talkmap(setup.talkmap), load) for name, load in loads.items()})
    for work, more, fewer in (("10,000 open connections", "many", "few"), ("1,000 processes", "large", "small")):
        setup.table.section(work)
        growth = results[more].cpu_per_call / results[fewer].cpu_per_call
        setup.table.at_most("CPU for a call, of that with a tenth", growth, 1.5)
        results[more].check_counts(setup.table)


def capture_file(setup: Setup, sandbox: Sandbox) -> None:
    path = sandbox.folder / "calls.pcap"
    start_nginx(sandbox)
    record = f"exec tcpdump -i lo -Z root -B 262144 -c {2 * FILE_CALLS + 1000} -w {path} 2>&1"
    recorder = sandbox.start("sh", "-c", record, cpus=WATCHER_CPU)
    assert recorder.stdout and "listening" in recorder.stdout.readline()
    for _ in range(60):
        if recorder.poll() is None:
            wrk(sandbox, 4)()
    recorder.wait(10)
    ours, theirs, reading = zip(*((timed(setup.talkmap, "map", "-r", path, "--format", "json"),
                                   timed("tshark", "-r", path, "-q", "-z", "http,tree"),
                                   timed("tcpdump", "-r", path, "-Z", "root", "less 1"))
                                  for _ in range(min(setup.runs, 5))))
    time, table = Spread(run[0] for run in ours), setup.table
    calls = sum(edge["calls"] for edge in json.loads(ours[0][2])["edges"])
    answers = int(find(r"200 OK\s+(\d+)", theirs[0][2]))
    table.section(f"`map -r` on {calls:,} calls")
    table.note("Time", time.show(seconds))
    table.at_least("Times as fast as `tshark -q -z http,tree`", Spread(run[0] for run in theirs) / time, 20, count)
    table.note("Time, of libpcap's only reading it", (time / Spread(run[0] for run in reading)).show(ratio))
    table.at_most("Peak memory", Spread(run[1] for run in ours), 20e6, megabytes)
    table.check("Responses that tshark counts", count(answers), "the same", answers == calls)
