"""Either end of many kinds of Unix conversation, each on a socket named after it in the working directory.

As a server it takes the kinds as arguments. As a client it takes none, reads one kind a line, holds that conversation,
and reports what its edge should say.
"""
import json
import os
import socket
import sys
import tempfile
import threading

GREETING = b"\xc1" * 77
BODY_SIZES = {"large": 3_000_000, "sendfile": 200_000}


def address(kind):
    return "\0talkmap-abstract" if kind == "abstract" else os.path.abspath(kind)


def request(kind):
    body = b"q" * BODY_SIZES.get(kind, 100)
    return b"POST /%s HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (kind.encode(), len(body), body)


def response(kind):
    body = kind.encode().ljust(BODY_SIZES.get(kind, 200), b".")
    return b"HTTP/1.1 503 No\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def send(kind, peer, data):
    if kind == "sendfile":
        with tempfile.TemporaryFile() as file:
            file.write(data)
            file.seek(0)
            peer.sendfile(file)
    elif kind == "vectors":
        peer.sendmsg([data[:5], b"", data[5:]])
    else:
        peer.sendall(data)


def splice(peer, size):
    out, into = os.pipe()
    data = os.read(out, size) if os.splice(peer.fileno(), into, size) else b""
    os.close(out)
    os.close(into)
    return data


def receive_some(kind, peer, size, turn):
    if kind == "peek":
        peer.recv(size, socket.MSG_PEEK)
        peer.recvmsg(size, 0, socket.MSG_PEEK)
    if kind == "vectors":
        parts = [bytearray(3), bytearray(0), bytearray(40)]
        count = os.readv(peer.fileno(), parts) if turn % 2 else peer.recvmsg_into(parts)[0]
        return b"".join(parts)[:count]
    if kind == "mixed":
        return splice(peer, size) if turn else peer.recv(30)
    return splice(peer, size) if kind == "splice" else peer.recv(size)


def receive(kind, peer, size):
    """False at the end of the stream."""
    turn = 0
    while size and (data := receive_some(kind, peer, size, turn)):
        size -= len(data)
        turn += 1
    return not size


def converse(kind, peer):
    with peer:
        if kind == "greeting":
            peer.sendall(GREETING)
            return
        while receive(kind, peer, len(request(kind))):
            if kind not in ("oneway", "unaccepted"):
                send(kind, peer, response(kind))
    if kind in ("oneway", "unaccepted"):
        os.write(1, b"drained\n")


def accept_all(kind, listener):
    if kind == "unaccepted":
        sys.stdin.readline()
    while True:
        peer = listener.accept()[0]
        if kind != "forking":
            converse(kind, peer)
        elif os.fork():
            peer.close()
        else:
            converse(kind, peer)
            os._exit(0)


def serve(kinds):
    for kind in kinds:
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(address(kind))
        listener.listen(1024)
        threading.Thread(target=accept_all, args=(kind, listener)).start()
    print("listening", flush=True)


def hold(kind, connections, calls, held):
    """Connections of the kinds `old`, `old-idle`, `idle` and `kept` stay open."""
    edge = {"connections": 0, "calls": 0, "request_bytes": 0, "response_bytes": 0}
    for _ in range(connections):
        peer = held.get(kind)
        if not peer:
            peer = socket.socket(socket.AF_UNIX)
            if kind == "bound":
                peer.bind("")
            peer.connect(address(kind))
            edge["connections"] += 1
        if kind == "greeting":
            edge["response_bytes"] += len(peer.recv(1000, socket.MSG_WAITALL))
        for _ in range(calls):
            send(kind, peer, request(kind))
            edge["request_bytes"] += len(request(kind))
            if kind not in ("oneway", "unaccepted"):
                assert receive(kind, peer, len(response(kind)))
                edge["response_bytes"] += len(response(kind))
                edge["calls"] += 1
        if kind in ("old", "old-idle", "idle", "kept"):
            held[kind] = peer
        else:
            peer.close()
    return edge | {"open_connections": int(kind in held)}


def obey():
    held = {}
    for line in sys.stdin:
        print(json.dumps(hold(*json.loads(line), held)), flush=True)


if sys.argv[1:]:
    serve(sys.argv[1:])
else:
    obey()
