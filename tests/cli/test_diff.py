import json
import re

import pytest

from cli_support import capture, queries


def edge(caller="web", callee="db", calls=1000, latency=10.0, **fields):
    """A node is `name`, or `name#id`."""
    latencies = dict.fromkeys(["mean", "p50", "p95", "p99"], latency) | fields.pop("tail", {})
    return {"source": caller, "target": callee, "transport": "tcp", "port": 80, "protocol": "http1", "calls": calls,
            "latency_ms": latencies if calls else None} | fields


def topology(*edges, seconds=10):
    ids = {one[end] for one in edges for end in ("source", "target")}
    nodes = [{"id": key, "kind": "process", "name": key.partition("#")[0]} for key in ids]
    return {"schema": 1, "window": {"seconds": seconds}, "nodes": nodes, "edges": edges}


@pytest.fixture
def files(tmp_path):
    def write(old, new):
        for name, document in (("old.json", old), ("new.json", new)):
            (tmp_path / name).write_text(json.dumps(document))
        return "old.json", "new.json"
    return write


@pytest.fixture
def diff(talkmap, files):
    return lambda old, new, *flags: json.loads(talkmap.output("diff", "--format=json", *flags, *files(old, new)))


def changes(result):
    assert result["added"] == result["removed"] == []
    return [name for row in result["changed"] for name in row["changes"]]


def test_two_real_maps(talkmap, tmp_path):
    (tmp_path / "old.pcap").write_bytes(capture([("/", 200)] * 20))
    (tmp_path / "new.pcap").write_bytes(capture([("/", 200), ("/", 503)] * 20, delay=0.05))
    for name in ("old", "new"):
        talkmap.run("map", "-r", f"{name}.pcap", "--format", "json", "-o", f"{name}.json")
    assert talkmap.output("diff", "old.json", "new.json") == (
        "1 changed, 0 alike, in windows of 19.0s and 39.0s\n\n"
        "EDGE     CALLER       CALLEE          FIGURE          OLD        NEW\n"
        "changed  192.0.2.1 -> 192.0.2.2:8080  errors            0      50.0% !\n"
        "                                      p50          10.0ms     50.0ms\n"
        "           GET /                      errors            0      50.0% !\n"
        "                                      p50          10.0ms     50.0ms\n")
    assert talkmap.run("diff", "--exit-code", "old.json", "new.json", status=1)[1] == "talkmap: 1 edge differs\n"
    with (tmp_path / "old.json").open() as again:
        assert talkmap.output("diff", "--exit-code", "old.json", "-", stdin=again).startswith("No differences")


def test_two_real_maps_name_the_statement(talkmap, tmp_path):
    by_id, by_customer = "SELECT * FROM orders WHERE id = 4", "SELECT * FROM orders WHERE customer = 'ada'"
    for name, count in (("old", 5), ("new", 50)):
        (tmp_path / "in.pcap").write_bytes(queries([by_id] * (300 - count) + [by_customer] * count))
        talkmap.run("map", "-r", "in.pcap", "--format", "json", "-o", f"{name}.json")
    assert talkmap.output("diff", "old.json", "new.json").splitlines()[3:] == [
        "changed  192.0.2.1 -> 192.0.2.2:5432  calls/s         100        100",
        "           SELECT * FROM orders WHERE customer = ?",
        "                                      calls/s        1.67       16.7"]


def test_edges_come_and_go(diff):
    result = diff(topology(edge(), edge(callee="old"), edge(port=81)), topology(edge(), edge(port=81, transport="udp")))
    assert [(row["transport"], row["old"], row["new"]["calls"]) for row in result["added"]] == [("udp", None, 1000)]
    assert [(row["target"], row["port"]) for row in result["removed"]] == [("db", 81), ("old", 80)]
    assert (result["changed"], result["unchanged"]) == ([], 1)


