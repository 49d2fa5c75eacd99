"""outages.py server|client tcp|mptcp|unix|tls HOST: conversations that go wrong.

The client takes a line of paths, and makes a connection for each: a healthy call, and then the one that the path names.
The server prints a line as it finishes with a connection. With a last argument `crowded` it has no backlog, and
accepts once for each line of its input."""
import contextlib
import select
import socket
import ssl
import struct
import sys
import threading

role, kind, host = sys.argv[1:4]
ADDRESS = host if kind == "unix" else (host, 8000)
RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Length: 1000\r\n\r\n" + bytes(1000)


def new_socket():
    return socket.socket(socket.AF_UNIX if kind == "unix" else socket.AF_INET, socket.SOCK_STREAM,
                         socket.IPPROTO_MPTCP if kind == "mptcp" else 0)


def await_hang_up(peer):
    poll = select.poll()
    poll.register(peer, select.POLLRDHUP)
    poll.poll()


def converse(peer):
    if kind == "tls":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("cert.pem", "key.pem")
        peer = context.wrap_socket(peer, server_side=True)
    with peer, contextlib.suppress(OSError):
        while request := peer.recv(1000):
            path = request.split()[1]
            if path in (b"/give_up", b"/half_close", b"/hang"):
                await_hang_up(peer)
            if path in (b"/close", b"/reset"):
                peer.sendall(RESPONSE[:-900])
                peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", path == b"/reset", 0))
                break
            peer.sendall(RESPONSE[:-900] if path == b"/leave" else RESPONSE)
    sys.stdout.write("finished\n")
    sys.stdout.flush()


def serve(crowded):
    listener = new_socket()
    listener.bind(ADDRESS)
    listener.listen(0 if crowded else 64)
    print("listening", flush=True)
    while not crowded or sys.stdin.readline():
        threading.Thread(target=converse, args=(listener.accept()[0],), daemon=True).start()


def call(peer, path):
    peer.sendall(f"GET {path} HTTP/1.1\r\nHost: test\r\n\r\n".encode())
    if path == "/half_close":
        socket.socket.shutdown(peer, socket.SHUT_WR)
    left = {"/give_up": 0, "/hang": 0, "/leave": 1}.get(path, len(RESPONSE))
    while left > 0 and (data := peer.recv(2000)):
        left -= len(data)


def run_client():
    held = []
    for line in sys.stdin:
        for path in line.split():
            peer = new_socket()
            held.append(peer)
            if path == "/knock":
                peer.setblocking(False)
                peer.connect_ex(ADDRESS)
                continue
            peer.connect(ADDRESS)
            if kind == "tls":
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
                peer = context.wrap_socket(peer)
            with contextlib.suppress(OSError):
                call(peer, "/")
                call(peer, path)
            if path != "/hang":
                peer.close()
        print("done", flush=True)


serve(sys.argv[4:] == ["crowded"]) if role == "server" else run_client()
