"""Unix stream sockets. tests/vm runs the same workload on other kernels."""
import signal

import pytest

from sandbox import wait_until

from .harness import Topology, only
from .unix_workload import Workload, assert_edges

with_and_without_payload = pytest.mark.parametrize("flags", [[], ["--unix-payload"]], ids=["bytes", "payload"])
NGINX = """daemon off; user root; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
        scgi_temp_path .; server {{ listen 127.0.0.1:8000; location / {{ proxy_pass http://unix:{folder}/app; }} }} }}
"""
APPLICATION = """import http.server, socketserver
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b"HTTP/1.0 200 OK\\r\\nContent-Length: 2\\r\\n\\r\\nok")
socketserver.UnixStreamServer("{folder}/app", Handler).serve_forever()
"""


def start(bench, **cgroups):
    return Workload(lambda name, *arguments: bench.script("unix_peer.py", name, *arguments,
                                                          cgroup=cgroups.get(name.removesuffix(".py"))))


@only("ebpf")
@with_and_without_payload
def test_every_way_of_talking(bench, flags):
    workload = start(bench)
    workload.before_the_run()
    with bench.map("--buffer-size", "64M", *flags) as topology:
        workload.during_the_run()
    assert_edges(topology, workload.wanted, flags)
    topology.assert_exact()


@only("ebpf")
@with_and_without_payload
@pytest.mark.parametrize("end", ["client", "server"])
def test_pid_matches_either_end(bench, end, flags):
    workload = start(bench)
    with bench.map("--pid", getattr(workload, end).pid, *flags) as topology:
        workload.hold("short", 300, 1)
        workload.hold("greeting", 20, 0)
    assert_edges(topology, workload.wanted, flags)


@only("ebpf")
def test_pid_leaves_others_out(bench):
    workload = start(bench)
    with bench.map("--pid", bench.sandbox.start("cat").pid, "--unix-payload") as topology:
        workload.hold("kept", 1, 3)
        workload.hold("splice", 1, 3)
    assert topology.edges == []


@only("ebpf")
@with_and_without_payload
@pytest.mark.parametrize("inside, ends", [("caller", ("caller.py", None)), ("service", ("unknown", "service.py"))])
def test_peer_outside_the_cgroup_is_not_named(bench, inside, ends, flags):
    cgroup = bench.sandbox.add_cgroup("inside")
    workload = start(bench, **{inside: cgroup})
    with bench.map(*flags, cgroups=[cgroup]) as topology:
        workload.hold("short", 300, 1)
        workload.hold("vectors", 2, 3)
        workload.hold("oneway", 50, 1)
    assert_edges(topology, workload.wanted, flags, ends)
    assert [node["name"] for node in topology.nodes.values() if node["kind"] == "process"] == [f"{inside}.py"]


@only("ebpf")
@with_and_without_payload
def test_totals_are_exact_after_a_stop(bench, flags):
    workload = start(bench)
    watcher = bench.watch("map", "--format", "json", "--buffer-size", "256K", *flags)
    watcher.process.send_signal(signal.SIGSTOP)
    workload.hold("kept", 1, 5000)
    workload.hold("short", 3000, 1)
    workload.hold("splice", 2, 3)
    watcher.process.send_signal(signal.SIGCONT)
    topology = Topology().load(watcher.stop())
    assert topology.capture["lost_events"] > 0
    for edge in topology.edges:
        edge["calls"] = 0  # some were lost
    assert_edges(topology, workload.wanted, payload=False)


@only("ebpf")
def test_samples(bench):
    workload, kinds = start(bench), ["plain", "vectors", "peek", "splice", "mixed", "sendfile"]
    with bench.tail("--5xx", "--unix-payload") as samples:
        for kind in kinds:
            workload.hold(kind, 1, 1)
    assert {sample["uri"]: sample["response"]["body"].rstrip(".") for sample in samples} == {
        f"/{kind}": kind for kind in kinds}


@only("ebpf")
def test_nginx_to_an_application(bench):
    folder = bench.sandbox.folder
    (folder / "nginx.conf").write_text(NGINX.format(folder=folder))
    (folder / "shop.py").write_text(APPLICATION.format(folder=folder))
    bench.script("", "shop.py")
    bench.sandbox.start("nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf")
    bench.sandbox.wait_for_listener(8000)
    wait_until("the application", lambda: "/app" in bench.sandbox.run("ss", "-Hlx"))
    with bench.map("--unix-payload") as topology:
        bench.client(8000).call(times=20)
    topology.edge(None, caller="nginx", callee="shop.py", path=f"{folder}/app", calls=20, connections=20,
                  response_bytes=20 * 40)


@only("pcap")
def test_pcap_says_that_it_cannot_see_them(bench):
    workload = start(bench)
    with bench.map() as topology:
        workload.hold("plain", 1, 1)
    assert topology.edges == []
    assert "unix" in topology.capture["unseen"]