@pytest.mark.parametrize("old, new, flags, wanted", [
    ({}, {"calls": 1500}, [], ["calls_per_second"]),
    ({"calls": 1500}, {}, [], ["calls_per_second"]),
    ({}, {"calls": 1499}, [], []),
    ({}, {"calls": 1200}, ["--rate-change", "10%"], ["calls_per_second"]),
    ({"calls": 4}, {"calls": 12}, [], []),
    ({}, {"calls": 0}, [], ["calls_per_second"]),
    ({}, {"errors": 10}, [], ["error_percent"]),
    ({}, {"errors": 9}, [], []),
    ({}, {"errors": 9}, ["--error-change", "0.5"], ["error_percent"]),
    ({}, {"unanswered": 20}, [], ["error_percent"]),
    ({}, {"abandoned": 20}, [], ["error_percent"]),
    ({}, {"slow_connects": 20}, [], ["error_percent"]),
    ({}, {"resets": 20}, [], []),
    ({}, {"calls": 0, "waiting": 2}, [], ["calls_per_second", "error_percent"]),
    ({"calls": 0, "connections": 9}, {"calls": 0, "refused_logins": 3}, [], ["error_percent"]),
    ({"calls": 20}, {"calls": 20, "errors": 1}, [], []),
    ({"calls": 0, "connections": 20}, {"calls": 0, "failed_connects": 20}, [], ["error_percent"]),
    ({}, {"latency": 15}, [], ["p50_ms", "p95_ms", "p99_ms"]),
    ({}, {"latency": 15}, ["--latency-change", "51"], []),
    ({}, {"tail": {"p99": 90, "mean": 90}}, [], ["p99_ms"]),
    ({"calls": 50}, {"calls": 50, "tail": {"p95": 90, "p99": 90}}, [], []),
    ({"latency": 0.1}, {"latency": 0.9}, [], []),
    ({"latency": 0.1}, {"latency": 0.9}, ["--min-latency", "0.5ms"], ["p50_ms", "p95_ms", "p99_ms"]),
    ({"calls": 2}, {"calls": 2, "latency": 99}, [], []),
    ({"calls": 2}, {"calls": 2, "latency": 99}, ["--min-calls", "2"], ["p50_ms"]),
    ({"calls": 0, "request_bytes": 10**5}, {"calls": 0, "request_bytes": 10**6}, [], ["bytes_per_second"]),
    ({"calls": 0, "request_bytes": 100}, {"calls": 0, "request_bytes": 9000}, [], []),
    ({}, {"protocol": "http2"}, [], ["protocol"]),
])
def test_thresholds_and_their_floors(diff, old, new, flags, wanted):
    assert changes(diff(topology(edge(**old)), topology(edge(**new)), *flags)) == wanted


def test_a_host_name_is_shown_and_is_no_change(talkmap, files, diff):
    plain, named = topology(edge(callee="192.0.2.7:80")), topology(edge(callee="192.0.2.7:80"))
    next(node for node in named["nodes"] if node["id"] != "web").update(kind="address", hostname="db.example")
    assert not changes(diff(plain, named))
    assert diff(topology(), named)["added"][0]["target_hostname"] == "db.example"
    assert "-> db.example (192.0.2.7:80)" in talkmap.output("diff", *files(topology(), named))


def test_a_failing_edge_comes_first_and_says_why(talkmap, files, diff):
    old = topology(edge())
    new = topology(edge(caller="another"), edge(calls=0, refused_logins=30, login_error="too many\x1b clients"))
    table = talkmap.output("diff", *files(old, new))
    assert re.search(r"100% !\n +new: 30 logins were refused: too many\\x1b clients\nadded +another", table), table
    [row] = diff(old, new)["changed"]
    assert (row["old"]["trouble"], row["new"]["trouble"]) == ([], ["refused_logins"])


def test_rates_are_over_the_watched_time(talkmap, files):
    new = topology(edge()) | {"window": {"seconds": 60, "watched_seconds": 10}}
    output, messages = talkmap.run("diff", *files(topology(edge()), new))
    assert output.startswith("No differences") and "was not watched" in messages


