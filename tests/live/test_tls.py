"""--tls: plaintext on the right edge, once. A probe is on a file, so every program here runs a private copy."""
import glob
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from sandbox import SEARCH_PATH, wait_until

from .harness import PROGRAMS
from .tls_programs import make_certificate_and_go_peer

PORTS = (8201, 8202)
SERVERS = {"blocking": "tls_peer.py blocking-server", "asyncio": "tls_peer.py asyncio-server",
           "node": "node tls_peer.js server", "go": "go-peer server"}
# Kind: the command and its connections to each port.
CLIENTS = {"blocking": ("tls_peer.py blocking-client", 1), "asyncio": ("tls_peer.py asyncio-client", 4),
           "node": ("node tls_peer.js client", 4), "go": ("go-peer client", 4), "go2": ("go-peer client2", 4),
           "both": ("tls_peer.py asyncio-both", 4), "load": ("go-peer load", 4)}
NGINX = """daemon off; master_process off; pid nginx.pid; error_log stderr; events {}
http { access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
       scgi_temp_path .; ssl_certificate cert.pem; ssl_certificate_key key.pem; ssl_protocols TLSv1.2 TLSv1.3;
       server { listen 127.0.0.1:8503 ssl http2; return 503 "pool exhausted"; } }
"""


@pytest.fixture
def capture():
    return "ebpf"


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    if os.uname().machine != "x86_64":
        pytest.skip("--tls needs x86-64")
    folder = tmp_path_factory.mktemp("tls")
    shutil.copy(glob.glob("/usr/lib/*/libssl.so.3")[0], folder)
    shutil.copy(shutil.which("node"), folder)
    make_certificate_and_go_peer(folder)
    return folder


