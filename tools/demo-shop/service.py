"""JSON over HTTP, for the shop's programs."""
import contextlib
import json
import threading
from collections.abc import Callable
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Document = dict[str, object]
Reply = tuple[int, Document]


class Peer:
    """One kept-alive connection to another service, which threads take in turn."""

    def __init__(self, port: int) -> None:
        self._connection = HTTPConnection("127.0.0.1", port)
        self._turn = threading.Lock()

    def call(self, method: str, path: str, document: Document | None = None) -> Reply:
        headers = {"Content-Type": "application/json", "Authorization": "Bearer demo"} if document else {}
        with self._turn:
            self._connection.request(method, path, json.dumps(document).encode() if document else None, headers)
            response = self._connection.getresponse()
            return response.status, json.load(response)


def serve(port: int, answer: Callable[[str, Document], Reply]) -> None:
    """Serves for ever; `answer` takes a request's path and body."""
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, document = answer(self.path, json.loads(request or "{}"))
            body = json.dumps(document).encode()
            self.send_response_only(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_GET

    class Server(ThreadingHTTPServer):
        def finish_request(self, *arguments: Any) -> None:
            with contextlib.suppress(ConnectionError):  # its peers are killed when the demo ends
                super().finish_request(*arguments)

        def server_bind(self) -> None:
            self.socket.bind(("127.0.0.1", port))  # without the inherited look-up of the host's name

    Server(("127.0.0.1", port), Handler).serve_forever()