def test_windows_compare_by_rate(diff):
    assert changes(diff(topology(edge()), topology(edge(calls=6000), seconds=60))) == []
    assert changes(diff(topology(edge()), topology(edge(), seconds=60))) == ["calls_per_second"]
    assert changes(diff(topology(edge()), topology(edge(), seconds=0))) == []


def test_restarts_and_per_pid_change_nothing(diff):
    workers = topology(edge("web#p1-7", calls=500, latency=1), edge("web#p2-8", calls=500, latency=19))
    assert changes(diff(topology(edge("web#a")), topology(edge("web#b")))) == []
    assert changes(diff(topology(edge()), workers)) == []
    assert changes(diff(workers, topology(edge("web#p1-7", calls=100), edge("web#p3-9", calls=900)))) == []
    assert changes(diff(workers, topology(edge(latency=30)))) == ["mean_ms"]


def test_namesakes_with_steady_ids_are_kept_apart(diff):
    result = diff(topology(edge("web#a"), edge("web#b")), topology(edge("web#a")))
    assert (len(result["removed"]), result["changed"], result["unchanged"]) == (1, [], 1)


def with_services(document):
    """A node `name#id` gets the service `id`."""
    return document | {"nodes": [node | {"service": node["id"].split("#")[-1]} for node in document["nodes"]]}


def test_services_match_by_name_only_against_a_released_file(talkmap, files, diff):
    released = topology(edge("app"))
    split = with_services(topology(edge("app#cart", calls=500), edge("app#search", calls=500)))
    assert changes(diff(released, split)) == changes(diff(split, released)) == []
    [row] = diff(topology(edge("app", calls=100)), split)["changed"]
    assert (row["source_service"], row["new"]["edges"]) == ("app", 2)

    failing = with_services(topology(edge("app#cart", calls=500), edge("app#search", calls=500, errors=500)))
    for node in failing["nodes"]:  # as after a move to other containers
        node["id"] += "x"
    failing["edges"] = [one | {end: one[end] + "x" for end in ("source", "target")} for one in failing["edges"]]
    [row] = diff(split, failing)["changed"]
    assert (row["source"], row["source_service"], row["new"]["error_percent"]) == ("app", "search", 100)
    assert "changed  search   -> db:80" in talkmap.output("diff", *files(split, failing))


def test_an_edge_shows_its_own_host_name(diff):
    named = with_services(topology(edge(callee="192.0.2.7:80", hostname="pay.example")))
    next(node for node in named["nodes"] if node["id"] != "web").update(kind="address", hostname="mail.example")
    assert diff(topology(), named)["added"][0]["target_hostname"] == "pay.example"


def part(name, calls=20, errors=0, latency=10.0):
    return {"name": name, "calls": calls, "errors": errors, "latency_ms": edge(latency=latency)["latency_ms"]}


@pytest.mark.parametrize("kind", ["endpoints", "statements"])
@pytest.mark.parametrize("change, wanted", [({"calls": 200}, ["calls_per_second"]), ({"latency": 100}, ["p50_ms"]),
                                            ({"errors": 10}, ["error_percent"])])
def test_a_rise_that_the_edge_hides_names_its_query(talkmap, files, diff, kind, change, wanted):
    query = "SELECT * FROM orders WHERE customer = ?"
    old, new = (topology(edge(**{kind: [part("steady", 980), part(query, **more)]})) for more in ({}, change))
    [row] = diff(old, new)["changed"]
    assert row["changes"] == [] and [(each["name"], each["changes"]) for each in row[kind]] == [(query, wanted)]
    table = talkmap.output("diff", *files(old, new))
    assert "changed  web" in table and query in table and "steady" not in table


def test_a_part_that_one_file_lacks(diff):
    def changed(old, new):
        rows = diff(topology(edge(**old)), topology(edge(**new)))["changed"]
        return [(each["name"], each["old"]["calls"]) for row in rows for each in row["endpoints"] + row["statements"]]

    assert changed({"endpoints": [part("a")]}, {"endpoints": [part("a"), part("b"), part("rare", 2)]}) == [("b", 0)]
    crowded = {"endpoints": [part("other", 100)]}
    assert changed(crowded, {"endpoints": [part("b"), part("c", 900), part("other", 80)]}) == [("c", 0)]
    assert changed({}, {"statements": [part("SELECT ?")]}) == []


