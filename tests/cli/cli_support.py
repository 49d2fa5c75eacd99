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
SYN, ACK, FIN = 0x02, 0x10, 0x01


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


def frame(time, ports, from_client, flags, sequence, acknowledgement, payload=b""):
    addresses = [bytes([192, 0, 2, 1]), bytes([192, 0, 2, 2])]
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
