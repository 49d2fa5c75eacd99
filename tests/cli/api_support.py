"""Starts `talkmap serve` on a capture file and on loopback, and talks to it."""

import http.client
import json
import re
import select
import signal
import socket

from cli_support import PATIENCE

START_MS = 1_700_000_000_000
TASK = {"type": "NETWORK", "samplings": [{"when_5xx": True}]}
POLICY = {"policy": [{"type": "ON_CPU",
                      "checkers": [{"type": "PROCESS_CPU", "threshold": 50, "period": 10, "count": 3}]}]}


class Daemon:
    def __init__(self, talkmap, capture, *flags, listen="127.0.0.1:0", tls=None):
        self.data, self.tls = talkmap.folder / "data", tls
        self.process = talkmap.start("serve", "-r", capture, "--data", self.data, "--listen", listen, *flags, bufsize=0)
        self.messages = ""
        while not (found := re.search(r"listening on https?://\[?([^\]\s]+)\]?:(\d+)", self.messages)):
            assert select.select([self.process.stderr], [], [], PATIENCE)[0], self.messages
            line = self.process.stderr.readline().decode()
            assert line, self.messages
            self.messages += line
        self.address = found[1], int(found[2])

    def token(self, role):
        return (self.data / f"{role}.token").read_text().strip()

    def flags(self, role="viewer"):
        """With which a command asks it."""
        url = "%s://%s:%d" % ("https" if self.tls else "http", *self.address)
        return ["--daemon", url, "--token-file", self.data / f"{role}.token"]

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection(*self.address, timeout=PATIENCE, context=self.tls)
        return http.client.HTTPConnection(*self.address, timeout=PATIENCE)

    def ask(self, path, method="GET", role="operator", body=None, headers=None):
        """Gives the response, with its body as `text`."""
        headers = ({"Authorization": f"Bearer {self.token(role)}"} if role else {}) | (headers or {})
        connection = self.connect()
        connection.request(method, path, json.dumps(body) if isinstance(body, dict) else body, headers)
        response = connection.getresponse()
        response.text = response.read().decode()
        connection.close()
        return response

    def json(self, path, method="GET", status=200, **options):
        response = self.ask(path if path.startswith("/") else f"/api/v1/{path}", method, **options)
        assert (response.status, response.headers["Content-Type"]) == (status, "application/json"), response.text
        return json.loads(response.text)

    def error(self, path, status, method="GET", **options):
        answer = self.json(path, method, status, **options)
        assert list(answer) == ["error"]
        return answer["error"]

    def limit_count(self, name):
        found = re.search(rf'^talkmap_api_limits_hit_total{{limit="{name}"}} (\S+)', self.ask("/metrics").text, re.M)
        return float(found[1]) if found else 0

    def raw(self, request=b"", receive_buffer=None):
        client = socket.socket()
        client.settimeout(PATIENCE)
        if receive_buffer:
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_buffer)
        client.connect(self.address)
        client.sendall(request)
        return client

    def head(self, line, *headers):
        lines = [f"{line} HTTP/1.1", "Host: test", f"Authorization: Bearer {self.token('operator')}", *headers, "", ""]
        return "\r\n".join(lines).encode()

    def stop(self):
        """Gives all that it printed."""
        if self.process.returncode is None:
            self.process.send_signal(signal.SIGTERM)
            self.messages += b"".join(self.process.communicate(timeout=PATIENCE)).decode()
        assert self.process.returncode == 0, self.messages
        return self.messages