def test_the_table_shows_the_largest_changes(talkmap, files):
    old, new = (topology(edge(endpoints=[part(f"\x1b{n}" * 9 * n, 20 + rise * n) for n in range(1, 13)]))
                for rise in (0, 100))
    lines = talkmap.output("diff", *files(old, new)).splitlines()
    assert lines[4].strip().startswith("\\x1b12") and "4 more endpoints changed" in lines[-1]
    assert all(len(line) <= 100 and line.isprintable() for line in lines)


def test_hostile_names_and_figures_stay_within_the_table(talkmap, files):
    wild = edge("\x1b[2J\n" + "a" * 300, "b" * 300, calls=2**63, latency=1e19, protocol="\x07" * 50)
    text = talkmap.output("diff", *files(topology(wild, seconds=1e-300), topology(wild | {"protocol": "c" * 50})))
    assert "changed  \\x1b[2J\\x0a" in text
    assert all(len(line) <= 100 and line.isprintable() for line in text.split("\n"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_saved_on_windows(talkmap, files, tmp_path, encoding):
    document = topology(edge("wéb"))
    names = files(document, document)
    text = json.dumps(document, indent=1, ensure_ascii=False).replace("\n", "\r\n")
    (tmp_path / names[0]).write_bytes(text.encode(encoding))
    assert talkmap.output("diff", "--exit-code", *names).startswith("No differences: 1 alike")


@pytest.mark.parametrize("content, cause", [
    ("", "it is empty"),
    ("3 edges", "not JSON"),
    ("\x01\x02", "a topology is what"),
    ("[]", 'no valid "schema"'),
    ('{"schema": 1, "rule": "a sample"}', 'no valid "nodes"'),
    ('{"schema": 2}', "use a newer talkmap"),
    (json.dumps(topology(edge()) | {"window": {}}), "window.seconds"),
    (json.dumps(topology(edge()) | {"nodes": []}), 'edges[0] has no valid "source"'),
    (json.dumps(topology(edge()) | {"nodes": [7]}), 'nodes[0] has no valid "id"'),
    (json.dumps(topology(edge(calls=-1))), 'no valid "calls"'),
    (json.dumps(topology(edge(latency="slow"))), 'no valid "latency_ms"'),
    (json.dumps(topology(edge(endpoints=[{"calls": 1}]))), 'no valid "endpoints"'),
], ids=lambda text: text[:20])
def test_a_bad_file_is_named_with_its_fault(talkmap, files, tmp_path, content, cause):
    names = files(topology(), topology())
    (tmp_path / "new.json").write_text(content)
    message = talkmap.refusal("diff", *names, status=1)
    assert "new.json" in message and cause in message


def test_other_refusals(talkmap, files):
    old, new = files(topology(), topology())
    assert "gone.json: No such file" in talkmap.refusal("diff", old, "gone.json", status=1)
    assert "Is a directory" in talkmap.refusal("diff", ".", new, status=1)
    assert "too large" in talkmap.refusal("diff", "/dev/zero", new, status=1)
    assert "needs OLD NEW" in talkmap.refusal("diff", old, status=2)
    assert "only one" in talkmap.refusal("diff", "-", "-", status=2)
    assert "overwrite" in talkmap.refusal("diff", old, new, "-o", new, status=2)
    for value in ("0", "-5", "nan", "5x", "%", "1e3"):
        assert "not a percentage" in talkmap.refusal("diff", old, new, "--rate-change", value, status=2)


def test_doubtful_captures_are_mentioned(talkmap, files):
    lossy = topology() | {"capture": {"lost_events": 3, "unseen": ["unix"]}}
    messages = talkmap.run("diff", "--exit-code", *files(topology(), lossy))[1]
    assert "lost events" in messages and "could not see the same" in messages
