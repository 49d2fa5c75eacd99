"""`trace` and --traces on capture files, and the daemon's traces."""
import fcntl
import json
import os
import pty
import re
import struct
import termios

import pytest

from otlp import Collector, decode
from sandbox import wait_until
from trace_support import BANK, BROWSER, FRONT, ORDERS, TRACE_ID, call, capture_of, checkout, traceparent

TRACED = (traceparent(1), traceparent(1), traceparent(2))


@pytest.fixture
def write(tmp_path):
    def write_capture(calls, name="chain.pcap"):
        (tmp_path / name).write_bytes(capture_of(calls))
        return tmp_path / name

    return write_capture


@pytest.fixture
def trace(talkmap, write):
    def read(calls, *flags):
        lines = talkmap.output("trace", "-r", write(calls), "--format", "jsonl", *flags).splitlines()
        return list(map(json.loads, lines))

    return read


def parents(document):
    uris = {span["id"]: span["uri"] for span in document["spans"]}
    return {span["uri"]: uris.get(span["parent"]) for span in document["spans"]}


def test_a_failure_gives_its_whole_tree_once(trace):
    [tree] = trace(checkout(lookups=1) + checkout(1, fails=False), "--5xx")
    root, middle, lookup, charge = tree["spans"]
    assert parents(tree) == {"/buy?token=REDACTED": None, "/orders": root["uri"], "/rates/0": "/orders",
                             "/charge": "/orders"}
    assert re.fullmatch("[0-9a-f]{32}", tree["trace_id"]) and re.fullmatch("[0-9a-f]{16}", root["id"])
    assert (tree["origin"], tree["duration_ms"], tree["truncated"]) == (charge["id"], 500, False)
    assert [(span["link"], span["certain"]) for span in tree["spans"]] == [(None, True)] + [("timing", False)] * 3
    assert (root["self_ms"], middle["self_ms"], charge["offset_ms"]) == (20, 279.95, 250)
    assert charge["response"]["body"] == "gateway \x1b[31mdown" and lookup["response"] is None


def test_with_no_rule_every_call_is_in_one_tree(trace):
    trees = trace(checkout(lookups=2) + [call((BROWSER, BANK), 2, 2.1, "/alone")])
    assert [len(tree["spans"]) for tree in trees] == [5, 1]
    assert trees[1]["origin"] is None


def test_filters_and_count_choose_trees(trace):
    calls = checkout(0) + checkout(1, fails=False) + checkout(2)
    assert [len(trace(calls, *flags)) for flags in (["--status", "503"], ["--count", 1], ["--grep", "absent"])] == [
        2, 1, 0]


@pytest.mark.parametrize("header", [traceparent(1, "{:032x}"), "X-Request-Id: request-{}\r\n", "b3: {:016x}-1\r\n"])
def test_ids_are_proof_where_timing_would_mislead(trace, header):
    one, two = header.format(1), header.format(2)
    trees = trace([call((BROWSER, FRONT), 0, 0.9, "/one", headers=one),
                   call((BROWSER, FRONT), 0.1, 0.8, "/two", headers=two),
                   call((FRONT, BANK), 0.2, 0.3, "/for-one", headers=one),
                   call((FRONT, BANK), 0.4, 0.5, "/for-two", headers=two)])
    assert [parents(tree) for tree in trees] == [{"/two": None, "/for-two": "/two"}, {"/one": None, "/for-one": "/one"}]
    assert {(tree["spans"][1]["link"], tree["spans"][1]["certain"]) for tree in trees} == {("header", True)}


def test_an_id_that_strangers_share_proves_nothing(trace):
    same = traceparent(1)
    trees = trace([call((BROWSER, FRONT), 0, 0.9, "/one", headers=same),
                   call((BROWSER, FRONT), 0.1, 0.8, "/two", headers=same),
                   call((FRONT, BANK), 0.2, 0.3, "/whose", headers=same)])
    assert [span["certain"] for tree in trees for span in tree["spans"] if span["parent"]] == [False]


def test_the_origin_is_the_last_deepest_failure_that_was_passed_on(trace):
    [tree] = trace([call((BROWSER, FRONT), 0, 1, "/in", 502), call((FRONT, ORDERS), 0.1, 0.4, "/failing", 502),
                    call((ORDERS, BANK), 0.15, 0.2, "/first", 503), call((ORDERS, BANK), 0.25, 0.3, "/last", 503),
                    call((FRONT, ORDERS), 0.5, 0.9, "/coping"), call((ORDERS, BANK), 0.6, 0.7, "/optional", 503)])
    assert [span["uri"] for span in tree["spans"] if span["id"] == tree["origin"]] == ["/last"]


