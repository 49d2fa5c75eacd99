"""No outage looks healthy, whichever end is watched."""
import glob
import os
import shutil
import socket
import subprocess
import sys
import time

import pytest

from sandbox import wait_until

from .harness import PROGRAMS, only
from .test_streams import SERVER, lay_out
from .tls_programs import make_certificate

HEALTHY = {"errors": 0, "aborted": 0, "abandoned": 0, "unanswered": 0, "trouble": []}


class Pair:
    """programs/outages.py at both ends. Both run a private copy of libssl, if the sandbox has one."""

    def __init__(self, bench, kind="tcp", host="127.0.0.1", *flags, client_kind=None, **client_place):
        def start(role, *arguments, **place):
            shutil.copy(PROGRAMS / "outages.py", bench.sandbox.folder / f"{role}.py")
            return bench.sandbox.start("env", f"LD_LIBRARY_PATH={bench.sandbox.folder}", sys.executable, "-IS",
                                       f"{role}.py", role, *arguments, **place)

        self.server = start("server", kind, host, *flags)
        self.client = start("client", client_kind or kind, host, **client_place)
        assert self.server.stdout.readline() == "listening\n"
        self.order()

    def order(self, *paths):
        print(*paths, file=self.client.stdin, flush=True)
        assert self.client.stdout.readline() == "done\n"

    def talk(self, *paths):
        self.order(*paths)
        assert [self.server.stdout.readline() for _ in paths] == ["finished\n"] * len(paths)


def apart(bench, watched, *flags):
    """A pair whose ends are like two machines, and the scope."""
    far, namespaces = lay_out(bench, watched)
    return Pair(bench, "tcp", SERVER, *flags, namespace=far), {"namespaces": namespaces}


def tls_pair(bench):
    make_certificate(bench.sandbox.folder)
    shutil.copy(glob.glob("/usr/lib/*/libssl.so.3")[0], bench.sandbox.folder)
    return Pair(bench, "tls")


def kernel_counter(bench, name, namespace):
    names, values = (line.split() for line in bench.sandbox.run("head", "-2", "/proc/net/netstat",
                                                                namespace=namespace).splitlines())
    return int(values[names.index(name)])


def assert_sums(topology, **wanted):
    """pcap may miss the owner of a brief connection, which then has an edge of its own."""
    assert {key: sum(edge[key] for edge in topology.edges) for key in wanted} == wanted


def assert_failures(topology, port=8000, **wanted):
    """Of one connection each for /give_up, /half_close, /close, /reset and /leave."""
    wanted = {"calls": 10, "abandoned": 1, "aborted": 2, "errors": 2, "unanswered": 0} | wanted
    if topology.capture["backend"] == "pcap":
        assert_sums(topology, **wanted)
    else:
        topology.edge(port, **wanted)
    topology.assert_exact()


FAILURES = ["/give_up", "/half_close", "/close", "/reset", "/leave"]


@pytest.mark.parametrize("watched", ["both", "server", "client"])
def test_who_left_and_when(bench, watched):
    pair, scope = apart(bench, watched)
    with bench.map(**scope) as topology:
        pair.talk(*FAILURES)
    assert_sums(topology, connections=5, slow_connects=0)
    edge = topology.edges[0]
    assert 0 < edge["connect_ms"]["max"] < 900
    if (bench.capture, watched) == ("ebpf", "client") and edge["unanswered"]:
        # The late answer found no socket, and so passed no hook.
        assert_failures(topology, calls=9, abandoned=0, unanswered=1, resets=1)
    else:
        assert_failures(topology, resets=2)


@only("ebpf")
def test_with_the_pid_of_the_callee(bench):
    pair = Pair(bench)
    with bench.map("--pid", pair.server.pid) as topology:
        pair.talk(*FAILURES)
    assert_failures(topology, resets=2)


@only("ebpf")
def test_on_a_unix_socket(bench):
    pair = Pair(bench, "unix", "app.sock")
    with bench.map("--unix-payload") as topology:
        pair.talk(*FAILURES)
    assert_failures(topology, None, status={"200": 10})


@only("ebpf")
@pytest.mark.parametrize("watched", ["both", "server"])
def test_inside_tls(bench, watched):
    pair = tls_pair(bench)
    with bench.map("--tls", *["--pid", pair.server.pid] * (watched == "server")) as topology:
        pair.talk(*FAILURES)
    assert_failures(topology, tls=True, status={"200": 10})


