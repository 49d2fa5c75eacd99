"""`map -r` on a topology that was saved as JSON."""
import json
import subprocess

import pytest

from cli_support import conversation, outages


@pytest.fixture
def saved(talkmap, tmp_path):
    varied = b"".join(conversation(20 + n, 11 + n, f"/{'ab'[n % 2]}", 200, delay=0.0013 * n) for n in range(1, 150))
    (tmp_path / "in.pcap").write_bytes(outages() + varied)
    talkmap.run("map", "-r", "in.pcap", "--format", "json", "-o", "map.json")
    return json.loads((tmp_path / "map.json").read_text())


@pytest.fixture
def show(talkmap, tmp_path):
    def run(document, *flags):
        (tmp_path / "edited.json").write_text(json.dumps(document, indent=1))
        return talkmap.output("map", "-r", "edited.json", *flags)

    return run


def test_every_format_is_that_of_the_capture(talkmap, saved):
    for name in ["table", "json", "dot", "mermaid", "html"]:
        direct, again = (talkmap.output("map", "-r", path, "--format", name) for path in ["in.pcap", "map.json"])
        assert again == direct, name
    direct, again = ([line for line in talkmap.output("map", "-r", path, "--format", "prometheus").splitlines()
                      if "_sum" not in line and ("_bucket" not in line or "+Inf" in line)]
                     for path in ["in.pcap", "map.json"])
    assert again == direct


def test_every_field_of_a_process_and_its_edges_survives_narrowing(saved, show):
    [caller] = [node for node in saved["nodes"] if node["name"] == "192.0.2.1"]
    caller |= {"kind": "process", "service": "shop", "pids": [7, 9], "cpu_percent": 12.345678, "resident_bytes": 4096,
               "user": "www", "unit": "shop.service", "container": "0123456789ab", "pod_uid": "pod"}
    edge = saved["edges"][-1]
    edge |= {"hostname": "db.example", "statements": edge["endpoints"], "grpc_status": {"14": 149}, "rtt_ms": 0.25,
             "login_error": "no", "tls": True}
    edge["latency_ms"]["p99"] = 191.234567
    assert json.loads(show(saved, "--service", "shop", "--format", "json")) == saved
    assert "191ms" in show(saved)


def test_json_keeps_what_a_later_release_adds_and_an_earlier_one_lacks(saved, show):
    del saved["window"]["watched_seconds"]
    for node in saved["nodes"]:
        del node["service"]
    for edge in saved["edges"]:
        for key in "aborted abandoned waiting one_way resets refused_logins slow_connects connect_ms trouble".split():
            del edge[key]
    saved["edges"][0]["later"] = {"list": [1, -2.5, None, "\x9b"]}
    assert json.loads(show(saved, "--format", "json")) == saved
    table = show(saved)
    assert "192.0.2.2:8080" in table and "not watched" not in table


def test_from_a_pipe(talkmap, tmp_path, saved):
    for path in ["map.json", "in.pcap"]:
        with subprocess.Popen(["cat", tmp_path / path], stdout=subprocess.PIPE) as writer:
            assert json.loads(talkmap.output("map", "-r", "-", "--format", "json", stdin=writer.stdout)) == saved


def test_a_fault_is_named(talkmap, tmp_path, saved):
    def with_edge(**fields):
        return json.dumps(saved | {"edges": [saved["edges"][0] | fields]})

    for text, cause in [
        (json.dumps(saved)[:-9], "line 1"), ('{"log": {}}', "not a topology"),
        (json.dumps(saved | {"schema": 2}), "schema"),
        (with_edge(calls=-1), "edge 1 has no valid 'calls'"), (with_edge(source="gone"), "'source'"),
        (with_edge(id='a"]; b'), "'id'"), (with_edge(latency_ms={"p50": "x"}), "'p50'"),
        (with_edge(port=1e9), "'port'"),
        (with_edge(status={"\x1b[2J": 1}), "'status'"), (json.dumps(saved | {"window": None}), "'start'"),
    ]:
        (tmp_path / "bad.json").write_text(text)
        assert cause in talkmap.refusal("map", "-r", "bad.json", status=1)
    assert "--port is for captures" in talkmap.refusal("map", "-r", "map.json", "--port", 80, status=2)
    assert "read alone" in talkmap.refusal("map", "-r", "map.json", "in.pcap", status=2)