def test_a_call_outside_every_request_is_a_root(trace):
    trees = trace([call((BROWSER, FRONT), 0, 0.1, "/in"), call((FRONT, BANK), 0.2, 0.3, "/timer")])
    assert [parents(tree) for tree in trees] == [{"/in": None}, {"/timer": None}]


def test_a_tree_has_a_cap_and_loses_no_call(talkmap, write):
    output, log = talkmap.run("trace", "-r", write(checkout(lookups=1100)), "--format", "jsonl")
    trees = list(map(json.loads, output.splitlines()))
    assert max(len(tree["spans"]) for tree in trees) == 1000 and sum(len(tree["spans"]) for tree in trees) == 1103
    assert all(tree["truncated"] for tree in trees) and "trace_spans" in log


def test_metadata_only_keeps_no_body_or_query(trace):
    [tree] = trace(checkout(), "--5xx", "--metadata-only")
    assert {(span["request"], span["response"], "?" in span["uri"]) for span in tree["spans"]} == {(None, None, False)}


def test_the_waterfall(talkmap, write):
    assert talkmap.output("trace", "-r", write(checkout(headers=TRACED)), "--5xx").splitlines() == [
        f"2023-11-14T22:13:20.000Z  trace {TRACE_ID}",
        "   15 calls, from 192.0.2.1 to /buy?token=REDACTED",
        "!  192.0.2.2:8080  GET /buy                  502    500ms  " + "=" * 41,
        "!    192.0.2.3:8080  GET /orders             502    480ms  " + "=" * 41,
        " ~     192.0.2.4:8080  12 x GET /rates/{id}  200    600us   =",
        ">      192.0.2.4:8080  GET /charge           503    200ms  " + " " * 20 + "=" * 17,
        " ~ its parent is inferred, and may be another request",
        ">  origin: 192.0.2.3 -> 192.0.2.4:8080",
        "   GET /charge  503  200ms",
        "    | gateway \\x1b[31mdown"]


@pytest.mark.parametrize("columns", [60, 80, 132])
def test_the_waterfall_fits_the_terminal(talkmap, write, columns):
    deep = [call((host, host + 1), host / 100, 1 - host / 100, "/" + "long/" * 40) for host in range(1, 41)]
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    process, shown = talkmap.start("trace", "-r", write(deep), stdout=terminal), b""
    while shown.count(b"\n") < 43:
        shown += os.read(reader, 65536)
    assert process.wait() == 0 and max(map(len, shown.decode().splitlines())) == columns
    assert "not for a terminal" in talkmap.refusal("trace", "--format", "otlp", stdout=terminal, status=2)
    os.close(reader), os.close(terminal)


def test_otlp_joins_the_spans_of_instrumented_services(talkmap, write):
    talkmap.run("trace", "-r", write(checkout(lookups=1, headers=TRACED)), "--5xx", "--format", "otlp", "-o", "out.pb")
    export = (talkmap.folder / "out.pb").read_bytes()
    spans = decode(export)
    names = {span["spanId"]: f"{span['kind'][10:]} {span['name']}" for span in spans}
    assert [(names[span["spanId"]], names.get(span["parentSpanId"], span["parentSpanId"])) for span in spans] == [
        ("SERVER GET /buy", f"{1:016x}"), ("CLIENT GET /orders", "SERVER GET /buy"),
        ("SERVER GET /orders", "CLIENT GET /orders"), ("CLIENT GET /rates/{id}", "SERVER GET /orders"),
        ("CLIENT GET /charge", f"{2:016x}")]
    assert {span["traceId"] for span in spans} == {TRACE_ID} and b"hunter2" not in export
    assert spans[0].items() >= {"http.request.method": "GET", "url.path": "/buy", "url.query": "token=REDACTED",
                                "http.response.status_code": 502, "error.type": "502", "server.port": 8080,
                                "startTimeUnixNano": "1700000000000000000", "service.name": "192.0.2.2:8080",
                                "endTimeUnixNano": "1700000000500000000",
                                "status": {"code": "STATUS_CODE_ERROR"}}.items()
    assert (spans[3]["url.full"], spans[3]["talkmap.certain"]) == ("http://192.0.2.4:8080/rates/0", False)
    assert "status" not in spans[3] and spans[4]["talkmap.origin"]


