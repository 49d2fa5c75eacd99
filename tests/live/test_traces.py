"""Links through eBPF, and TRACE tasks. How often an inference is right is the benchmark's to measure."""
import contextlib
import glob
import json
import shutil
import subprocess
import sys

import pytest

from api_schema import described
from otlp import Collector, decode
from sandbox import wait_until

from .daemon import Daemon
from .harness import PROGRAMS, only
from .tls_programs import make_certificate

REQUESTS = 24
NGINX = """daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
       scgi_temp_path .; server { listen 127.0.0.1:8080 http2; location / { proxy_pass http://127.0.0.1:9000; } } }
"""


@pytest.fixture
def capture():
    return "ebpf"


def start_chain(bench, kind="threads", place=8080):
    bench.server(9000, "backend.py")
    assert bench.script("middle.py", "middle.py", kind, place, 9000).stdout.readline() == "listening\n"


def ask(bench, query="delay=20", *flags, first=1, last=REQUESTS, scheme="http", wrapper=()):
    bench.sandbox.run(*wrapper, "curl", "-sk", "--no-progress-meter", "--parallel", "--parallel-immediate",
                      "--parallel-max", 8, *flags, f"{scheme}://127.0.0.1:8080/in/[{first}-{last}]?{query}")


@contextlib.contextmanager
def tracing(bench, *flags):
    watcher, trees = bench.watch("trace", "--format", "jsonl", *flags), []
    yield trees
    trees.extend(map(json.loads, watcher.stop().splitlines()))


def links(trees):
    """Each call that has a parent, as its URI or endpoint, its parent's URI, the link and whether that is certain."""
    uris = {span["id"]: span["uri"] for tree in trees for span in tree["spans"]}
    return sorted((span["uri"] or span["endpoint"], uris[span["parent"]], span["link"], span["certain"])
                  for tree in trees for span in tree["spans"] if span["parent"])


def by_thread(query="delay=20"):
    return sorted((f"/out/{n}?{query}", f"/in/{n}?{query}", "thread", True) for n in range(1, REQUESTS + 1))


@pytest.mark.smoke
def test_a_thread_proves_its_calls_and_a_timer_has_no_parent(bench):
    start_chain(bench)
    with tracing(bench) as trees:
        ask(bench)
    assert links(trees) == by_thread()
    assert "/timer" in [tree["spans"][0]["uri"] for tree in trees]


def test_a_call_in_another_protocol(bench):
    bench.sandbox.start("redis-server", "--bind", "127.0.0.1", "--save", "", "--logfile", "/dev/null")
    bench.sandbox.wait_for_listener(6379)
    start_chain(bench)
    with tracing(bench) as trees:
        ask(bench, "cache=1")
    assert links(trees) == sorted(by_thread("cache=1") + [("GET", *link[1:]) for link in by_thread("cache=1")])


def test_a_refused_connect_is_not_where_a_failure_begins(bench):
    start_chain(bench)
    with bench.map("--traces") as topology, tracing(bench, "--uri", "^/in") as trees:
        ask(bench, "refused", last=1)
        ask(bench, "refused&retry", last=1)
    assert [tree["spans"][0].get("connect_failed") for tree in trees] == [True, None]
    topology.edge(8080, errors=1, failures_begun=0, failures_passed_on=1)


def test_a_proxy_of_http2_passes_each_stream_on(bench):
    bench.server(9000, "backend.py")
    (bench.sandbox.folder / "nginx.conf").write_text(NGINX)
    bench.sandbox.start("nginx", "-p", ".", "-c", "nginx.conf", "-e", "stderr")
    bench.sandbox.wait_for_listener(8080)
    uris = [f"/in?delay={delay}" for delay in (50, 100, 150, 200)]
    with tracing(bench) as trees:
        bench.sandbox.run("h2load", "-n4", "-m4", *(f"http://127.0.0.1:8080{uri}" for uri in uris))
    assert [(uri, parent, certain) for uri, parent, _, certain in links(trees)] == [
        (uri, uri, False) for uri in sorted(uris)]


