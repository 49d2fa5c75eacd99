"""What the routes give, and how they refuse bad parameters."""

import json
from urllib.parse import quote

from api_schema import described
from api_support import START_MS, TASK
from cli_support import capture


def test_the_topology_is_that_of_map(api, talkmap, calls):
    served, printed = api.json("topology"), json.loads(talkmap.output("map", "-r", calls, "--format", "json"))
    for edge in served["edges"] + printed["edges"]:
        del edge["calls_per_second"]
    assert (served["nodes"], served["edges"]) == (printed["nodes"], printed["edges"])
    assert api.json("topology?from=&to=&")["window"] == served["window"] == api.json("history")["window"]


def test_an_empty_history(serve, tmp_path):
    path = tmp_path / "empty.pcap"
    path.write_bytes(capture([]))
    api = serve(capture=path)
    assert api.json("history")["window"] is None and api.json("topology")["edges"] == []


def test_every_way_to_write_a_time(serve, tmp_path):
    path = tmp_path / "minutes.pcap"
    path.write_bytes(capture([("/a", 200), ("/b", 404), ("/c", 503)], spacing=60))
    api = serve(capture=path)

    def statuses(query):
        return [code for edge in api.json(f"topology?{query}")["edges"] for code in edge["status"]]

    for start in [START_MS + 30_000, "2023-11-14T22:13:50Z", "2023-11-14t22:13:50.1234567891z",
                  "2023-11-14T23:13:50%2B01:00", "2023-11-15T03:43:50+05:30", "2023-11-14T14:13:50.5-08:00"]:
        assert statuses(f"from={start}&to={START_MS + 90_000}") == ["404"]
    assert statuses(f"from={START_MS + 30_000}") == ["404", "503"]
    assert statuses(f"to={START_MS + 90_000}") == ["200", "404"]
    assert statuses("from=0001-01-01T00:00:00Z&to=9999-12-31T23:59:60Z") == ["200", "404", "503"]
    assert statuses("from=2024-02-29T00:00:00Z") == statuses("from=0&to=1000") == []
    assert statuses("from=-1m30s&to=-30%20sec") == statuses("from=now-90s&to=now-30s") == ["404"]
    assert statuses("from=-5000w&to=now") == ["200", "404", "503"]
    assert [sample["status"] for sample in api.json("samples?from=-90s&to=now")["samples"]] == [503, 404]


def test_bad_parameters_are_named(api):
    series = f"edges/{api.json('topology')['edges'][0]['id']}/series"
    for time in ["soon", "now-", "now1h", "1h", "--1h", "-1", "1.5", "9" * 30, "2023-11-14",
                 "2023-11-14T22:13:50", "2023-02-29T00:00:00Z",
                 "2023-00-10T00:00:00Z", "2023-11-00T00:00:00Z", "2023-11-14T24:00:00Z", "2023-11-14T22:13:50.Z",
                 "2023-11-14T22:13:50Zx", "2023-11-14T22:13:50-1:00", "%ff%1b"]:
        assert "'to' must be" in api.error(f"topology?to={time}", 400)
    for route in ["topology", "nodegraph", "samples", series]:
        assert api.error(f"{route}?from=2&to=1", 400) == "'from' is after 'to'"
    for route, name, values in [(series, "step", ["0", "-1s", "fast"]), ("samples", "limit", ["0", "-1", "1.5", "x"]),
                                ("samples", "cursor", ["x", "'"]), ("samples", "reason", ["5XX"]),
                                ("samples/1", "format", ["xml"])]:
        for value in values:
            assert f"'{name}' must be" in api.error(f"{route}?{name}={value}", 400)
    assert "did you mean 'limit'?" in api.error("samples?limt=1", 400)
    assert "takes from or to" in api.error("topology?colour=1", 400)
    assert "twice" in api.error("topology?to=1&to=2", 400)
    api.json("/healthz?anything=1")


def test_series(api):
    [edge] = api.json("topology")["edges"]
    for step in ["", "1s", "1", "1h"]:
        points = api.json(f"edges/{edge['id']}/series?step={step}")["points"]
        for figure in ["calls", "errors", "request_bytes", "response_bytes", "connections"]:
            assert sum(point[figure] for point in points) == edge[figure]
    [hour] = points
    assert (hour["time"], hour["latency_ms"]) == ("2023-11-14T22:13:20.000Z", edge["latency_ms"])
    api.error("edges/absent/series", 404)


