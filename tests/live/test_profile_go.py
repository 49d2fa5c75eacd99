"""Profiles from a Go program's own net/http/pprof. TALKMAP_TEST_GOS may name more Go compilers, with colons between."""
import json
import os
import subprocess
import time

import pytest

from api_schema import described
from sandbox import wait_until

from .daemon import Daemon
from .harness import PROGRAMS, only
from .profiles import Profile, ready

pytestmark = only("ebpf")
COMPILERS = ["go", *filter(None, os.environ.get("TALKMAP_TEST_GOS", "").split(":"))]


def compile_go(compiler, source, output):
    subprocess.run([compiler, "build", "-ldflags=-s -w", "-o", output, source], check=True,
                   env=os.environ | {"CGO_ENABLED": "0"})
    return output


@pytest.fixture(scope="module", params=COMPILERS)
def program(request, tmp_path_factory):
    return compile_go(request.param, PROGRAMS / "pprofiled.go", tmp_path_factory.mktemp("go") / "goshop")


def start(bench, program, *traits):
    return ready(bench.sandbox.start(program, *traits))


def ask(bench, process, event, *flags):
    return subprocess.run([bench.binary, "profile", f"--pid={process.pid}", f"--event={event}", "--format=json",
                           *flags],
                          capture_output=True, text=True, timeout=60,
                          env=os.environ | {"http_proxy": "http://127.0.0.1:9"})


def take(*arguments):
    result = ask(*arguments)
    assert result.returncode == 0, result.stderr
    return Profile(json.loads(result.stdout))


def refusal(*arguments):
    result = ask(*arguments)
    assert result.returncode == 1, result.stderr
    return result.stderr


def post(daemon, event, status=201, **fields):
    return daemon.api("/tasks", "POST", {"type": "PPROF", "service": "goshop", "event": event} | fields, status)


def ended(daemon, task):
    wait_until("the task's end", lambda: daemon.task(task)["end"])
    return described(daemon.task(task), "Task")


def profile_of(daemon, task):
    assert ended(daemon, task)["state"] == "done", daemon.task(task)["error"]
    return Profile(described(daemon.api(f"/tasks/{task['id']}/profile"), "Profile"))


def test_all_seven_kinds_of_two_processes_leave_no_trace_on_the_map(bench, program):
    processes = [start(bench, program, "rates", "mute=127.0.0.1:700%d" % n, "pprof=:710%d" % n) for n in range(2)]
    daemon = Daemon(bench)
    tasks = {event: post(daemon, event, duration="1s") for event in ("CPU", "BLOCK", "MUTEX")}
    tasks |= {event: post(daemon, event) for event in ("HEAP", "ALLOCS", "GOROUTINE", "THREADCREATE")}
    taken = {event: profile_of(daemon, task) for event, task in tasks.items()}

    for profile in taken.values():
        assert {(stack["pid"], stack["process"]) for stack in profile.stacks} == {(p.pid, "goshop") for p in processes}
        assert profile.document["method"] == "net/http/pprof"
    assert taken["CPU"].count("main.pricing", "main.inlined") and taken["CPU"].document["frequency"] == 100
    for event in "BLOCK", "MUTEX":
        assert taken[event].count("main.ledger") and not taken[event].count("main.early")
    for event in "HEAP", "ALLOCS":
        assert sum(stack["bytes"] for stack in taken[event].under("main.remember")) == 2 * (32 << 20)
    frame = next(frame for frame in taken["HEAP"].document["frames"] if frame["name"] == "main.remember")
    assert "func remember" in (PROGRAMS / "pprofiled.go").read_text().splitlines()[frame["line"] - 1]
    assert frame["file"].endswith("/pprofiled.go")
    assert taken["GOROUTINE"].count("main.parked") == 202
    assert not daemon.topology().edges


def test_a_stopped_task_ends_at_once_and_keeps_what_there_is(bench, program):
    start(bench, program, "rates", "pprof=127.0.0.1:6060")
    daemon = Daemon(bench)
    tasks = [post(daemon, event, duration="15m") for event in ("CPU", "MUTEX")]
    assert "already in use" in ended(daemon, post(daemon, "CPU", duration="15m", start="+300ms"))["error"]
    stuck = post(daemon, "HEAP", url="localhost:6060/stuck/")
    began = time.monotonic()
    for task in *tasks, stuck:
        daemon.stop_task(task)
    assert time.monotonic() - began < 15
    assert profile_of(daemon, tasks[0]).count("main.pricing") and profile_of(daemon, tasks[1]).count("main.ledger")
    assert "did not answer in time" in ended(daemon, stuck)["error"]


