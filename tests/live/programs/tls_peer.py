"""tls_peer.py ROLE ...: servers and clients that use OpenSSL in each of Python's ways.

A server answers every request with the status that is its port's last three digits, and the client of a port asks for
/port-PORT, so a call on a wrong edge shows. All requests have one length, and so have all responses."""
import asyncio
import socket
import ssl
import sys
import threading


def server_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    return context


def client_context():
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def request(port, body=b""):
    return b"POST /port-%d HTTP/1.1\r\nHost: test\r\nContent-Length: %d\r\n\r\n%s" % (port, len(body), body)


def response(port, body):
    body = body or b"secret of %d" % port
    return b"HTTP/1.1 %d Any\r\nContent-Length: %d\r\n\r\n%s" % (port % 1000, len(body), body)


def body_length(head):
    return int(head.lower().partition(b"content-length:")[2].split(b"\r")[0] or 0)


def read_message(stream):
    """Returns the body, or None at the end."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        line = stream.readline()
        if not line:
            return None
        head += line
    return stream.read(body_length(head))


async def await_message(reader):
    return await reader.readexactly(body_length(await reader.readuntil(b"\r\n\r\n")))


def address_of(port):
    """A port with a minus is a Unix socket."""
    return (socket.AF_UNIX, f"socket{port}") if port < 0 else (socket.AF_INET, ("127.0.0.1", port))


def serve_blocking(ports):
    context = server_context()

    def converse(plain, port):
        with context.wrap_socket(plain, server_side=True) as connection, connection.makefile("rb") as stream:
            while (body := read_message(stream)) is not None:
                connection.sendall(response(abs(port), body))

    def accept(listener, port):
        while True:
            threading.Thread(target=converse, args=(listener.accept()[0], port)).start()

    for port in ports:
        family, address = address_of(port)
        threading.Thread(target=accept, args=(socket.create_server(address, family=family), port)).start()
    print("listening", flush=True)
    threading.Event().wait()


def serve_polling(ports):
    """With a timeout, Python waits in poll and not in SSL_read, so no read is under way when the probes come."""
    socket.setdefaulttimeout(3600)
    serve_blocking(ports)


async def start_servers(ports):
    async def converse(reader, writer):
        try:
            while True:
                writer.write(response(writer.get_extra_info("sockname")[1], await await_message(reader)))
        except (asyncio.IncompleteReadError, OSError):
            writer.close()

    return [await asyncio.start_server(converse, "127.0.0.1", port, ssl=server_context()) for port in ports]


async def serve_asyncio(ports):
    servers = await start_servers(ports)
    print("listening", flush=True)
    await servers[0].serve_forever()


def call_blocking(ports):
    """For each line `TIMES SIZE [anew]`, makes that many calls to each port."""
    context = client_context()

    def connect(port):
        family, address = address_of(port)
        plain = socket.socket(family)
        plain.connect(address)
        connection = context.wrap_socket(plain)
        return connection, connection.makefile("rb")

    held = {}
    for line in sys.stdin:
        times, size, *anew = line.split()
        for _ in range(int(times)):
            for port in ports:
                connection, stream = held.get(port) or held.setdefault(port, connect(port))
                connection.sendall(request(abs(port), b"x" * int(size)))
                assert read_message(stream)
                if anew:
                    stream.close()
                    held.pop(port)[0].close()
        print("done", flush=True)


async def call_asyncio(ports, own_servers=False):
    """The same, on four connections to each port at once."""
    context = client_context()
    servers = await start_servers(ports if own_servers else [])
    held = {}

    async def call(key, times, size, anew):
        for _ in range(times):
            if key not in held:
                held[key] = await asyncio.open_connection("127.0.0.1", key[0], ssl=context)
            reader, writer = held[key]
            writer.write(request(key[0], b"x" * size))
            await await_message(reader)
            if anew:
                del held[key]
                writer.close()
                await writer.wait_closed()

    while line := await asyncio.to_thread(sys.stdin.readline):
        times, size, *anew = line.split()
        await asyncio.gather(*(call((port, copy), int(times), int(size), anew) for copy in range(4) for port in ports))
        print("done", flush=True)
    del servers


async def serve_proxy(port):
    async def relay(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def tunnel(reader, writer):
        host, _, target = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode().partition(":")
        far_reader, far_writer = await asyncio.open_connection(host, target)
        writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        await asyncio.gather(relay(reader, far_writer), relay(far_reader, writer), return_exceptions=True)

    server = await asyncio.start_server(tunnel, "127.0.0.1", port)
    print("listening", flush=True)
    await server.serve_forever()


ROLES = {
    "proxy": lambda ports: asyncio.run(serve_proxy(*ports)),
    "blocking-server": serve_blocking,
    "polling-server": serve_polling,
    "blocking-client": call_blocking,
    "asyncio-server": lambda ports: asyncio.run(serve_asyncio(ports)),
    "asyncio-client": lambda ports: asyncio.run(call_asyncio(ports)),
    "asyncio-both": lambda ports: asyncio.run(call_asyncio(ports, own_servers=True)),
}
ROLES[sys.argv[1]]([int(port) for port in sys.argv[2:]])