def test_series_of_an_endpoint(serve, tmp_path):
    path = tmp_path / "slugs.pcap"
    slugs = [(f"/articles/how-to-{first}-{second}", 200) for first in "abcdefgh" for second in "abcdefgh"]
    path.write_bytes(capture([("/pay", 503), *slugs, ("/pay", 200)]))
    api = serve(capture=path)
    [edge] = api.json("topology")["edges"]
    series = f"edges/{edge['id']}/series"

    def figures(name, figure):
        return [described(point, "EndpointPoint")[figure]
                for point in api.json(f"{series}?endpoint={quote(name)}")["points"]]

    assert figures("GET /pay", "calls") == [1, *[0] * 64, 1] and figures("GET /pay", "errors") == [1, *[0] * 65]
    assert figures("GET /articles/{name}", "calls") == [0, *[1] * 64, 0]
    assert "no endpoint or statement 'GET /'" in api.error(f"{series}?endpoint=GET+/", 404)
    assert "no statement" in api.error(f"{series}?statement=GET+/pay", 404)
    assert "no edge" in api.error("edges/absent/series?endpoint=GET+/pay", 404)
    assert "not both" in api.error(f"{series}?endpoint=a&statement=b", 400)


def test_samples_are_filtered_and_paged(api):
    def statuses(query):
        return [sample["status"] for sample in api.json(f"samples?{query}")["samples"]]

    edge = api.json("topology")["edges"][0]["id"]
    assert statuses("") == statuses(f"edge={edge}&limit=99999999999999999999") == [503, 404, 200]
    assert statuses("reason=4xx") == statuses(f"from={START_MS + 1000}&to={START_MS + 2000}") == [404]
    assert statuses("edge=absent") == statuses("task=absent") == statuses("to=0") == []
    first = api.json("samples?limit=2")
    last = api.json(f"samples?limit=2&cursor={first['next']}")
    assert first["samples"] + last["samples"] == api.json("samples")["samples"] and last["next"] is None


def test_one_sample_as_json_and_as_har(serve, talkmap, tmp_path):
    path = tmp_path / "binary.pcap"
    path.write_bytes(capture([("/broken?token=hunter2", 503)], body=bytes(range(256))))
    api = serve(capture=path)
    [sample] = api.json("samples")["samples"]
    printed = json.loads(talkmap.output("tail", "-r", path, "--5xx", "--format", "jsonl"))
    assert api.json(f"samples/{sample['id']}") == sample == printed | {"id": sample["id"], "task": None}

    archive = json.loads(talkmap.output("tail", "-r", path, "--5xx", "--format", "har"))
    [entry] = archive["log"]["entries"]
    entry["request"]["httpVersion"] = entry["response"]["httpVersion"] = ""
    assert api.json(f"samples/{sample['id']}?format=har") == archive
    assert "hunter2" not in json.dumps([archive, sample])
    for absent in ["0", "999", "x", "9" * 30]:
        api.error(f"samples/{absent}", 404)


def test_tasks(api):
    response = api.ask("/api/v1/tasks", "POST", body=TASK)
    task = json.loads(response.text)
    assert response.status == 201 and task["samplings"] == TASK["samplings"]
    assert api.json(response.headers["Location"]) == api.json(f"tasks/{task['id']}/stop", "POST") == task
    assert api.json("tasks") == {"tasks": [task]}
    api.error("tasks/absent", 404)
    api.error("tasks/absent/topology", 404)
    api.error("tasks/absent/stop", 404, "POST")


def test_a_dry_run_refuses_the_same_and_creates_nothing(api):
    assert api.json("tasks?dry_run=true", "POST", body=TASK) == {"valid": True}
    for body, cause in [(b"", "JSON"), (b"{", "JSON"), (b"\xff", "JSON"), (b"[]", "object"), ({"type": "X"}, "type"),
                        (TASK | {"samplings": [{"uri_pattern": "("}]}, "parenthesis"),
                        (TASK | {"pid": 4194304}, "4194304"), (b" " * 100_000 + b"{}", "bytes")]:
        refusal = api.error("tasks", 400, "POST", body=body)
        assert cause in refusal and api.error("tasks?dry_run=true", 400, "POST", body=body) == refusal
    for query in ["dry_run", "dry_run=", "dry_run=yes", "dryrun=true"]:
        assert "dry_run" in api.error(f"tasks?{query}", 400, "POST", body=TASK)
    assert api.json("tasks") == {"tasks": []}