def test_requests_are_checked(bench, program):
    start(bench, program)
    other = bench.server(8000)
    daemon = Daemon(bench)
    for event, fields, cause in [
        ("CPU", {}, "needs a duration"), ("BLOCK", {"duration": "901s"}, "at most 15m"),
        ("HEAP", {"duration": "1s"}, "snapshot"), ("WALL", {}, "ALLOCS or THREADCREATE"),
        ("HEAP", {"url": "http://example.test:6060"}, "own sockets"), ("HEAP", {"url": "file:///a"}, "url must be"),
        ("HEAP", {"url": "http://me:pw@127.0.0.1/"}, "no user"),
        ("HEAP", {"service": "server.py"}, f"{other.pid} is not a Go"),
    ]:
        assert cause in post(daemon, event, 400, **fields)["error"]
    assert "ListenAndServe" in ended(daemon, post(daemon, "HEAP"))["error"]


def test_listeners_that_are_not_http_are_spared(bench, program):
    process = start(bench, program, "greets=127.0.0.1:7001", "mute=127.0.0.1:7002", "web=127.0.0.1:7003",
                    "mute=127.0.0.1:5432", "tls=:7004", "mute=:7005")
    daemon = Daemon(bench)
    for _ in range(2):
        assert profile_of(daemon, post(daemon, "GOROUTINE")).count("main.parked")
    process.kill()
    assert [line.split()[0] for line in process.stdout] == ["127.0.0.1:7001", "127.0.0.1:7002"]


def test_only_its_own_sockets_are_asked(bench, program):
    process = start(bench, program, "pprof=:7001", "pprof=127.0.0.1:7003")
    other = start(bench, program, "mute=127.0.0.1:7002", "mute=127.0.0.1:7003")
    for url in "localhost:7001", "http://127.0.0.2:7001/debug/pprof", "http://127.0.0.1:7001/debug/pprof/heap":
        assert take(bench, process, "goroutine", f"--url={url}").count("main.parked")
    for url, cause in [("127.0.0.1:7002", "does not listen"), ("192.0.2.99:7001", "does not listen"),
                       ("127.0.0.1:7003", "shares port 7003"), ("127.0.0.1:7001/moved", "no redirect"),
                       ("127.0.0.1:7001/bomb", "too large"), ("127.0.0.1:7001/other", "status 500\n")]:
        assert cause in refusal(bench, process, "heap", f"--url={url}")
    assert "shares the port" in refusal(bench, start(bench, program, "pprof=:7004", "fork"), "goroutine")
    other.kill()
    assert not other.stdout.read()


def test_what_is_lacking_comes_with_the_line_to_add(bench, program, tmp_path):
    process = start(bench, program, "pprof=127.0.0.1:6060")
    assert "runtime.SetMutexProfileFraction(" in refusal(bench, process, "mutex", "--duration=15m")
    assert "runtime.SetBlockProfileRate(" in refusal(bench, process, "block", "--duration=100ms")
    (tmp_path / "bare.go").write_text('package main\nimport "os"\n'
                                      'func main() { os.Stdout.WriteString("ready\\n"); os.Stdin.Read([]byte{0}) }')
    bare = start(bench, compile_go("go", tmp_path / "bare.go", tmp_path / "bare"))
    assert 'import _ "net/http/pprof"' in refusal(bench, bare, "goroutine")
    for lacking in bare, start(bench, program, "web=127.0.0.1:7001"):
        heap = take(bench, lacking, "heap", "--duration=100ms")
        assert "ListenAndServe" in heap.notes and heap.document["method"] != "net/http/pprof"
    assert take(bench, process, "cpu", "--duration=100ms").document["method"] != "net/http/pprof"


def test_a_cpu_profile_may_outlast_the_write_timeout(bench, program):
    process = start(bench, program, "rates", "timeout", "pprof=127.0.0.1:6060")
    profile = take(bench, process, "cpu", "--url=localhost:6060", "--duration=2100ms")
    assert profile.count("main.pricing") and profile.seconds >= 2.1


def test_diff_reads_gos_own_files(bench, program, tmp_path):
    start(bench, program, "pprof=127.0.0.1:6060")
    busy = start(bench, program, "rates", "pprof=127.0.0.1:6061")
    bench.sandbox.start("curl", "-s", "-o", tmp_path / "old", "127.0.0.1:6060/debug/pprof/goroutine").wait()
    ask(bench, busy, "goroutine", "--format=pprof", "-o", tmp_path / "new")
    changes = json.loads(subprocess.check_output([bench.binary, "diff", "--format=json", "old", "new"], cwd=tmp_path))
    assert "main.ledger" in [row["name"] for row in changes["grew"]]
    assert "main.parked" in [row["name"] for row in changes["shrank"]]
