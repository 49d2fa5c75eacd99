"""Asking a daemon from a terminal. Each test names a daemon or a socket of its own, never the default address."""
import http.server
import json
import os
import socket
import threading

import pytest

from api_support import START_MS, Daemon
from cli_support import FILE_HEADER, conversation
from test_api_access import make_certificate

ALL = ["--since", "2020-01-01T00:00:00Z"]


def samples(talkmap, *flags, **options):
    return [json.loads(line) for line in talkmap.output("tail", "--format", "jsonl", *flags, **options).splitlines()]


def uris(talkmap, *flags, **options):
    return [sample["uri"] for sample in samples(talkmap, *flags, **options)]


@pytest.fixture
def token(tmp_path):
    (tmp_path / "token").write_text("0123456789abcdef\n")
    return ["--token-file", tmp_path / "token"]


@pytest.fixture
def stranger():
    """A server that lists what it was asked. Unless it is given an `answer`, it redirects to itself."""
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            body = server.answer and server.answer(self.path)
            self.send_response(200 if body else 404 if server.answer else 302)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.answer, server.url = [], None, f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def test_the_map_and_samples_are_those_of_the_api(talkmap, api, calls):
    assert json.loads(talkmap.output("map", *api.flags(), "--format", "json")) == api.json("topology")
    assert "GET /broken" in talkmap.output("map", *api.flags(), *ALL)
    printed = [sample | {"id": str(n), "task": None}
               for n, sample in enumerate(samples(talkmap, *api.flags(), *ALL), 1)]
    assert printed == api.json("samples")["samples"][::-1]
    assert len(json.loads(talkmap.output("tail", *api.flags(), *ALL, "--format", "har"))["log"]["entries"]) == 3


def test_each_form_of_time(talkmap, api):
    east = {"env": os.environ | {"TZ": "EAST-2"}}
    for since, until in [(START_MS + 1000, START_MS + 2000), ("2023-11-14T22:13:21Z", "2023-11-14T23:13:22+01:00"),
                         ("2023-11-15 00:13:21", "2023-11-15T00:13:22")]:
        window = [*api.flags(), "--since", since, "--until", until]
        assert uris(talkmap, *window, **east) == ["/missing"]
        [edge] = json.loads(talkmap.output("map", *window, "--format", "json", **east))["edges"]
        assert edge["status"] == {"404": 1}
    assert len(uris(talkmap, *api.flags(), "--since", "30000d", "--until", "1h")) == 3
    assert "no sample of that time" in talkmap.refusal("tail", *api.flags(), "--since", "00:00", status=0)


def test_every_page_comes_oldest_first_even_within_one_millisecond(talkmap, serve, tmp_path):
    times = [n / 400 for n in range(1500)] + [5 + n / 2e6 for n in range(1100)] + [6 + n / 400 for n in range(900)]
    (tmp_path / "many.pcap").write_bytes(FILE_HEADER + b"".join(
        conversation(n, time, f"/{n}", 200, 8000 + n % 4, delay=0) for n, time in enumerate(times)))
    api = serve(capture=tmp_path / "many.pcap")
    assert uris(talkmap, *api.flags(), *ALL) == [f"/{n}" for n in range(len(times))]
    assert uris(talkmap, *api.flags(), *ALL, "--count", 2) == ["/0", "/1"]


def test_following_skips_and_counts_a_backlog_that_it_cannot_make_up(talkmap, api, token, stranger):
    model = api.json("samples/1")

    def answer(path):
        newest = 1 if len(stranger.asked) <= 2 else 20001
        limit = path.partition("limit=")[2]
        ids = range(newest, max(newest - int(limit or 0), 0), -1)
        return {"samples": [model | {"id": str(n), "uri": f"/{n}"} for n in ids]} if limit else None

    stranger.answer = answer
    output, messages = talkmap.run("tail", "--daemon", stranger.url, *token, "--count", 1000, "--format", "jsonl")
    assert [json.loads(line)["uri"] for line in output.splitlines()] == [f"/{n}" for n in range(19002, 20002)]
    assert "output_queue: 19000" in messages


def test_a_daemon_with_no_samples_says_how_to_get_some(talkmap, calls):
    api = Daemon(talkmap, calls)
    assert "serve --5xx" in talkmap.refusal("tail", *api.flags(), *ALL, status=0)
    api.stop()


