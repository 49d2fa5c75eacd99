"""Captures that are cut off or are none, and rules as editors save them."""

import gzip
import json
import struct
import zlib

import pytest

from cli_support import FILE_HEADER, capture

RULES = """samplings:
  - name: café
    when_5xx: true
    min_duration: 250
    setting:
      max_response_size: 3
"""
JSON_RULES = json.dumps({"samplings": [{"name": "café", "when_5xx": True, "min_duration": 250,
                                        "setting": {"max_response_size": 3}}]}, indent=1, ensure_ascii=False)


def block(kind, body):
    length = struct.pack("<I", 12 + len(body) + -len(body) % 4)
    return struct.pack("<I", kind) + length + body + bytes(-len(body) % 4) + length


def records(form):
    """Two calls as a list: the file's header, then each packet's record."""
    rest, parts = capture([("/first", 200), ("/second", 503)])[len(FILE_HEADER):], []
    while rest:
        seconds, micros, length, _ = struct.unpack_from("<IIII", rest)
        stamp = struct.pack("<IIIII", 0, *divmod(seconds * 10**6 + micros, 1 << 32), length, length)
        parts.append(rest[:16 + length] if form == "pcap" else block(6, stamp + rest[16:16 + length]))
        rest = rest[16 + length:]
    section = block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)) + block(1, struct.pack("<HHI", 101, 0, 0))
    return [FILE_HEADER if form == "pcap" else section, *parts]


@pytest.mark.parametrize("packed", [False, True], ids=["plain", "gzip"])
@pytest.mark.parametrize("form", ["pcap", "pcapng"])
def test_a_cut_off_capture_gives_what_its_whole_packets_give(talkmap, tmp_path, form, packed):
    def read(data):
        (tmp_path / "cut").write_bytes(data)
        output, messages = talkmap.run("map", "-r", "cut", "--format", "json")
        return json.loads(output), messages

    parts = records(form)
    prefixes = [b"".join(parts[:count + 1]) for count in range(len(parts))]
    wanted = {len(prefix): read(prefix)[0]["edges"] for prefix in prefixes}
    assert wanted[len(prefixes[-1])][0]["calls"] == 2
    whole = gzip.compress(prefixes[-1]) if packed else prefixes[-1]
    tried = 0
    for offset in range(len(whole) - 1, 0, -(len(whole) // 30 | 1)):
        held = len(zlib.decompressobj(31).decompress(whole[:offset])) if packed else offset
        if held < len(parts[0]):
            break
        document, messages = read(whole[:offset])
        cut = packed or held not in wanted
        assert document["edges"] == wanted[max(length for length in wanted if length <= held)], offset
        assert document["capture"]["limits_hit"] == ({"file_truncated": 1} if cut else {}), offset
        assert ("cut is cut off" in messages) == cut, offset
        tried += 1
    assert tried >= 15


@pytest.mark.parametrize("command", ["map", "tail"])
@pytest.mark.parametrize("content, cause", [
    (b"", "empty"),
    (FILE_HEADER[:10], "cut off"),
    (records("pcapng")[0][:14], "cut off"),
    (gzip.compress(FILE_HEADER)[:11], "cut off"),
    (bytes(4096), "not a pcap"),
    (b"<html><body>404 Not Found</body></html>", "not a pcap"),
    (gzip.compress(b"some text that is long enough to be a capture"), "not a pcap"),
], ids=["empty", "pcap header", "pcapng header", "gzip header", "zeros", "page", "gzipped text"])
def test_a_file_that_is_no_capture_gets_its_name_and_the_cause(talkmap, tmp_path, command, content, cause):
    (tmp_path / "wrong.pcap").write_bytes(content)
    message = talkmap.refusal(command, "-r", "wrong.pcap", status=1)
    assert "wrong.pcap" in message and cause in message


@pytest.mark.parametrize("name, clean", [("rules.yaml", RULES), ("rules.json", JSON_RULES)], ids=["yaml", "json"])
def test_rules_read_the_same_however_they_were_saved(talkmap, calls, tmp_path, name, clean):
    def read(data):
        (tmp_path / name).write_bytes(data)
        return talkmap.output("check", name), talkmap.output("tail", "-r", calls, "--rules", name, "--format", "jsonl")

    wanted = read(clean.encode())
    sample = json.loads(wanted[1])
    assert (sample["rule"], sample["response"]["body"]) == ("café", "the")
    windows = "\ufeff" + clean.replace("\n", "\r\n")
    for data in [clean.encode("utf-8-sig"), windows[1:].encode(), windows.encode("utf-16-le"),
                 windows.encode("utf-16-be"), clean.encode("utf-16-le"), clean.replace("true", "True").encode(),
                 clean.replace("true", '"true"').encode(), clean.replace("250", '"250"').replace("3", '"3"').encode()]:
        assert read(data) == wanted, data


@pytest.mark.parametrize("name, text, cause", [
    ("big.yaml", RULES + "# padding\n" * 110_000, "1 MB"),
    ("deep.json", "[" * 400_000 + "]" * 400_000, "32"),
    ("deep.yaml", "samplings: " + "[" * 33 + "]" * 33, "32"),
    ("steps.yaml", "".join(" " * depth + "key:\n" for depth in range(1000)), "32"),
], ids=["big", "deep json", "deep flow", "deep block"])
def test_huge_or_deep_rules_are_refused(talkmap, tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    message = talkmap.refusal("check", name, status=2)
    assert name in message and cause in message


def test_endless_rules_are_refused(talkmap):
    assert "1 MB" in talkmap.refusal("check", "/dev/zero", status=2)
