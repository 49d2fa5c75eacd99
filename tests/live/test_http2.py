"""HTTP/2 and gRPC between real servers and clients."""
import shutil
import sys

import pytest

from .harness import PROGRAMS, only

URL = "http://127.0.0.1:8000"
CURL = ("curl", "-sS", "--noproxy", "*")
NGINX = """daemon off; user root; pid nginx.pid; events {}
http { access_log off; gzip on; gzip_types text/plain; gzip_min_length 1;
       server { listen 127.0.0.1:8000 http2; root .; default_type text/plain;
                location /busy { return 503 "pool exhausted"; } } }"""


def endpoints(edge):
    return {endpoint["name"]: endpoint["calls"] for endpoint in edge["endpoints"]}


def start_nghttpd(bench, *flags):
    (bench.sandbox.folder / "page").write_text("p" * 20000)
    (bench.sandbox.folder / "style").write_text("s")
    bench.sandbox.start("nghttpd", "--no-tls", "-a", "127.0.0.1", "-d", ".", *flags, 8000)
    bench.sandbox.wait_for_listener(8000)


def test_h2load_multiplexes(bench):
    start_nghttpd(bench)
    with bench.map() as topology:
        bench.sandbox.run("h2load", "-n", 2000, "-m", 100, f"{URL}/style", f"{URL}/absent/17")
    edge = topology.edge(8000, callee="nghttpd", protocol="http2", calls=2000, errors=0, unanswered=0,
                         status={"200": 1000, "404": 1000})
    assert endpoints(edge) == {"GET /style": 1000, "GET /absent/{id}": 1000}
    topology.assert_exact()


@only("ebpf")  # pcap may miss the owner of one of two short runs
def test_padding_continuations_trailers_pushes_and_table_sizes(bench):
    start_nghttpd(bench, "--padding=30", "--push=/page=/style", "--trailer=x-sum: 9", "--header-table-size=100")
    with bench.map() as topology, bench.tail() as samples:
        bench.sandbox.run("nghttp", "-n", "--padding=30", "--continuation", "--header-table-size=0",
                          "--header-table-size=8192", "--multiply=3", f"{URL}/page")
        bench.sandbox.run("nghttp", "-n", "--data=style", "--expect-continue", "--trailer=x-check: 7", f"{URL}/style")
    edge = topology.edge(8000, protocol="http2", calls=4, unanswered=0, status={"200": 4})
    assert endpoints(edge) == {"GET /page": 3, "POST /style": 1}
    topology.assert_exact()
    assert (samples[0]["response"]["body"], samples[0]["response"]["truncated"]) == ("p" * 4096, True)
    assert ["x-sum", "9"] in samples[0]["response"]["headers"]
    assert samples[3]["request"]["body"] == "s" and ["x-check", "7"] in samples[3]["request"]["headers"]


@only("ebpf")
def test_curl_with_prior_knowledge_and_nginx(bench):
    (bench.sandbox.folder / "nginx.conf").write_text(NGINX)
    (bench.sandbox.folder / "large").write_text("x" * 500_000)
    bench.sandbox.start("nginx", "-p", ".", "-c", "nginx.conf", "-e", "stderr")
    bench.sandbox.wait_for_listener(8000)
    with bench.map() as topology, bench.tail() as samples:
        bench.sandbox.run(*CURL, "--http2-prior-knowledge", "--compressed", f"{URL}/large")
        bench.sandbox.run(*CURL, "--http2-prior-knowledge", "-b", "id=sesame", f"{URL}/busy?token=sesame")
    topology.edge(8000, callee="nginx", protocol="http2", calls=2, errors=1, status={"200": 1, "503": 1})
    topology.assert_exact()
    assert [sample["response"]["body"] for sample in samples] == ["x" * 4096, "pool exhausted"]
    assert samples[1]["uri"] == "/busy?token=REDACTED" and "sesame" not in str(samples)


def test_upgrade_counts_its_first_request_once(bench):
    server = bench.script("h2c_server.py", "h2c_server.py", 8000)
    assert server.stdout.readline() == "listening\n"
    with bench.map() as topology:
        bench.sandbox.run(*CURL, "--http2", f"{URL}/first", f"{URL}/second", f"{URL}/third")
    edge = topology.edge(8000, protocol="http2", connections=1, calls=3, unanswered=0, status={"101": 1, "200": 2})
    assert endpoints(edge) == {"GET /first": 1, "GET /second": 1, "GET /third": 1}
    topology.assert_exact()


@pytest.fixture
def call(bench):
    """Makes the named gRPC calls on one channel, and returns the statuses that the client saw."""
    pytest.importorskip("grpc", reason="needs python3-grpcio")
    for name in ("stock.py", "till.py"):
        shutil.copy(PROGRAMS / "grpc_peer.py", bench.sandbox.folder / name)
    server = bench.sandbox.start(sys.executable, "stock.py", "serve", 8000)
    client = bench.sandbox.start(sys.executable, "till.py", "call", 8000)
    assert server.stdout.readline() == "listening\n"

    def make(*names):
        print(*names, sep="\n", file=client.stdin, flush=True)
        return [int(client.stdout.readline()) for _ in names]

    return make


def test_grpc_calls_of_every_kind(bench, call):
    names = ("Get", "Large", "List", "Upload", "Chat", "Refuse", "Break", "Absent", "Watch")
    with bench.map() as topology, bench.tail("--5xx") as samples:
        assert call(*names * 2) == [0, 0, 0, 0, 0, 5, 14, 12, 0] * 2
    edge = topology.edge(8000, caller="till.py", callee="stock.py", protocol="grpc", calls=18, errors=6, unanswered=0,
                         status={"200": 18}, grpc_status={"0": 10, "5": 2, "14": 2, "12": 2, "unknown": 2})
    assert endpoints(edge) == {f"POST /shop.v1.Stock/{name}": 2 for name in names}
    topology.assert_exact()
    assert len(samples) == 6 and "sesame" not in str(samples)
    assert ["grpc-message", "shelf fell over"] in samples[1]["response"]["headers"]


def test_grpc_on_a_channel_that_was_open_before(bench, call):
    assert call("Get", "Refuse", "Watch") == [0, 5, 0]
    with bench.map() as topology:
        assert call(*["Get", "Refuse", "Break"] * 5) == [0, 5, 14] * 5
    edge = topology.edge(8000, caller="till.py", callee="stock.py", protocol="grpc", calls=15, unanswered=0,
                         status={"200": 15})
    # What an encoder repeats from its table is its own choice. Each figure is right or unknown.
    for counts, right in ((edge["grpc_status"], ("0", "5", "14")),
                          (endpoints(edge), [f"POST /shop.v1.Stock/{name}" for name in ("Get", "Refuse", "Break")])):
        assert all(name == "unknown" or (name in right and count <= 5) for name, count in counts.items())
    assert endpoints(edge)["POST /shop.v1.Stock/Break"] == 5