def test_a_request_on_a_unix_socket(bench):
    start_chain(bench, place="middle.sock")
    with tracing(bench, "--unix-payload") as trees:
        ask(bench, "delay=20", "--unix-socket", "middle.sock")
    assert links(trees) == by_thread()


def test_a_request_inside_tls(bench):
    sandbox = bench.sandbox
    shutil.copy(glob.glob("/usr/lib/*/libssl.so.3")[0], sandbox.folder)
    make_certificate(sandbox.folder)
    private, inside = ["env", f"LD_LIBRARY_PATH={sandbox.folder}"], sandbox.add_cgroup("inside")
    bench.server(9000, "backend.py")
    middle = sandbox.start(*private, sys.executable, "-IS", PROGRAMS / "middle.py", "tls", 8080, 9000, cgroup=inside)
    assert middle.stdout.readline() == "listening\n"
    watcher = bench.watch("trace", "--format", "jsonl", "--tls", cgroups=[inside])
    ask(bench, scheme="https", wrapper=private)
    assert links(list(map(json.loads, watcher.stop().splitlines()))) == by_thread()


@only("ebpf", "pcap")
def test_an_event_loop_is_never_proof(bench):
    start_chain(bench, "loop")
    with tracing(bench) as trees:
        ask(bench)
    assert {certain for *_, certain in links(trees)} == {False}
    assert sum(span["uri"].startswith("/out/") for tree in trees for span in tree["spans"]) == REQUESTS


def test_a_goroutine_proves_its_calls(bench, checkout):
    subprocess.run(["go", "build", "-o", "front", checkout / "tools/benchmark/services/front.go"], check=True,
                   cwd=bench.sandbox.folder, env={"HOME": "/tmp", "PATH": "/usr/bin", "CGO_ENABLED": "0"})
    bench.server(9000, "backend.py")
    bench.sandbox.start("./front", "sockets")
    bench.sandbox.wait_for_listener(8080)
    with tracing(bench) as trees:
        ask(bench, "")
    # The timer's goroutine has no request, like those of net/http's client, so its calls may be guessed at.
    assert not any(certain for uri, *_, certain in links(trees) if uri == "/timer/0")
    assert [(uri, parent.rstrip("?"), *rest) for uri, parent, *rest in links(trees) if uri != "/timer/0"] == sorted(
        (f"/{step}/{n * 7919 % 100003}", f"/in/{n}", "goroutine", True) for step in "abc"
        for n in range(1, REQUESTS + 1))


def test_the_daemon_keeps_and_exports_the_traces_of_its_samples(bench):
    start_chain(bench)
    with Collector() as collector:
        daemon = Daemon(bench, "--5xx", "--otlp-endpoint", collector.url)
        ask(bench, "status=200", last=3)
        ask(bench, "status=503&text=dry", last=1)
        wait_until("the export", lambda: collector.posts)
    [listed] = daemon.api("/traces?service=backend.py")["traces"]
    assert [sample["trace_id"] for sample in daemon.samples()] == [listed["trace_id"]] * 2
    assert [(span["service.name"], span["kind"][10:]) for span in decode(collector.posts[0]["body"])] == [
        ("curl", "CLIENT"), ("middle.py", "SERVER"), ("middle.py", "CLIENT"), ("backend.py", "SERVER")]
    daemon.stop()
    daemon.start()
    document = described(daemon.api(f"/traces/{listed['trace_id']}"), "Trace")
    assert document["spans"][1]["response"]["body"] == "dry"
    daemon.stop()


def test_a_failing_export_is_not_traced_in_turn(bench):
    start_chain(bench)
    daemon = Daemon(bench, "--traces", "--5xx")
    ask(bench, "status=503", last=1)
    agent = "talkmap-otlp/" + daemon.api("/whoami")["version"]
    bench.sandbox.run("curl", "-s", "-A", agent, "http://127.0.0.1:9000/v1/traces?status=503")
    assert daemon.topology().edges and len(daemon.api("/traces")["traces"]) == 1
    daemon.stop()


