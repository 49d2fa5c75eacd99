"""An OTLP collector, and what OpenTelemetry's own definitions make of an export."""
import base64
import json
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


def read_attributes(holder):
    readers = {"stringValue": str, "intValue": int, "boolValue": bool}
    return {each["key"]: readers[kind](value) for each in holder["attributes"] for kind, value in each["value"].items()}


def decode(export):
    """The spans, with ids in hexadecimal. Each has its resource's attributes among its own."""
    decoder = subprocess.run(["node", Path(__file__).with_name("decode_otlp.cjs")], input=export, capture_output=True)
    assert decoder.returncode == 0, f"tools/test installs what this needs:\n{decoder.stderr.decode()}"
    return [span | read_attributes(group["resource"]) | read_attributes(span)
            | {key: base64.b64decode(span.get(key, "")).hex() for key in ("traceId", "spanId", "parentSpanId")}
            for group in json.loads(decoder.stdout).get("resourceSpans", [])
            for scope in group["scopeSpans"] for span in scope["spans"]]


class Collector(ThreadingHTTPServer):
    """Gives each of `answers`, a status with headers and a body, in turn, and then takes all. None never answers."""

    def __init__(self, *answers):
        self.answers, self.posts, self.closing = list(answers), [], threading.Event()
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append({"path": self.path, "headers": self.headers, "body": body, "time": time.monotonic()})
        answer = self.server.answers.pop(0) if self.server.answers else (200, {}, b"")
        if not answer:
            self.server.closing.wait()
            return
        self.send_response(answer[0])
        for name, value in (answer[1] | {"Content-Length": len(answer[2])}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer[2])

    def log_message(self, *_):
        pass