@only("ebpf")
def test_a_touched_library_keeps_its_probes_and_a_written_one_is_counted(bench):
    pair, library = tls_pair(bench), bench.sandbox.folder / "libssl.so.3"
    with bench.map("--tls") as topology:
        for _ in range(3):
            subprocess.run(["touch", library], check=True)
            pair.talk(*["/"] * 10)
        library.open("r+b").close()
    topology.edge(8000, calls=60, **HEALTHY)
    assert topology.capture["limits_hit"] == {"tls_interrupted": 1}


@pytest.mark.parametrize("watched", ["server", "client"])
def test_a_full_accept_queue(bench, watched):
    pair, scope = apart(bench, watched, "crowded")
    with bench.map(**scope) as topology:
        pair.order("/knock")
        print("/", file=pair.client.stdin, flush=True)
        wait_until("a dropped SYN", lambda: kernel_counter(bench, "ListenOverflows", bench.sandbox.namespace))
        print("\n", file=pair.server.stdin, flush=True)
        assert pair.client.stdout.readline() == "done\n"
    assert_sums(topology, calls=2, connections=2, slow_connects=1)
    [edge] = (edge for edge in topology.edges if edge["trouble"])
    assert edge["trouble"] == ["slow_connects"] and edge["connect_ms"]["max"] > 900


def test_a_hung_server_and_a_connect_that_never_ends(bench):
    pair = Pair(bench, "tcp", "127.0.0.1", "crowded")
    print(file=pair.server.stdin, flush=True)
    with bench.map() as topology:
        pair.order("/hang", "/knock", "/knock")
        time.sleep(5.2)  # a request is waiting after 5 s
    assert_sums(topology, waiting=1, slow_connects=1, connections=2)


@only("ebpf")
def test_a_unix_socket_that_is_gone_or_refuses(bench):
    knock = "import socket, sys; [socket.socket(socket.AF_UNIX).connect_ex(path) for path in sys.argv[1:]]"
    with socket.socket(socket.AF_UNIX) as stale:
        stale.bind(str(bench.sandbox.folder / "stale.sock"))
    with bench.map("--unix-payload") as topology:
        bench.sandbox.run(sys.executable, "-ISc", knock, "gone.sock", "gone.sock", "stale.sock", "/run/nscd/gone")
    assert {edge["path"]: (edge["failed_connects"], edge["connections"], edge["trouble"]) for edge in topology.edges} \
        == {"gone.sock": (2, 0, ["failed_connects"]), "stale.sock": (1, 0, ["failed_connects"])}


@pytest.mark.skipif(not os.path.exists("/proc/sys/net/mptcp"), reason="this kernel has no Multipath TCP")
@only("ebpf")
@pytest.mark.parametrize("client_kind", ["tcp", "mptcp"])
def test_the_pid_of_a_multipath_listener(bench, client_kind):
    pair = Pair(bench, "mptcp", client_kind=client_kind)
    with bench.map("--pid", pair.server.pid) as topology:
        pair.talk("/", "/", "/")
    topology.edge(8000, caller="client.py", callee="server.py", calls=6, connections=3, **HEALTHY)
    topology.assert_exact()


HANDSHAKE = """
import contextlib, socket, ssl, sys, threading
serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
serving.load_cert_chain(*sys.argv[2:])
calling = ssl.create_default_context()
calling.maximum_version = ssl.TLSVersion[sys.argv[1]]
listener = socket.create_server(("127.0.0.1", 8000))
def serve():
    with contextlib.suppress(OSError):
        serving.wrap_socket(listener.accept()[0], server_side=True)
threading.Thread(target=serve).start()
with contextlib.suppress(ssl.SSLCertVerificationError):
    calling.wrap_socket(socket.create_connection(("127.0.0.1", 8000)), server_hostname="shop.test")
"""


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_a_certificate_that_the_client_refuses(bench, version):
    make_certificate(bench.sandbox.folder)
    with bench.map() as topology:
        bench.sandbox.run(sys.executable, "-ISc", HANDSHAKE, version, "cert.pem", "key.pem")
    topology.edge(8000, protocol="tls", calls=0, refused_logins=1, trouble=["refused_logins"],
                  login_error='TLS handshake: the client sent "unknown CA"')
