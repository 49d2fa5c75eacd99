"""Upgrades one connection to HTTP/2 and answers every request with 200. Neither nghttpd nor nginx takes an upgrade."""
import socket
import struct
import sys

DATA, HEADERS, SETTINGS = 0, 1, 4
END_STREAM, ACK, END_HEADERS = 1, 1, 4
PREFACE_SIZE = 24


def frame(kind, flags, stream, payload=b""):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


def response(stream):
    return frame(HEADERS, END_HEADERS, stream, b"\x88") + frame(DATA, END_STREAM, stream, b"fine")


listener = socket.create_server(("127.0.0.1", int(sys.argv[1])))
print("listening", flush=True)
peer = listener.accept()[0]
incoming = peer.makefile("rb")
while incoming.readline().strip():
    pass
peer.sendall(b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n" + frame(SETTINGS, 0, 0))
incoming.read(PREFACE_SIZE)
peer.sendall(response(1))
while header := incoming.read(9):
    word, flags, stream = struct.unpack(">IBI", header)
    incoming.read(word >> 8)
    if word & 0xff == HEADERS:
        peer.sendall(response(stream))
    elif word & 0xff == SETTINGS and not flags:
        peer.sendall(frame(SETTINGS, ACK, 0))
