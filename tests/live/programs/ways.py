"""ways.py server|client WAY HOST: unusual ways to send and receive. The client prints the bytes that it counted."""
import json
import os
import socket
import struct
import sys
import threading
import time

PORT = 8000
TCP_FASTOPEN_NO_COOKIE, SO_ZEROCOPY, MSG_ZEROCOPY = 34, 60, 0x4000000
totals = {"request_bytes": 0, "response_bytes": 0}


def request(path, method="GET", body=b"", extra=""):
    return f"{method} {path} HTTP/1.1\r\nHost: test\r\n{extra}Content-Length: {len(body)}\r\n\r\n".encode() + body


def read_head(stream):
    lines = list(iter(stream.readline, b"\r\n"))
    fields = dict(line.strip().lower().split(b": ") for line in lines[1:])
    return lines[0].split(), int(fields.get(b"content-length", 0)), sum(map(len, lines)) + 2


def converse(peer, way):
    """A path is /STATUS/SIZE."""
    stream = peer.makefile("rb")
    while (way != "peek" or peer.recv(10, socket.MSG_PEEK)) and stream.peek(1):
        (method, path, _), length, _ = read_head(stream)
        stream.read(length)
        if method == b"CONNECT" or path == b"/101/0":
            peer.sendall(b"HTTP/1.1 200 OK\r\n\r\n" if method == b"CONNECT" else
                         b"HTTP/1.1 101 Go\r\nConnection: upgrade\r\nUpgrade: echo\r\n\r\n")
            while data := stream.read1():
                peer.sendall(data)
            break
        status, size = map(int, path.split(b"/")[1:])
        head = b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n" % (status, size)
        body = b"" if method == b"HEAD" else (b"HTTP/1.1 500 X\r\nContent-Length: 99999\r\n\r\n" * size)[:size] \
            if way == "false_heads" else bytes(size)
        for piece in [head + body] if way != "false_heads" else [head, body[:41], body[41:]]:
            peer.sendall(piece)
            time.sleep(0.002 * (way == "false_heads"))
    stream.close()
    peer.close()


def serve(way, host):
    listener = socket.create_server((host, PORT), backlog=0 if way == "no_backlog" else 64)
    if way == "fast_open":
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_FASTOPEN, 8)
        listener.setsockopt(socket.IPPROTO_TCP, TCP_FASTOPEN_NO_COOKIE, 1)
    if way == "defer_accept":
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_DEFER_ACCEPT, 5)
    print("listening", flush=True)
    while True:
        peer = listener.accept()[0]
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        threading.Thread(target=converse, args=(peer, way), daemon=True).start()


class Client:
    def __init__(self, host, first=None):
        self.peer = socket.socket()
        if first:
            self.peer.setsockopt(socket.IPPROTO_TCP, TCP_FASTOPEN_NO_COOKIE, 1)
            totals["request_bytes"] += self.peer.sendto(first, socket.MSG_FASTOPEN, (host, PORT))
        else:
            self.peer.connect((host, PORT))
        self.stream = self.peer.makefile("rb")

    def send(self, data):
        self.peer.sendall(data)
        totals["request_bytes"] += len(data)

    def reply(self, has_body=True):
        _, length, size = read_head(self.stream)
        totals["response_bytes"] += size + len(self.stream.read(length * has_body))

    def call(self, *arguments, **details):
        self.send(request(*arguments, **details))
        self.reply()

    def echo(self):
        data = request("/500/0") + b"HTTP/1.1 500 X\r\nContent-Length: 0\r\n\r\n"
        self.send(data)
        totals["response_bytes"] += len(self.stream.read(len(data)))


def plain(host):
    client = Client(host)
    client.call("/200/10")
    client.call("/404/10")


def fast_open(host):
    client = Client(host, request("/200/10"))
    client.reply()
    client.call("/404/10")
    assert client.peer.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 8)[5] & 32, "the SYN carried no data"


def splice(host):
    client = Client(host)
    source, sink = os.pipe()
    for path in ("/200/10", "/404/10"):
        totals["request_bytes"] += os.splice(source, client.peer.fileno(), os.write(sink, request(path)))
        client.reply()


def zero_copy(host):
    client = Client(host)
    client.peer.setsockopt(socket.SOL_SOCKET, SO_ZEROCOPY, 1)
    data = request("/200/10", "POST", bytes(300000))
    client.peer.sendall(data, MSG_ZEROCOPY)
    totals["request_bytes"] += len(data)
    client.reply()
    client.call("/404/10")


def large_bodies(host):
    client = Client(host)
    client.call("/200/5000000", "PUT", bytes(3000000))
    client.call("/404/100000")


def large_head_answer(host):
    client = Client(host)
    client.send(request("/200/5000000", "HEAD") + request("/404/10"))
    client.reply(has_body=False)
    client.reply()


def pipelined_bodies(host):
    client = Client(host)
    client.send(request("/200/700000") + request("/404/700000"))
    client.reply()
    client.reply()


def false_heads(host):
    client = Client(host)
    client.call("/200/200000")
    client.call("/404/100")


def half_close(host):
    client = Client(host)
    client.send(request("/200/10") + request("/404/10"))
    client.peer.shutdown(socket.SHUT_WR)
    client.reply()
    client.reply()


def reset(host):
    client = Client(host)
    client.call("/200/10")
    client.call("/404/10")
    client.peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


def odd_method(host):
    client = Client(host)
    client.call("/200/10", "FROBNICATE")
    client.call("/404/10", "QUERY", b"a")


def tunnel(host):
    client = Client(host)
    client.call("/404/10")
    client.call("example.test:443", "CONNECT")
    client.echo()


def upgrade(host):
    client = Client(host)
    client.call("/404/10")
    client.call("/101/0", extra="Connection: upgrade\r\nUpgrade: echo\r\n")
    client.echo()


def many(host):
    client = Client(host)
    for _ in range(20):
        client.call("/200/9000", "POST", bytes(5000))


role, way, host = sys.argv[1:]
if role == "server":
    serve(way, host)
globals().get(way, plain)(host)
print(json.dumps(totals))