def save_map(talkmap, write, name, lookups, *flags):
    calls = [each for second in range(30) for each in checkout(second, lookups, fails=second < 3)]
    talkmap.run("map", "-r", write(calls), "--format", "json", "-o", name, *flags)
    return json.loads((talkmap.folder / name).read_text())


def test_the_map_says_what_an_endpoint_calls_and_where_failures_begin(talkmap, write):
    edges = save_map(talkmap, write, "map.json", 12, "--traces")["edges"]
    front, orders, bank = (next(edge for edge in edges if name in str([each["name"] for each in edge["endpoints"]]))
                           for name in ("/buy", "/orders", "/charge"))
    assert orders["endpoints"][0]["calls_out"] == [
        {"edge": bank["id"], "endpoint": "GET /charge", "per_call": 1, "time_share": 0.416667},
        {"edge": bank["id"], "endpoint": "GET /rates/{id}", "per_call": 12, "time_share": 0.00125}]
    assert [(edge["failures_begun"], edge["failures_passed_on"]) for edge in (front, orders, bank)] == [
        (0, 3), (0, 3), (3, 0)]
    table = talkmap.output("map", "-r", "map.json")
    assert table.count("3 failures begin here") == 1 and table.count("passed on from later calls") == 2
    assert "calls_out" not in json.dumps(save_map(talkmap, write, "plain.json", 12))


def test_an_endpoint_that_calls_too_many_others_has_the_rest_as_other(talkmap, write):
    words = [a + b for a in "bcdfghjklm" for b in "aeiou"]
    calls = [call((BROWSER, FRONT), 0, 1, "/in"),
             *(call((FRONT, ORDERS), 0.01 + n / 100, 0.015 + n / 100, f"/{word}") for n, word in enumerate(words))]
    topology = json.loads(talkmap.output("map", "-r", write(calls), "--traces", "--format", "json"))
    made = next(each["calls_out"] for edge in topology["edges"]
                for each in edge["endpoints"] if each["name"] == "GET /in")
    rest = next(each["per_call"] for each in made if each["endpoint"] == "other")
    assert sum(each["per_call"] for each in made) == 50 and topology["capture"]["limits_hit"] == {"calls_out": rest}


def test_diff_finds_an_n_plus_one(talkmap, write):
    for name, lookups, flags in (("old", 1, ["--traces"]), ("new", 12, ["--traces"]), ("plain", 12, [])):
        save_map(talkmap, write, name, lookups, *flags)
    changes = [each for edge in json.loads(talkmap.output("diff", "old", "new", "--format", "json"))["changed"]
               for each in edge.get("calls_out", [])]
    assert [(each["name"], each["endpoint"], each["changes"], each["old"]["per_call"], each["new"]["per_call"])
            for each in changes] == [("GET /orders", "GET /rates/{id}", ["per_call"], 1, 12)]
    assert re.search(r"GET /orders calls \S+ GET /rates/{id}\n +per call +1 +12\n",
                     talkmap.output("diff", "old", "new"))
    assert talkmap.output("diff", "new", "new").startswith("No differences")
    assert talkmap.output("diff", "plain", "new").startswith("No differences")


@pytest.fixture
def kept(serve, write):
    """Trees at 0 s and 2 s with one id from a header, and one at 1 s with talkmap's own."""
    calls = checkout(0, 2, headers=TRACED) + checkout(1, 1, fails=False) + checkout(2, 0, headers=TRACED)
    return serve("--traces", capture=write(calls + [call((BROWSER, 9), 3, 3.1, "/alone")]))


def test_the_daemon_lists_its_traces_newest_first(kept):
    def sizes(query):
        return [each["span_count"] for each in kept.json(f"traces?{query}")["traces"]]

    page = kept.json("traces?limit=3")
    assert sizes("") == [1, 3, 4, 5] and sizes(f"cursor={page['next']}") == [5] and sizes("after=2") == [3, 1]
    assert page["traces"][1]["origin"].items() >= {"endpoint": "GET /charge", "status": 503, "failed": True}.items()
    assert sizes("from=1700000001000&to=1700000003000") == [3, 4]
    assert sizes("service=192.0.2.9:8080") == [1] and sizes("service=192.0.2.9") == sizes("task=none") == []
    assert sizes(f"edge={kept.json('samples')['samples'][0]['edge']}") == [1]
    assert "must be a trace's 'number'" in kept.error("traces?after=x", 400)
    assert "no trace 'absent'" in kept.error("traces/absent", 404)


def test_samples_lead_to_their_trace(kept):
    samples = kept.json("samples")["samples"]
    assert len(samples) == 13
    for sample in samples:
        spans = kept.json(f"traces/{sample['trace_id']}")["spans"]
        assert (sample["time"], sample["uri"]) in [(span["time"], span["uri"]) for span in spans]


