"""Several captures after -r are read as one."""

import gzip
import json
import os
import random
import struct

import pytest

from cli_support import FILE_HEADER, capture
from test_bad_files import block

WHOLE = capture([(f"/{'abc'[number % 3]}", 503 if number % 7 else 200) for number in range(100)], spacing=0.1)


def split(data):
    records, place = [], len(FILE_HEADER)
    while place < len(data):
        length = 16 + struct.unpack_from("<I", data, place + 8)[0]
        records.append(data[place:place + length])
        place += length
    return records


def as_pcap(records):
    return FILE_HEADER + b"".join(records)


def as_ethernet_pcapng(records):
    blocks = [block(0x0A0D0D0A, struct.pack("<IHHq", 0x1A2B3C4D, 1, 0, -1)), block(1, struct.pack("<HHI", 1, 0, 0))]
    for record in records:
        seconds, micros = struct.unpack_from("<II", record)
        packet = bytes(12) + b"\x08\0" + record[16:]
        stamp = divmod(seconds * 10**6 + micros, 1 << 32)
        blocks.append(block(6, struct.pack("<IIIII", 0, *stamp, len(packet), len(packet)) + packet))
    return b"".join(blocks)


RECORDS = split(WHOLE)
FORMS = [as_pcap, as_ethernet_pcapng, lambda records: gzip.compress(as_pcap(records))]


@pytest.fixture
def save(tmp_path):
    def save_parts(parts):
        for number, part in enumerate(parts):
            (tmp_path / f"part{number}").write_bytes(FORMS[number % len(FORMS)](part))
        return [f"part{number}" for number in range(len(parts))]

    (tmp_path / "whole").write_bytes(WHOLE)
    return save_parts


def read(talkmap, *arguments, **options):
    return json.loads(talkmap.output("map", "-r", *arguments, "--format", "json", **options))


@pytest.mark.parametrize("size", [1, 5, 300])
def test_a_rotated_set_in_any_order_gives_the_whole_result(talkmap, save, size):
    names = save([RECORDS[start:start + size] for start in range(0, len(RECORDS), size)])
    random.Random(size).shuffle(names)
    wanted = read(talkmap, "whole")
    assert wanted["edges"][0]["calls"] == 100
    assert read(talkmap, *names) == wanted
    repeated = [word for name in names for word in ("-r", name)]
    assert talkmap.output("tail", *repeated, "--5xx") == talkmap.output("tail", "-r", "whole", "--5xx")


def test_files_that_overlap_are_merged_and_what_they_share_counts_once(talkmap, save):
    sides = save([[record for record in RECORDS if record[16 + 15] == host] for host in (2, 1)])
    wanted = read(talkmap, "whole")["edges"]
    assert read(talkmap, "whole", "whole")["edges"] == wanted
    assert [edge["status"] for edge in read(talkmap, *sides)["edges"]] == [wanted[0]["status"]]
    assert read(talkmap, *save([RECORDS[:420], [], RECORDS[281:]]))["edges"] == wanted


def test_a_pipe_takes_its_place_among_files(talkmap, save):
    names = save([RECORDS[:100], RECORDS[200:]])
    reader, writer = os.pipe()
    process = talkmap.start("map", "--format", "json", "-r", names[1], "-", names[0], stdin=reader)
    os.close(reader)
    with open(writer, "wb", buffering=0) as pipe:
        for part in (FILE_HEADER, *RECORDS[100:200]):
            pipe.write(part)
    assert json.loads(process.communicate(timeout=30)[0]) == read(talkmap, "whole")


def test_an_empty_or_cut_file_costs_only_its_own_packets(talkmap, save, tmp_path):
    names = save([RECORDS[100:]])
    (tmp_path / "cut").write_bytes(as_pcap(RECORDS[:101])[:-9])
    (tmp_path / "empty").touch()
    (tmp_path / "quiet").write_bytes(FILE_HEADER)
    output, messages = talkmap.run("map", "-r", "empty", *names, "quiet", "cut", "--format", "json")
    assert json.loads(output)["edges"] == read(talkmap, "whole")["edges"]
    assert json.loads(output)["capture"]["limits_hit"] == {"file_truncated": 2}
    assert "skipped empty" in messages and "cut is cut off" in messages
    assert "it is empty" in talkmap.run("map", "-r", "empty", "empty", status=1)[1]


def test_refusals_name_the_file(talkmap, save, tmp_path):
    (tmp_path / "notes").write_text("this is not a capture at all")
    assert "cannot read notes: not a pcap" in talkmap.refusal("map", "-r", "whole", "notes", status=1)
    assert "cannot read absent" in talkmap.refusal("tail", "-r", "whole", "absent", status=1)
    assert "overwrite the input notes" in talkmap.refusal("map", "-r", "whole", "notes", "-o", "notes", status=2)
    assert "more than 512 captures overlap" in talkmap.refusal("map", "-r", *["whole"] * 513, status=1)
    assert "more than 65536 files" in talkmap.refusal("map", "-r", *["w"] * 65537, status=2)
