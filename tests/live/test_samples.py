"""`talkmap tail` on live traffic."""
import json
import stat

import pytest

from sandbox import wait_until

pytestmark = pytest.mark.smoke


@pytest.mark.parametrize("framing", ["", "&gzip=1&chunked=1"])
def test_5xx_bodies(bench, framing):
    server = bench.server(8000)
    with bench.tail("--5xx") as samples:
        client = bench.client(8000)
        client.call("/fine")
        client.call("/absent?status=404")
        client.call(f"/charge?status=503&text=pool+exhausted{framing}", "POST", '{"cents": 250}')
    [sample] = samples
    assert (sample["reason"], sample["method"], sample["status"]) == ("5xx", "POST", 503)
    assert (sample["request"]["body"], sample["response"]["body"]) == ('{"cents": 250}', "pool exhausted")
    assert sample["source"] == {"name": "client.py", "service": "client.py", "pid": client.process.pid}
    assert sample["target"] == {"name": "server.py", "service": "server.py", "pid": server.pid}


def test_large_body_is_cut_and_the_next_call_is_whole(bench):
    bench.server(8000)
    with bench.tail("--5xx") as samples:
        client = bench.client(8000)
        client.call("/?status=500&size=2000000")
        client.call("/?status=500&text=next")
    bodies = [(sample["response"]["body"], sample["response"]["truncated"]) for sample in samples]
    assert bodies == [("x" * 4096, True), ("next", False)]


def test_rules_file(bench):
    rules = bench.sandbox.folder / "rules.json"
    rules.write_text(json.dumps({"samplings": [{"name": "refused", "when_4xx": True},
                                               {"name": "reports", "uri_pattern": "^/report", "min_duration": 50}]}))
    bench.server(8000)
    with bench.tail("--rules", rules) as samples:
        client = bench.client(8000)
        for uri in ("/?status=403", "/?delay=60", "/report?delay=60", "/?status=500"):
            client.call(uri)
    assert [(sample["rule"], sample["reason"]) for sample in samples] == [("refused", "4xx"), ("reports", "slow")]


def test_secrets_show_only_on_request(bench):
    bench.server(8000)
    with bench.tail() as redacted, bench.tail("--no-redact") as plain:
        bench.client(8000).call("/?api_key=sesame", "POST", '{"password": "sesame"}',
                                {"Authorization": "Basic sesame", "Content-Type": "application/json"})
    assert [(len(samples), json.dumps(samples).count("sesame")) for samples in (redacted, plain)] == [(1, 0), (1, 3)]


def test_har_file(bench):
    path = bench.sandbox.folder / "calls.har"
    bench.server(8000)
    watcher = bench.watch("tail", "--format", "har", "-o", path)
    client = bench.client(8000)
    client.call("/first")
    client.call("/second?status=500&text=broken")
    assert watcher.stop() == ""
    log = json.loads(path.read_text())["log"]
    assert log["version"] == "1.2"
    assert [(entry["request"]["url"], entry["response"]["status"], entry["response"]["content"]["text"])
            for entry in log["entries"]] == [("http://test/first", 200, "xx"),
                                             ("http://test/second?status=500&text=broken", 500, "broken")]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_sample_is_printed_while_the_run_goes_on(bench):
    bench.server(8000)
    watcher = bench.watch("tail")
    bench.client(8000).call("/now")
    wait_until("the sample", lambda: "GET /now" in watcher.output.read_text())
    assert watcher.process.poll() is None
