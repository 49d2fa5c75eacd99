"""Runs the binary with no capabilities, so that no test here can start a live capture, and makes small captures."""

import os
import select
import struct
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BINARY = str(Path(os.environ.get("TALKMAP", ROOT / "build" / "talkmap")).resolve())
POWERLESS = ["setpriv", "--no-new-privs", "--inh-caps=-all", "--ambient-caps=-all"]
if os.geteuid() == 0:
    POWERLESS.append("--bounding-set=-all")
PATIENCE = 30
FILE_HEADER = struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 262144, 101)
SYN, ACK, FIN, RST = 0x02, 0x10, 0x01, 0x04


class Talkmap:
    def __init__(self, folder):
        self.folder = folder
        self.started = []

    def start(self, *arguments, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen([*POWERLESS, BINARY, *map(str, arguments)], cwd=self.folder, **streams | options)
        self.started.append(process)
        return process

    def run(self, *arguments, status=0, **options):
        """Gives standard output and standard error."""
        process = self.start(*arguments, **options)
        output, messages = ((text or b"").decode() for text in process.communicate(timeout=PATIENCE))
        assert process.returncode == status, messages
        return output, messages

    def output(self, *arguments, **options):
        return self.run(*arguments, **options)[0]

    def refusal(self, *arguments, status, **options):
        """Gives the one line with which it failed."""
        output, messages = self.run(*arguments, status=status, **options)
        assert output == ""
        assert messages.startswith("talkmap: ") and messages.count("\n") == 1, messages
        return messages

    def close(self):
        for process in self.started:
            process.kill()
            process.wait()


def read_line(stream):
    assert select.select([stream], [], [], PATIENCE)[0], "no output came"
    return stream.readline()


def frame(time, ports, from_client, flags, sequence, acknowledgement, payload=b"", hosts=(1, 2)):
    addresses = [bytes([192, 0, 2, host]) for host in hosts]
    order = slice(None, None, 1 if from_client else -1)
    tcp = struct.pack("!HHIIBBHHH", *ports[order], sequence, acknowledgement, 0x50, flags, 65535, 0, 0) + payload
    ip = struct.pack("!BBHHHBBH4s4s", 0x45, 0, 20 + len(tcp), 0, 0, 64, 6, 0, *addresses[order]) + tcp
    return struct.pack("<IIII", *divmod(1_700_000_000_000_000 + round(time * 1e6), 10**6), len(ip), len(ip)) + ip


def conversation(number, time, path, status, port=8080, body=b"the body", delay=0.01):
    """One connection with one HTTP call."""
    ports = (10000 + number, port)
    request = f"GET {path} HTTP/1.1\r\nHost: shop.example\r\n\r\n".encode()
    response = f"HTTP/1.1 {status} Status\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body
    sent, answered = 1 + len(request), 1 + len(response)
    return b"".join([
        frame(time, ports, True, SYN, 0, 0),
        frame(time, ports, False, SYN | ACK, 0, 1),
        frame(time, ports, True, ACK, 1, 1, request),
        frame(time + delay / 2, ports, False, ACK, 1, sent),
        frame(time + delay, ports, False, ACK, 1, sent, response),
        frame(time + delay, ports, True, ACK | FIN, sent, answered),
        frame(time + delay, ports, False, ACK | FIN, answered, sent + 1),
    ])


def capture(calls, spacing=1.0, **options):
    return FILE_HEADER + b"".join(conversation(number, number * spacing, path, status, **options)
                                  for number, (path, status) in enumerate(calls))


def queries(statements):
    """One PostgreSQL session, with a statement each 10 ms. Those on the table `absent` fail."""
    def message(kind, body):
        return kind + struct.pack("!I", 4 + len(body)) + body

    ready, ports, sent = message(b"Z", b"I"), (9000, 5432), [1, 1]
    turns = [(message(b"", b"\0\3\0\0user\0shop\0\0"), message(b"R", bytes(4)) + ready)]
    for text in statements:
        failure = message(b"E", b"SERROR\0C42P01\0Mno such table\0\0")
        answer = failure if "absent" in text else message(b"C", b"SELECT 0\0")
        turns.append((message(b"Q", text.encode() + b"\0"), answer + ready))
    frames = [frame(0, ports, True, SYN, 0, 0), frame(0, ports, False, SYN | ACK, 0, 1)]
    for index, turn in enumerate(turns):
        for side, payload in enumerate(turn):
            frames.append(frame(index / 100 + side / 1000, ports, not side, ACK, sent[side], sent[1 - side], payload))
            sent[side] += len(payload)
    return FILE_HEADER + b"".join(frames)


def outages():
    """Ten healthy seconds on port 8000. Port 8001 cuts a response off, 8002's caller gives up, and 8003 hangs."""
    request, head = b"GET /pay HTTP/1.1\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\n"
    sent, frames = 1 + len(request), []
    endings = {8001: [(False, ACK, 1, sent, head + b"ha"), (False, ACK | RST, 3 + len(head), sent)],
               8002: [(True, ACK | FIN, sent, 1), (False, ACK, 1, sent + 1, head + b"late"), (True, RST, sent + 1, 0)],
               8003: [(False, ACK, 1, sent)]}
    for port, ending in endings.items():
        steps = [(True, SYN, 0, 0), (False, SYN | ACK, 0, 1), (True, ACK, 1, 1, request), *ending]
        frames += [frame((port - 8001) / 10 + index / 100, (9000, port), *step) for index, step in enumerate(steps)]
    return FILE_HEADER + b"".join(frames + [conversation(n, n, "/", 200, 8000) for n in range(1, 11)])
