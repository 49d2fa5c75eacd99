"""A call costs no allocation: 1,000 and 100,000 of them make the same number."""
import json
import re
import struct
import subprocess
import sys

import pytest

from sandbox import Sandbox, obstacle

REQUEST = b"GET /orders/%d HTTP/1.1\r\nHost: test\r\n\r\n"
RESPONSE = b"HTTP/1.1 %d X\r\nContent-Length: 2\r\n\r\nok"
TALK = f"""
import socket, sys
listener = socket.create_server(("127.0.0.1", 8000))
client = socket.create_connection(("127.0.0.1", 8000))
server = listener.accept()[0]
for number in range(int(sys.argv[1])):
    client.send({REQUEST!r} % number)
    server.recv(100)
    server.send({RESPONSE!r} % (200 if number % 100 else 503))
    client.recv(100)
"""


def counter(binary):
    return ["env", f"LD_PRELOAD={binary.parent / 'tests/libcount_allocations.so'}"]


def allocations(log):
    return int(re.search(r"allocations: (\d+)", log)[1])


def capture(count):
    """One connection, on which a call in a hundred fails and each is slower than the last."""
    records, positions, microseconds = [struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65535, 101)], [0, 0], 0

    def send(side, flags, payload=b""):
        ports = (40000, 8000)[::1 - 2 * side]
        tcp = struct.pack("!HHIIBBHI", *ports, positions[side], positions[1 - side], 0x50, flags, 65535, 0)
        ip = struct.pack("!BBHIBBHII", 0x45, 0, 40 + len(payload), 0, 64, 6, 0, 0x7F000001, 0x7F000001)
        size = 40 + len(payload)
        records.append(struct.pack("<IIII", *divmod(microseconds + 10**15, 10**6), size, size) + ip + tcp + payload)
        positions[side] += len(payload) or 1

    send(0, 0x02)
    send(1, 0x12)
    for number in range(count):
        send(0, 0x10, REQUEST % number)
        microseconds += 50 + number // 100
        send(1, 0x10, RESPONSE % (200 if number % 100 else 503))
    return b"".join(records)


def test_reading_a_file(binary, tmp_path):
    counts = []
    for calls in (1000, 100_000):
        (tmp_path / "calls.pcap").write_bytes(capture(calls))
        result = subprocess.run([*counter(binary), binary, "map", "-r", tmp_path / "calls.pcap", "--format", "json"],
                                capture_output=True, text=True, check=True)
        assert [edge["calls"] for edge in json.loads(result.stdout)["edges"]] == [calls]
        counts.append(allocations(result.stderr))
    assert counts[0] == counts[1] > 0


@pytest.mark.alone
def test_watching_through_ebpf(binary):
    """With --unix-payload, all rings and hooks are there throughout. Otherwise a busy run would add and move some."""
    if obstacle():
        pytest.skip(obstacle())
    counts = []
    for calls in (1000, 100_000):
        with Sandbox() as sandbox:
            watcher = sandbox.watch(binary, "map", "--format", "json", "--unix-payload", capture="ebpf",
                                    wrapper=counter(binary))
            sandbox.run(sys.executable, "-IS", "-c", TALK, calls)
            assert [edge["calls"] for edge in json.loads(watcher.stop())["edges"]] == [calls]
            counts.append(allocations(watcher.log.read_text()))
    assert counts[0] == counts[1] > 0
