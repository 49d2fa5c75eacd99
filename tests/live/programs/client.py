"""Takes one JSON order a line for its one connection, and reports the bytes that have crossed it after each."""
import json
import socket
import sys


class Connection:
    def __init__(self):
        self.sent = self.received = 0

    def connect(self, host, port):
        try:
            self.peer = socket.create_connection((host, port), timeout=30)
        except ConnectionRefusedError:
            return False
        self.stream = self.peer.makefile("rb")
        return True

    def close(self):
        self.stream.close()
        self.peer.close()

    def write(self, data):
        self.peer.sendall(data)
        self.sent += len(data)

    def read(self, size=None):
        """Reads `size` bytes, or else a line."""
        data = self.stream.readline() if size is None else self.stream.read(size)
        self.received += len(data)
        return data

    def read_response(self):
        first = self.read()
        if not first:
            return None
        headers = dict(line.rstrip().lower().split(b": ", 1) for line in iter(self.read, b"\r\n"))
        if b"transfer-encoding" in headers:
            while len(self.read(int(self.read(), 16) + 2)) > 2:
                pass
        else:
            self.read(int(headers[b"content-length"]))
        return int(first.split()[1])

    def call(self, uri, method, body, headers, times):
        fields = {"Host": "test", "Content-Length": len(body.encode()), **headers}
        rest = "".join(f"{name}: {value}\r\n" for name, value in fields.items()) + "\r\n" + body
        for number in range(times):
            self.write(f"{method} {uri.replace('{n}', str(number))} HTTP/1.1\r\n{rest}".encode())
            status = self.read_response()
        return status

    def exchange(self, size):
        self.write((b"\xc1\xc1" + size.to_bytes(6, "big")).ljust(size, b"\xc1"))
        self.read(size // 2)


connection = Connection()
for line in sys.stdin:
    order = json.loads(line)
    result = getattr(connection, order.pop("action"))(**order)
    print(json.dumps({"result": result, "sent": connection.sent, "received": connection.received}), flush=True)