class Peers:
    """Starts programs in `inside`, the cgroup that is watched, or in `outside`."""

    def __init__(self, bench, private):
        self.bench, self.sandbox, self.private = bench, bench.sandbox, private
        self.inside, self.outside = self.sandbox.add_cgroup("inside"), self.sandbox.add_cgroup("outside")
        for path in (private / "cert.pem", private / "key.pem", PROGRAMS / "tls_peer.py", PROGRAMS / "tls_peer.js"):
            shutil.copy(path, self.sandbox.folder)

    def start(self, command, *arguments, watched=True):
        program, *words = command.split()
        if program.endswith(".py"):
            words = [sys.executable, "-IS", program, *words]
        else:
            words = [self.private / program if (self.private / program).exists() else program, *words]
        return self.sandbox.start("env", f"LD_LIBRARY_PATH={self.private}", *words, *arguments,
                                  cgroup=self.inside if watched else self.outside)

    def assert_private(self, process):
        paths = {line.split()[-1] for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines()}
        probed = [Path(path) for path in paths if Path(path).name.startswith(("libssl", "libnode", "node", "go-peer"))]
        assert probed and all(path.parent == self.private for path in probed), probed

    def server(self, kind, ports=PORTS, **place):
        process = self.start(SERVERS[kind], *ports, **place)
        assert process.stdout.readline() == "listening\n"
        self.assert_private(process)
        return process

    def client(self, kind, ports=PORTS, **place):
        """Returns a function that has it make calls, and gives their number for each port."""
        command, connections = CLIENTS[kind]
        process = self.start(command, *ports, **place)

        def call(times, size=0, anew=False):
            print(times, size, *["anew"][:anew], file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"
            return times * connections

        call(0)
        self.assert_private(process)
        call.pid = process.pid
        return call

    def map(self, *flags):
        return self.bench.map("--tls", *flags, cgroups=[self.inside])

    def tail(self, *flags):
        return self.bench.tail("--tls", *flags, cgroups=[self.inside])


@pytest.fixture
def peers(bench, private):
    return Peers(bench, private)


def assert_calls(topology, calls, ports=PORTS, protocol="http1"):
    for port in ports:
        edge = topology.edge(port, tls=True, protocol=protocol, calls=calls, unanswered=0,
                             status={str(port % 1000): calls})
        assert not edge.get("tls_unread")
    topology.assert_exact()


@pytest.mark.parametrize("server, client, watched", [
    ("blocking", "blocking", "both"), ("asyncio", "node", "server"), ("asyncio", "node", "client"),
    ("node", "asyncio", "server"), ("node", "asyncio", "client"), ("node", "node", "both"),
    ("go", "go", "server"), ("go", "go", "client"), ("go", "go2", "both"), ("go", "go2", "server")])
def test_each_call_once_on_its_own_edge(peers, server, client, watched):
    """Connections come and go, so addresses of sessions are reused; they are concurrent, and alike in their sizes."""
    peers.server(server, watched=watched != "client")
    call = peers.client(client, watched=watched != "server")
    with peers.map("--buffer-size", "64M") as topology:
        calls = call(5, anew=True) + call(20) + call(1, 1_000_000) + call(2)
    assert_calls(topology, calls, protocol="http2" if client == "go2" else "http1")


def test_both_ends_in_one_thread(peers):
    call = peers.client("both")
    with peers.map() as topology:
        calls = call(3, anew=True) + call(10)
    assert_calls(topology, calls)


@pytest.mark.parametrize("kind", ["asyncio", "node", "go"])
def test_server_with_connections_older_than_the_run(peers, kind):
    peers.server(kind)
    call = peers.client("blocking", watched=False)
    call(1)
    with peers.map() as topology:
        calls = call(10)
    assert_calls(topology, calls)


def test_client_with_connections_older_than_the_run(peers):
    peers.server("blocking", watched=False)
    call = peers.client("blocking")
    call(1)
    with peers.map() as topology:
        calls = call(10)
    assert_calls(topology, calls)


def test_bytes_stay_the_encrypted_ones(peers):
    peers.server("blocking")
    call = peers.client("blocking")
    with peers.bench.map(cgroups=[peers.inside]) as unread, peers.map() as read:
        call(5, 1000)
    for port in PORTS:
        plain = unread.edge(port, tls=True, protocol="tls", calls=0)
        same = ("id", "request_bytes", "response_bytes", "connections")
        read.edge(port, calls=5, **{key: plain[key] for key in same})


def test_nginx_and_curl_give_bodies(peers):
    (peers.sandbox.folder / "nginx.conf").write_text(NGINX)
    nginx = peers.start(shutil.which("nginx", path=SEARCH_PATH), "-p", peers.sandbox.folder, "-c", "nginx.conf")
    peers.sandbox.wait_for_listener(8503)
    peers.assert_private(nginx)
    with peers.tail("--5xx") as samples:
        for flags in ("--http1.1", "--http1.1 --tls-max 1.2", "--http2"):
            assert peers.start(f"curl -sk {flags} https://127.0.0.1:8503/").wait() == 0
    assert [(sample["source"]["name"], sample["target"]["name"], sample["response"]["body"]) for sample in samples] == [
        ("curl", "nginx", "pool exhausted")] * 3


def test_unix_socket(peers):
    peers.server("blocking", [-8201])
    call = peers.client("blocking", [-8201])
    with peers.map("--unix-payload") as topology:
        calls = call(3, anew=True) + call(5)
    assert [(edge["transport"], edge["tls"], edge["status"]) for edge in topology.edges] == [
        ("unix", True, {"201": calls})]


@pytest.mark.parametrize("kind", ["blocking", "go"])
@pytest.mark.parametrize("scope", ["cgroup", "pid", "port"])
def test_no_plaintext_from_outside_the_scope(peers, kind, scope):
    """The outsiders run the very file that is probed. Had the kernel copied their calls, the buffer would overflow."""
    server = peers.server(kind, [8201])
    call = peers.client(kind, [8201])
    peers.server(kind, [8202], watched=scope != "cgroup")
    call_outside = peers.client(kind, [8202], watched=scope != "cgroup")
    flags = {"cgroup": [], "pid": ["--pid", server.pid], "port": ["--port", 8201]}[scope]
    with peers.map("--buffer-size", "256K", *flags) as topology:
        topology.watcher.process.send_signal(signal.SIGSTOP)
        call_outside(20, 20_000)
        calls = call(2)
        topology.watcher.process.send_signal(signal.SIGCONT)
    assert_calls(topology, calls, [8201])
    assert len(topology.edges) == 1


def test_lost_plaintext_is_a_gap(peers):
    peers.server("blocking", [8201])
    call = peers.client("blocking", [8201])
    with peers.map("--buffer-size", "256K") as topology:
        call(1)
        topology.watcher.process.send_signal(signal.SIGSTOP)
        calls = 1 + call(300, 3000)
        topology.watcher.process.send_signal(signal.SIGCONT)
        wait_until("talkmap to catch up", lambda: Path(f"/proc/{topology.watcher.process.pid}/wchan").read_text()
                   .startswith(("do_poll", "do_sys_poll", "poll_schedule")))
        calls += call(5)
    assert topology.capture["lost_events"] > 0 and topology.capture["gaps"] > 0
    assert 0 < topology.edge(8201, tls=True, protocol="http1")["calls"] < calls


def test_unread_edge_says_why(peers):
    """The process in scope only relays the ciphertext."""
    peers.server("blocking", [8201], watched=False)
    peers.start("socat TCP-LISTEN:8202,bind=127.0.0.1 TCP:127.0.0.1:8201")
    peers.sandbox.wait_for_listener(8202)
    call = peers.client("blocking", [8202], watched=False)
    with peers.map() as topology:
        call(3)
    for port in PORTS:
        assert topology.edge(port, tls=True, protocol="tls", calls=0)["tls_unread"]


def test_go_server_under_load_survives_attaching_and_detaching(peers):
    server = peers.server("go", [8201])
    go_on = peers.client("load", [8201])
    for ending in (signal.SIGINT, signal.SIGKILL, signal.SIGINT):
        with peers.map() as topology:
            other = peers.bench.watch("map", "--tls", cgroups=[peers.inside])
            go_on(0)
            other.process.send_signal(ending)
            other.process.wait()
            go_on(0)
        assert topology.edge(8201, tls=True)["calls"] > 0
        go_on(0)
    assert server.poll() is None
