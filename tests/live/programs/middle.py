"""middle.py threads|loop|tls PORT|PATH NEXT_PORT

Answers /in/N?QUERY after it has asked the next tier for /out/N?QUERY, and with that status. For `spin=MS` it first
computes, for `cache` it asks Redis, and for `refused` it tries a closed port, and gives up unless there is `retry`.
All along, a timer asks for /timer.
"""
import asyncio
import socket
import ssl
import sys
import threading
import time
from urllib.parse import parse_qs, urlsplit

kind, place, next_port = sys.argv[1:]


def request_for(path):
    return f"GET {path.replace('/in/', '/out/')} HTTP/1.1\r\nHost: next\r\n\r\n".encode()


def reply_with(answer):
    return b"HTTP/1.1 %s Passed on\r\nContent-Length: 6\r\n\r\nmiddle" % answer.split()[1]


def ask_next_tier(path):
    if "refused" in path and socket.socket().connect_ex(("127.0.0.1", 1)) and "retry" not in path:
        return b"HTTP/1.1 502"
    with socket.create_connection(("127.0.0.1", int(next_port))) as peer:
        peer.sendall(request_for(path))
        answer = b""
        while not answer.partition(b"\r\n\r\n")[2]:
            answer += peer.recv(4096)
        return answer


def compute_price(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def serve_connection(peer):
    if kind == "tls":
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain("cert.pem", "key.pem")
        peer = context.wrap_socket(peer, server_side=True)
    with peer:
        while request := peer.recv(4096):
            path = request.split()[1].decode()
            query = parse_qs(urlsplit(path).query)
            compute_price(int(query.get("spin", [0])[0]) / 1000)
            if "cache" in query:
                with socket.create_connection(("127.0.0.1", 6379)) as cache:
                    cache.sendall(b"*2\r\n$3\r\nGET\r\n$1\r\nk\r\n")
                    cache.recv(100)
            peer.sendall(reply_with(ask_next_tier(path)))


def tick():
    while True:
        ask_next_tier("/timer")
        time.sleep(0.02)


async def ask_in_loop(path):
    reader, writer = await asyncio.open_connection("127.0.0.1", int(next_port))
    writer.write(request_for(path))
    head = await reader.readuntil(b"\r\n\r\n")
    await reader.read(100)
    writer.close()
    return head


async def serve_in_loop(reader, writer):
    request = await reader.readuntil(b"\r\n\r\n")
    writer.write(reply_with(await ask_in_loop(request.split()[1].decode())))
    writer.close()


async def run_loop(listener):
    await asyncio.start_server(serve_in_loop, sock=listener)
    while True:
        await ask_in_loop("/timer")
        await asyncio.sleep(0.02)


def main():
    address, family = (("127.0.0.1", int(place)), socket.AF_INET) if place.isdigit() else (place, socket.AF_UNIX)
    listener = socket.create_server(address, family=family)
    print("listening", flush=True)
    if kind == "loop":
        asyncio.run(run_loop(listener))
    threading.Thread(target=tick, daemon=True).start()
    while True:
        threading.Thread(target=serve_connection, args=(listener.accept()[0],)).start()


main()
