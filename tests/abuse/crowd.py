"""crowd.py serve | variety COUNT | heads COUNT [PAUSE_MS] | hold COUNT | large COUNT

HTTP from many loopback addresses to 127.0.0.1:8000. `heads` and `hold` stay connected until standard input ends.
"""
import resource
import socket
import sys
import threading
import time

SERVER = ("127.0.0.1", 8000)
ADDRESSES = 5000
LARGE = 1 << 20


def answer(peer):
    with peer, peer.makefile("rb") as lines:
        for line in lines:
            status, size = map(int, line.split()[1].split(b"?")[1].split(b","))
            lines.readline()
            peer.sendall(b"HTTP/1.1 %d X\r\nContent-Length: %d\r\n\r\n%s" % (status, size, b"x" * size))


def serve():
    listener = socket.create_server(SERVER, backlog=1024)
    print("listening", flush=True)
    while True:
        threading.Thread(target=answer, args=[listener.accept()[0]]).start()


def word(number):
    return "".join(chr(ord("g") + int(digit)) for digit in str(number))


def connect(number, server=SERVER):
    number %= ADDRESSES
    return socket.create_connection(server, source_address=(f"127.1.{number // 250}.{1 + number % 250}", 0))


def call(peer, calls):
    """Each is a path, a status and a size."""
    peer.sendall(b"".join(f"GET /{path}?{status},{size} HTTP/1.1\r\n\r\n".encode() for path, status, size in calls))
    peer.shutdown(socket.SHUT_WR)
    while peer.recv(LARGE):
        pass
    peer.close()


def keep(count, sent, pause_ms):
    """Accepts its own connections, so that no process needs more files than it may have."""
    listener = socket.create_server(("127.0.0.1", 0))
    held = []
    for number in range(count):
        held += connect(number, listener.getsockname()), listener.accept()[0]
        held[-2].sendall(sent)
        held[-1].recv(len(sent), socket.MSG_WAITALL)
        if pause_ms:
            time.sleep(pause_ms / 1000)
    print("holding", flush=True)
    sys.stdin.read()


def main(mode, count=0, pause_ms=0):
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    if mode == "serve":
        serve()
    elif mode in ("heads", "hold"):
        keep(int(count), b"GET /orders HTTP/1.1\r\n" + (b"Cookie: " + b"x" * 40_000 if mode == "heads" else b"\r\n"),
             int(pause_ms))
    for number in range(int(count) if mode in ("variety", "large") else 0):
        if mode == "large":
            call(connect(number), [("large", 500, LARGE)])
        else:
            call(connect(number), [(f"{word(each)}/{'w' * 150}", 400 + each * 11, 2) for each in range(12)])


main(*sys.argv[1:])
