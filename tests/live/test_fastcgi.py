"""nginx in front of php-fpm."""
import glob
from collections import Counter

import pytest

from sandbox import wait_until

from .harness import only
from .three_ways import three_ways, totals

PAGE = """<?php
if (isset($_GET['fail'])) { error_log('cache is cold; password=hunter2'); http_response_code(503); }
if (isset($_GET['die'])) { posix_kill(getmypid(), 9); }
echo str_repeat('x', $_GET['size'] ?? 2);
"""
POOL = """[global]
error_log = /dev/null
[shop]
listen = {place}
pm = static
pm.max_children = 2
"""
NGINX = """daemon off; master_process off; pid nginx.pid; error_log /dev/null; events {{}}
http {{ access_log off; client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
        scgi_temp_path .; upstream php {{ server {place}; keepalive 1; }}
        server {{ listen 127.0.0.1:8080; include /etc/nginx/fastcgi_params; fastcgi_param SCRIPT_FILENAME {page};
                  fastcgi_param DATABASE_URL s3cr3t; fastcgi_keep_conn {keep}; location / {{ fastcgi_pass php; }} }} }}
"""


def start_php(sandbox, unix=False, keep="off"):
    place, page = sandbox.folder / "php.sock" if unix else "127.0.0.1:9000", sandbox.folder / "page.php"
    page.write_text(PAGE)
    (sandbox.folder / "pool.conf").write_text(POOL.format(place=place))
    (sandbox.folder / "nginx.conf").write_text(NGINX.format(place=f"unix:{place}" if unix else place, page=page,
                                                            keep=keep))
    sandbox.start(max(glob.glob("/usr/sbin/php-fpm*")), "-F", "-R", "-y", sandbox.folder / "pool.conf")
    sandbox.start("nginx", "-p", ".", "-c", "nginx.conf", "-e", "/dev/null")
    sandbox.wait_for_listener(8080)
    wait_until("php-fpm", place.exists) if unix else sandbox.wait_for_listener(9000)


def get(bench, *paths):
    bench.sandbox.run("curl", "-s", *(f"http://127.0.0.1:8080{path}" for path in paths))


def edges_to_php(topology):
    """pcap may show the owner of a brief connection as an address, on an edge of its own."""
    return [edge for edge in topology.edges if edge["port"] == 9000 and edge["protocol"] == "fastcgi"]


@pytest.mark.parametrize("keep", ["off", "on"])
def test_calls_errors_and_a_worker_that_dies(bench, keep):
    start_php(bench.sandbox, keep=keep)
    with bench.map() as topology:
        get(bench, "/items/[1-5]", "/items/6?size=300000", "/pay?fail")
    edges = edges_to_php(topology)
    assert sum((Counter(edge["status"]) for edge in edges), Counter()) == {"200": 6, "503": 1}
    assert [sum(edge[key] for edge in edges) for key in ("errors", "unanswered", "aborted")] == [1, 0, 0]
    assert {each["name"] for edge in edges for each in edge["endpoints"]} == {"GET /items/{id}", "GET /pay"}
    topology.assert_exact()
    with bench.map() as topology:
        get(bench, "/pay?die")
    edges = edges_to_php(topology)  # nginx tries again if the connection was an old one
    assert sum(edge["unanswered"] for edge in edges) >= 1 and not any(edge["calls"] for edge in edges)


def test_tshark_counts_the_same(sandbox, binary):
    start_php(sandbox, keep="on")
    with three_ways(sandbox, binary) as recorded:
        sandbox.run("curl", "-s", "http://127.0.0.1:8080/items/[1-20]")
    ended = recorded.tshark("tcp.port==9000,fcgi", "fcgi.type")["3"]
    assert [totals(topology, "fastcgi")["calls"] for topology in recorded.topologies] == [ended] * 3 == [20] * 3


@only("ebpf")
def test_a_sample_from_a_unix_socket_has_the_error_stream_and_no_secret(bench):
    start_php(bench.sandbox, unix=True)
    with bench.tail("--5xx", "--unix-payload", "--protocol", "fastcgi") as samples:
        bench.sandbox.run("curl", "-s", "-u", "kim:hunter2", "-d", "card=visa", "http://127.0.0.1:8080/pay?fail")
    [sample] = samples
    assert (sample["method"], sample["uri"], sample["status"]) == ("POST", "/pay?fail", 503)
    assert (sample["request"]["body"], sample["response"]["body"]) == ("card=visa", "xx")
    assert ["authorization", "REDACTED"] in sample["request"]["headers"]
    assert ["fastcgi-stderr", "PHP message: cache is cold; password=REDACTED"] in sample["response"]["headers"]
    assert "s3cr3t" not in str(sample)
