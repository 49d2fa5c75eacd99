"""Slow, idle and greedy clients cost others nothing."""

import contextlib
import json
import select
from concurrent.futures import ThreadPoolExecutor

from api_support import TASK
from cli_support import PATIENCE, capture

MIB = 1 << 20


def test_body_size(api):
    api.error("tasks", 413, "POST", body=b" " * (MIB + 1))
    api.error("tasks", 413, "POST", body=b" " * (16 * MIB))
    api.error("tasks", 413, "POST", body=iter([b" " * MIB, b" "]))
    with api.raw(api.head("POST /api/v1/tasks", f"Content-Length: {1 << 40}")) as client:
        assert client.recv(100).startswith(b"HTTP/1.1 413")
    api.error("tasks", 400, "POST", body=b" " * MIB)
    api.error("tasks", 401, "POST", role=None, body=b" " * (4 * MIB))
    api.json("tasks", "POST", 201, body=iter([json.dumps(TASK).encode(), b" " * 20_000]))
    assert api.limit_count("api_body_size") == 4


def test_a_newcomer_takes_the_place_of_a_silent_client(api):
    with contextlib.ExitStack() as stack:
        silent = [stack.enter_context(api.raw(b"GET /he" * (number % 2))) for number in range(600)]
        assert api.json("topology")["edges"]
        assert api.limit_count("api_connections") >= 600 - 256
        assert silent[0].recv(1) == b""
        api.stop()


def test_trickled_bytes_do_not_restart_the_time(api):
    kept = api.connect()
    kept.request("GET", "/healthz")
    kept.getresponse().read()
    with api.raw() as silent, api.raw(b"GET /healthz HTTP/1.1\r\nX: ") as slow:
        for _ in range(2 * PATIENCE):
            if select.select([slow], [], [], 0.5)[0]:
                break
            slow.send(b"x")
        assert silent.recv(1) == b"" and api.limit_count("api_request_time") == 2
    kept.request("GET", "/healthz")
    assert kept.getresponse().status == 200
    assert api.json("/healthz")["clients_cut_off"] == 2


def test_clients_that_never_read_give_up_their_memory(serve, tmp_path):
    path = tmp_path / "large.pcap"
    path.write_bytes(capture([("/large", 503)] * 80, body=b"words " * 10_000))
    api = serve(capture=path)
    with contextlib.ExitStack() as stack:
        # Two pages each, because the kernel's buffer may take the whole of one.
        for _ in range(24):
            client = stack.enter_context(api.raw(api.head("GET /api/v1/samples") * 2, receive_buffer=4096))
            assert client.recv(12) in (b"HTTP/1.1 200", b"HTTP/1.1 503")
        api.json("/healthz")
        for _ in range(2 * PATIENCE):
            if (response := api.ask("/api/v1/samples")).status == 200:
                break
            assert (response.status, response.headers["Retry-After"]) == (503, "2")
            select.select([], [], [], 0.5)
        page = json.loads(response.text)
        assert page["next"] and 4 * MIB < len(response.text) < 5 * MIB
        assert api.limit_count("api_memory") > 0


def test_many_clients_at_once_and_a_stop_among_queries(api):
    expected = api.json("topology")
    with ThreadPoolExecutor(32) as pool:
        assert all(answer == expected for answer in pool.map(api.json, ["topology"] * 300))
    with contextlib.ExitStack() as stack:
        for _ in range(50):
            api.raw(api.head("GET /api/v1/topology")).close()
            stack.enter_context(api.raw(api.head("GET /api/v1/topology") * 20))
        api.stop()