def test_trees_with_one_id_are_one_document(kept):
    whole = kept.json(f"traces/{TRACE_ID}")
    assert [span["offset_ms"] for span in whole["spans"] if not span["parent"]] == [2000, 0]
    assert (len(whole["spans"]), whole["duration_ms"]) == (8, 2500)
    assert len(kept.json(f"traces/{TRACE_ID}?number=1")["spans"]) == 5
    assert "no stacks" in kept.error(f"traces/{TRACE_ID}/spans/{whole['origin']}/profile", 404)


@pytest.mark.parametrize("form", ["text", "jsonl"])
def test_trace_asks_a_daemon(talkmap, kept, form):
    asked = talkmap.output("trace", "--since", "2020-01-01T00:00:00Z", "--5xx", "--format", form, *kept.flags())
    assert len(re.findall("^2023|^{", asked, re.M)) == 2 and asked.count("gateway") == 2
    if form == "text":
        assert asked == talkmap.output("trace", "-r", "chain.pcap", "--5xx")


def test_a_daemon_without_traces_says_how_to_keep_them(talkmap, api):
    assert "serve --traces" in talkmap.run("trace", "--since", "2020-01-01T00:00:00Z", *api.flags())[1]


def test_the_history_has_calls_out(kept):
    made = [each for edge in kept.json("topology")["edges"] for endpoint in edge["endpoints"]
            for each in endpoint["calls_out"]]
    assert {each["endpoint"]: each["per_call"] for each in made} == {
        "GET /orders": 1, "GET /charge": 1, "GET /rates/{id}": 1}


def exports(daemon):
    text = daemon.ask("/metrics").text
    return {name: int(count)
            for name, count in re.findall(r"^talkmap_otlp_(\w+)_total (\d+)", text, re.M) if count != "0"}


def test_export_is_batched_and_retried_when_the_collector_says(serve, write, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "api-key=a%20b=c, tenant = shop")
    rejected_two = b"\x0a\x02\x08\x02"
    with Collector((429, {"Retry-After": 2}, b""), (200, {}, rejected_two)) as collector:
        daemon = serve("--otlp-endpoint", collector.url + "/base/", capture=write(checkout(0) + checkout(1)))
        wait_until("the export", lambda: "exported_traces" in exports(daemon))
    first, second = collector.posts
    assert first["body"] == second["body"] and second["time"] - first["time"] >= 2
    assert (first["path"], first["headers"]["api-key"], first["headers"]["tenant"]) == (
        "/base/v1/traces", "a b=c", "shop")
    assert len({span["traceId"] for span in decode(first["body"])}) == 2
    assert exports(daemon) == {"exported_traces": 2, "retries": 1, "rejected_spans": 2}


def test_a_refused_export_is_not_repeated(serve, write, monkeypatch):
    with Collector((400, {}, b"")) as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector.url)
        daemon = serve("--traces", capture=write(checkout()))
        wait_until("the refusal", lambda: exports(daemon))
    assert exports(daemon) == {"failed_traces": 1} and len(collector.posts) == 1


def test_the_environment_alone_starts_no_export(serve, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", "no URL")
    assert serve().json("traces")["traces"] == []


def test_a_hung_collector_fills_only_its_own_queue(serve, write):
    long = "/" + "x" * 900
    calls = [call((BROWSER, FRONT), n / 500, n / 500 + 0.001, f"{long}?{long}") for n in range(5000)]
    with Collector(*[None] * 100) as collector:
        daemon = serve("--otlp-endpoint", collector.url, capture=write(calls))
        assert daemon.json("traces")["last_number"] == 5000
        dropped = exports(daemon)["dropped_traces"]
        assert daemon.json("topology")["capture"]["limits_hit"] == {"otlp_queue": dropped}
        daemon.stop()


@pytest.mark.parametrize("url, headers, cause",
                         [("collector:4318", "", "must be a URL"), ("http://", "", "must be a URL"),
                          ("http://127.0.0.1:1", "a=b,secret", "number 2 is not"),
                          ("http://127.0.0.1:1", "a=secret%0d%0aHost: x", "number 1 is not")])
def test_bad_export_settings_are_refused(talkmap, calls, monkeypatch, url, headers, cause):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", headers)
    refusal = talkmap.refusal("serve", "-r", calls, "--data", "data", "--otlp-endpoint", url, status=2)
    assert cause in refusal and "secret" not in refusal
