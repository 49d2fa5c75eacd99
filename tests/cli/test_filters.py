"""The filters of `tail`, which give the same from a file and from a daemon, and `--service` for `map`."""
import json

import pytest

from cli_support import FILE_HEADER, capture, conversation

CALLS = [("/fine", 200, 8001, b"ok"), ("/missing", 404, 8001, b"no such\r\nthing"),
         ("/pay?token=hunter2", 503, 8002, b'{"error": "pool exhausted", "password": "hunter2"}'),
         ("/pay", 502, 8002, b"x" * 3000 + b"needle")]


@pytest.fixture
def shop(tmp_path):
    path = tmp_path / "shop.pcap"
    path.write_bytes(FILE_HEADER + b"".join(conversation(n, n, *call) for n, call in enumerate(CALLS)))
    return path


def statuses(talkmap, *flags):
    return [json.loads(line)["status"] for line in talkmap.output("tail", "--format", "jsonl", *flags).splitlines()]


@pytest.mark.parametrize("source", ["file", "daemon"])
def test_each_filter(talkmap, serve, shop, source):
    base = ["-r", shop] if source == "file" else [*serve(capture=shop).flags(), "--since", "2020-01-01"]
    for flags, wanted in [
        ("--status 503", [503]), ("--status 5xx", [503, 502]), ("--status 200,502 --status 404", [200, 404, 502]),
        ("--service 192.0.2.2:8001", [200, 404]), ("--service 192.0.2.1 --count 3", [200, 404, 503]),
        ("--service 192.0.2", []), ("--method get --protocol http --4xx", [404]), ("--method POST", []),
        ("--protocol redis,grpc", []), ("--grep pool.exh", [503]), ("--grep hunter2", []), ("--grep ^thing$", [404]),
        ("--grep ^Host:.shop --count 1", [200]), ("--grep needle --5xx", [502]), ("--uri ^/pay --status 502", [502]),
    ]:
        assert statuses(talkmap, *base, *flags.split()) == wanted, flags


@pytest.mark.parametrize("flags", [["--status", "502"], ["--grep", "rare"]])
def test_unwanted_calls_do_not_use_up_the_rate(talkmap, tmp_path, flags):
    (tmp_path / "burst.pcap").write_bytes(capture([("/common", 500)] * 300 + [("/rare", 502)], 0.001, delay=0.0005))
    output, messages = talkmap.run("tail", "-r", "burst.pcap", "--5xx", *flags)
    assert "/rare" in output and "/common" not in output and "limit" not in messages


def test_grep_sees_all_of_a_long_line(talkmap, tmp_path):
    (tmp_path / "long.pcap").write_bytes(capture([("/", 200)], body=b"x" * 16380 + b"needle" + b"x" * 9000))
    (tmp_path / "rules.yaml").write_text("samplings: [{setting: {max_response_size: 1M}}]")
    assert statuses(talkmap, "-r", "long.pcap", "--rules", "rules.yaml", "--grep", "ne+dle") == [200]


def test_count_ends_a_whole_har(talkmap, shop):
    assert len(json.loads(talkmap.output("tail", "-r", shop, "--count", 2, "--format", "har"))["log"]["entries"]) == 2


def test_service_narrows_the_map(talkmap, shop):
    topology = json.loads(talkmap.output("map", "-r", shop, "--service", "192.0.2.2:8002", "--format", "json"))
    [edge], names = topology["edges"], {node["id"]: node["name"] for node in topology["nodes"]}
    assert names == {edge["source"]: "192.0.2.1", edge["target"]: "192.0.2.2:8002"} and edge["calls"] == 2
    assert "names no end" in talkmap.run("map", "-r", shop, "--service", "nobody")[1]


@pytest.mark.parametrize("flags, cause", [
    ("--grep (", "--grep: bad regex"), ("--protocol postgres", "postgresql"), ("--count 0", "whole number"),
    ("--status 500,", "empty"), ("--status " + ",".join("1" * 17), "at most 16"),
])
def test_a_bad_filter_is_named(talkmap, shop, flags, cause):
    assert cause in talkmap.refusal("tail", "-r", shop, *flags.split(), status=2)