def start_trace_task(daemon, **fields):
    return described(daemon.start_task(type="TRACE", service="middle.py", duration="1m", **fields), "Task")


def milliseconds_in(daemon, path, *names):
    lines = [line.rpartition(" ") for line in daemon.request("GET", f"/api/v1{path}&format=folded")[1].splitlines()]
    return [sum(int(weight) for stack, _, weight in lines if name in stack) / 1000 for name in names]


@pytest.mark.alone
def test_a_trace_task_keeps_the_stacks_of_slow_requests_alone(bench):
    start_chain(bench)
    daemon = Daemon(bench)
    task = start_trace_task(daemon, min_duration="250ms", endpoint="GET /in/{id}", max_traces=2)
    ask(bench, "spin=20", last=4)
    for number in range(3):
        ask(bench, "spin=200&delay=300", first=number, last=number)
    wait_until("the task's end", lambda: daemon.task(task)["state"] == "done")
    listed = daemon.api(f"/traces?task={task['id']}")["traces"]
    assert len(listed) == len(daemon.api("/traces")["traces"]) == 2 and daemon.samples() == []
    request, call = daemon.api(f"/traces/{listed[0]['trace_id']}")["spans"]
    assert (request["uri"], request["profiled"], "profiled" in call) == ("/in/1?spin=200&delay=300", True, False)

    path = f"/traces/{listed[0]['trace_id']}/spans/{request['id']}/profile?children="
    names = ("", "compute_price", "ask_next_tier")
    assert milliseconds_in(daemon, path + "include", *names) == pytest.approx(
        [request["duration_ms"], 200, 300], abs=60)
    assert milliseconds_in(daemon, path + "exclude", *names) == pytest.approx([request["self_ms"], 200, 0], abs=60)
    assert milliseconds_in(daemon, f"/tasks/{task['id']}/profile?", *names[1:], "tick") == pytest.approx(
        [400, 600, 0], abs=120)
    assert described(daemon.api(path + "include"), "Profile")["notes"] == []

    shown = subprocess.check_output([bench.binary, "task", "show", task["id"], "--daemon", f"127.0.0.1:{daemon.port}",
                                     "--token-file", daemon.data / "viewer.token"], text=True)
    assert "compute_price" in shown and shown.count("backend.py  GET /out/{id}") == 2
    daemon.stop()


def test_a_stopped_trace_task_keeps_what_it_has_and_admits_a_shared_thread(bench):
    start_chain(bench, "loop")
    daemon = Daemon(bench)
    other, task = (start_trace_task(daemon, min_duration=100, endpoint=name) for name in ("/elsewhere", "/in/1"))
    ask(bench, "delay=200", last=2)
    wait_until("the trace", lambda: daemon.api("/traces")["traces"])
    assert [daemon.stop_task(each)["state"] for each in (other, task)] == ["done", "done"]
    [listed] = daemon.api("/traces")["traces"]
    profile = daemon.api(f"/traces/{listed['trace_id']}/spans/{listed['root']['id']}/profile")
    assert "also ran other requests" in str(profile["notes"])
    assert "No request was slow enough." in daemon.api(f"/tasks/{other['id']}/profile")["notes"]
    running = start_trace_task(daemon)
    daemon.stop()
    daemon.start()
    assert daemon.task(running)["state"] == "interrupted"
    daemon.stop()


@only("pcap")
def test_a_trace_task_needs_ebpf(bench):
    start_chain(bench)
    daemon = Daemon(bench)
    task = {"type": "TRACE", "pid": bench.server(9001).pid, "duration": "1m"}
    for fields, cause in (({}, "needs eBPF"), ({"dump_period": "2s"}, "from 1ms to 1s"),
                          ({"max_traces": 0}, "max_traces")):
        assert cause in daemon.api("/tasks", "POST", task | fields, 400)["error"]
    daemon.stop()
