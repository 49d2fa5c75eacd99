"""--tls: plaintext on the right edge, once."""
import glob
import shutil
import signal
from pathlib import Path

import pytest

from sandbox import SEARCH_PATH, wait_until

from .daemon import Daemon
from .tls_programs import PORTS, Peers, make_certificate_and_go_peer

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
    folder = tmp_path_factory.mktemp("tls")
    shutil.copy(glob.glob("/usr/lib/*/libssl.so.3")[0], folder)
    shutil.copy(shutil.which("node"), folder)
    make_certificate_and_go_peer(folder)
    return folder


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


def test_the_daemon_keeps_calls_and_samples(peers):
    peers.server("blocking")
    call = peers.client("blocking")
    daemon = Daemon(peers.bench, "--tls", cgroups=[peers.inside])
    daemon.start_task({})
    calls = call(3, anew=True)
    wait_until("the samples", lambda: len(daemon.samples()) == calls * len(PORTS))
    assert all(sample["tls"] for sample in daemon.samples())
    assert_calls(daemon.topology(), calls)
    daemon.stop()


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
    assert all(sample["tls"] for sample in samples)


def test_through_a_connect_proxy(peers):
    peers.server("blocking", [8201], watched=False)
    proxy = peers.start("tls_peer.py proxy 8080", watched=False)
    assert proxy.stdout.readline() == "listening\n"
    peers.client("blocking")  # so that the library is probed before curl starts
    with peers.map() as topology:
        assert peers.start("curl -sk -x http://127.0.0.1:8080 https://127.0.0.1:8201/[1-3]").wait() == 0
    topology.edge(8080, tls=True, protocol="http1", status={"200": 1, "201": 3})


def test_redis(peers):
    server = peers.start("redis-server --port 0 --bind 127.0.0.1 --tls-port 6379 --tls-auth-clients no "
                         "--tls-cert-file cert.pem --tls-key-file key.pem")
    peers.sandbox.wait_for_listener(6379)
    peers.assert_private(server)
    with peers.map() as topology:
        assert peers.start("redis-cli --tls --insecure -r 5 INCR visits").wait() == 0
    topology.edge(6379, tls=True, protocol="redis", status={"OK": 5})


def test_mysql_after_its_switch(peers):
    options = f"--no-defaults --datadir={peers.sandbox.folder}/data --user=root --innodb-log-file-size=4M"
    (peers.sandbox.folder / "data").mkdir()
    server = peers.start(f"mariadbd {options} --skip-grant-tables --bind-address=127.0.0.1 --port=3306 --socket=socket "
                         f"--ssl-cert={peers.private}/cert.pem --ssl-key={peers.private}/key.pem")
    peers.sandbox.wait_for_listener(3306)
    peers.assert_private(server)
    with peers.map() as topology:
        peers.start("mariadb --no-defaults --ssl -h 127.0.0.1 -e", "select 1; select 2; select nothing").wait()
    topology.edge(3306, tls=True, protocol="mysql", calls=3, errors=1)


def test_postgresql_after_its_switch(peers):
    programs, data = max(Path("/usr/lib/postgresql").glob("*/bin")), peers.sandbox.folder / "data"
    data.mkdir(mode=0o700)
    for path in (peers.private / "libssl.so.3", peers.private / "key.pem", peers.private / "cert.pem"):
        shutil.chown(shutil.copy(path, peers.sandbox.folder), "nobody")
    shutil.chown(data, "nobody")
    peers.private = peers.sandbox.folder  # the server won't run as root, and others can't reach pytest's folders
    as_nobody = "setpriv --reuid=nobody --regid=nogroup --clear-groups"
    assert peers.start(f"{as_nobody} {programs}/initdb --no-sync -A trust -U test data").wait() == 0
    server = peers.start(f"{as_nobody} {programs}/postgres -D data -h 127.0.0.1 -k . -c ssl=on "
                         "-c ssl_cert_file=../cert.pem -c ssl_key_file=../key.pem")
    wait_until("PostgreSQL", lambda: peers.start(f"{programs}/pg_isready -h 127.0.0.1 -U test").wait() == 0)
    peers.assert_private(server)
    with peers.map() as topology:
        peers.start(f"{programs}/psql -X", "host=127.0.0.1 user=test dbname=postgres sslmode=require",
                    "-c", "select 1", "-c", "select 2", "-c", "select nothing").wait()
    topology.edge(5432, tls=True, protocol="postgresql", calls=3, errors=1)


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
