"""server.py http|raw HOST PORT

An HTTP request's query says what to answer: status, text or size, delay (ms), gzip, chunked, sendfile, hangup,
and via (ports joined by commas, which are called one behind the other first).
"""
import gzip
import http.client
import socket
import sys
import tempfile
import threading
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

upstreams = {}


def call_next_tier(path, query):
    port, _, rest = query["via"].partition(",")
    if port not in upstreams:
        upstreams[port] = http.client.HTTPConnection("127.0.0.1", int(port))
    upstreams[port].request("GET", f"{path}?{urlencode(query | {'via': rest})}")
    upstreams[port].getresponse().read()


def respond(peer, query):
    body = query.get("text", "x" * int(query.get("size", 2))).encode()
    head = f"HTTP/1.1 {query.get('status', 200)} Test\r\nContent-Type: text/plain\r\n"
    if "gzip" in query:
        body = gzip.compress(body)
        head += "Content-Encoding: gzip\r\n"
    if "chunked" in query:
        pieces = [body[start:start + 7] for start in range(0, len(body), 7)] + [b""]
        body = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in pieces)
        head += "Transfer-Encoding: chunked\r\n"
    else:
        head += f"Content-Length: {len(body)}\r\n"
    peer.sendall(f"{head}\r\n".encode())
    if "sendfile" in query:
        with tempfile.TemporaryFile() as file:
            file.write(body)
            file.seek(0)
            peer.sendfile(file)
    else:
        peer.sendall(body)


def serve_http(peer, stream):
    while line := stream.readline():
        target = urlsplit(line.split()[1].decode())
        query = dict(parse_qsl(target.query))
        stream.read(int(http.client.parse_headers(stream).get("Content-Length", 0)))
        if "via" in query:
            call_next_tier(target.path, query)
        time.sleep(int(query.get("delay", 0)) / 1000)
        if "hangup" in query:
            return
        respond(peer, query)


def serve_raw(peer, stream):
    while prefix := stream.read(8):
        size = int.from_bytes(prefix[2:], "big")
        stream.read(size - len(prefix))
        peer.sendall(b"\xc1" * (size // 2))


def converse(serve, peer):
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with peer, peer.makefile("rb") as stream:
        serve(peer, stream)


def main(mode, host, port):
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, int(port)), family=family, dualstack_ipv6=host == "::")
    print("listening", flush=True)
    while True:
        arguments = ({"http": serve_http, "raw": serve_raw}[mode], listener.accept()[0])
        threading.Thread(target=converse, args=arguments, daemon=True).start()


main(*sys.argv[1:])