def test_a_wrong_token_is_named_and_the_output_is_kept(talkmap, api, token, tmp_path):
    (tmp_path / "kept").write_text("before")
    for command in ["map", "tail"]:
        assert "refused the token in" in talkmap.refusal(command, *api.flags(), *token, *ALL, "-o", "kept", status=1)
    assert (tmp_path / "kept").read_text() == "before"
    assert "operator" in talkmap.refusal("task", "start", "NETWORK", *api.flags(), status=1)
    assert "cannot read absent" in talkmap.refusal("map", *api.flags(), "--token-file", "absent", status=1)
    assert "must hold one token" in talkmap.refusal("map", *api.flags(), "--token-file", "kept", status=1)


def test_no_daemon(talkmap, token):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        message = talkmap.refusal("map", "--daemon", "127.0.0.1:%d" % closed.getsockname()[1], *token, status=1)
    assert "no daemon answers at http://127.0.0.1:" in message and "talkmap serve" in message


def test_the_token_goes_through_no_proxy_and_after_no_redirect(talkmap, api, token, stranger):
    proxies = {"http_proxy": stranger.url, "ALL_PROXY": stranger.url, "no_proxy": "", "NO_PROXY": ""}
    assert len(uris(talkmap, *api.flags(), *ALL, env=os.environ | proxies)) == 3 and not stranger.asked
    assert "redirects" in talkmap.refusal("task", "list", "--daemon", stranger.url, *token, status=1)
    assert stranger.asked == ["/api/v1/tasks"]


def test_https(talkmap, serve, tmp_path):
    (certificate, key), (other, _) = make_certificate(tmp_path, "one"), make_certificate(tmp_path, "other")
    api = serve("--tls-cert", certificate, "--tls-key", key, tls=True)
    assert len(uris(talkmap, *api.flags(), *ALL, "--ca-file", certificate)) == 3
    for flags in [[], ["--ca-file", other]]:
        assert "--ca-file" in talkmap.refusal("map", *api.flags(), *flags, status=1)
    api.tls = None
    assert "https://" in talkmap.refusal("map", *api.flags(), status=1)


def test_flags_that_make_no_sense_ask_nothing(talkmap, token, stranger):
    for line, cause in [
        ("map --since 1h -r a.pcap", "--read is for capturing"), ("tail --tls", "cannot be used with --daemon"),
        ("top --port 80", "--port"), ("map --duration 1s", "--since"), ("tail --since 1h --duration 1s", "--until"),
        ("tail --no-redact", "--no-redact"), ("tail --rules r.yaml", "talkmap serve"),
        ("map --until 1h", "needs --since"),
        ("map --since 1h --until 2h", "later than"), ("map --since 2200-01-01", "not come"),
        ("map --since 10", "not a time"),
        ("map --since 2026-02-30", "not a time"), ("map --ca-file ca.pem", "https://"), ("map -o token", "overwrite"),
        ("task strat", "did you mean start"), ("task show", "needs a task's id"),
        ("task show ../whoami", "needs a task's id"),
        ("task list --pid 1", "task start"), ("task stop a --wait", "for a result"),
        ("task start ON_CPU --5xx", "no rules"),
        ("task start NETWORK --wait --format svg", "for a profile"),
        ("task start on-cpu --wait --format har", "folded"),
    ]:
        assert cause in talkmap.refusal(*line.split(), "--daemon", stranger.url, *token, status=2), line
    for url in [stranger.url.replace("http", "ftp"), stranger.url.replace("//", "//user:word@")]:
        assert "--daemon" in talkmap.refusal("map", "--daemon", url, *token, status=2)
    assert not stranger.asked


def test_a_task_gets_the_rules_of_flags_or_a_file(talkmap, api, tmp_path):
    (tmp_path / "r.yaml").write_text("samplings: [{name: '1', when_4xx: yes, min_duration: 20, protocols: [dns], "
                                     "setting: {max_request_size: 1K}, uri_pattern: null}]\nredact: [ssn]")
    for flags, wanted in [
        ([], {"when_5xx": True}),
        (["--min-duration", "1.5s", "--uri", "^/a"], {"min_duration": "1500ms", "uri_pattern": "^/a"}),
        (["--rules", "r.yaml"], {"name": "1", "when_4xx": True, "min_duration": 20, "protocols": ["dns"],
                                 "setting": {"max_request_size": "1K"}}),
    ]:
        assert "capture file" in talkmap.refusal("task", "start", "network", *api.flags("operator"), *flags, status=1)
        tasks = json.loads(talkmap.output("task", "list", *api.flags(), "--format", "json"))["tasks"]
        assert tasks[0]["samplings"] == [wanted]
    assert "ON_CPU" in talkmap.refusal("task", "start", "CPU", *api.flags("operator"), status=2)
    assert "task list" in talkmap.refusal("task", "show", "absent", *api.flags(), status=1)
