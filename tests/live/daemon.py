"""A `talkmap serve` that watches the sandbox and listens on a free port of loopback."""
import contextlib
import json
import re
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection

from sandbox import CLONE_NEWNET, LIBC, wait_until

from .harness import Topology


class Daemon:
    """With `inside`, a namespace of the sandbox, it listens there. `scope` takes Sandbox.watch's keywords."""

    def __init__(self, bench, *flags, data="data", inside=None, host="127.0.0.1", wrapper=(), **scope):
        self.bench, self.inside, self.scope = bench, inside, scope
        self.data = self.token_folder = bench.sandbox.folder / data
        self.arguments = ["serve", "--listen", f"{host}:0", "--data", self.data, *flags]
        self.wrapper = [*(["nsenter", f"--net={inside}"] if inside else []), *wrapper]
        self.start()

    def start(self):
        self.watcher = self.bench.watch(*self.arguments, wrapper=self.wrapper, **self.scope)
        self.port = int(re.search(r"^talkmap: capturing.*listening on http://\S+:(\d+)$", self.log(), re.M)[1])

    def stop(self):
        self.watcher.stop(signal.SIGTERM)

    def kill(self):
        self.watcher.process.kill()
        self.watcher.process.wait()

    def log(self):
        return self.watcher.log.read_text()

    def reload(self, expected):
        """Sends SIGHUP, and waits for one more line that holds `expected`."""
        before = self.log().count(expected)
        self.watcher.process.send_signal(signal.SIGHUP)
        wait_until(expected, lambda: self.log().count(expected) > before)

    def token(self, role="operator"):
        return (self.token_folder / f"{role}.token").read_text().strip()

    def connect(self):
        def open_socket():
            if self.inside:
                with self.inside.open() as handle:
                    assert not LIBC.setns(handle.fileno(), CLONE_NEWNET)
            return socket.create_connection(("127.0.0.1", self.port), timeout=30)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(open_socket).result()

    def fetch(self, method, path, body=None, role="operator"):
        """Returns the response, with its bytes as `body`."""
        with contextlib.closing(HTTPConnection("127.0.0.1", self.port)) as connection:
            connection.sock = self.connect()
            headers = {"Content-Type": "application/json"}
            headers |= {"Authorization": f"Bearer {self.token(role)}"} if role else {}
            connection.request(method, path, None if body is None else json.dumps(body), headers)
            response = connection.getresponse()
            response.body = response.read()
            return response

    def request(self, method, path, body=None, role="operator"):
        """Returns the status and the text."""
        response = self.fetch(method, path, body, role)
        return response.status, response.body.decode()

    def api(self, path, method="GET", body=None, status=200):
        got, text = self.request(method, f"/api/v1{path}", body)
        assert got == status, text
        return json.loads(text)

    def topology(self):
        """All until now: it waits for the present second to end."""
        time.sleep(1.05 - time.time() % 1)
        return Topology().load(json.dumps(self.api("/topology")))

    def samples(self, query=""):
        return self.api(f"/samples?limit=1000&{query}")["samples"]

    def metric(self, name):
        """The sum over all its labels."""
        return sum(map(float, re.findall(rf"^{name}(?:{{.*}})? (\S+)$", self.request("GET", "/metrics")[1], re.M)))

    def start_task(self, *samplings, status=201, **fields):
        return self.api("/tasks", "POST", {"type": "NETWORK", "samplings": samplings, **fields}, status)

    def stop_task(self, task):
        return self.api(f"/tasks/{task['id']}/stop", "POST")

    def task(self, task):
        return self.api(f"/tasks/{task['id']}")

    def task_topology(self, task):
        return Topology().load(json.dumps(self.api(f"/tasks/{task['id']}/topology")))

    def task_uris(self, task):
        return sorted(sample["uri"] for sample in self.samples(f"task={task['id']}"))
