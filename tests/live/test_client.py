"""A terminal's commands, on a daemon that watches live traffic."""
import json
import subprocess

import pytest

from sandbox import wait_until
from terminal import Terminal

from .daemon import Daemon
from .harness import only
from .test_serve_profiles import worker

pytestmark = only("ebpf")


def asking(daemon, *arguments):
    return [str(daemon.bench.binary), *map(str, arguments), "--daemon", f"127.0.0.1:{daemon.port}",
            "--token-file", str(daemon.data / "operator.token")]


def ask(daemon, *arguments):
    return subprocess.run(asking(daemon, *arguments), stdout=subprocess.PIPE, text=True, check=True, timeout=30).stdout


def uris(text):
    return [json.loads(line)["uri"] for line in text.splitlines()]


def test_following_gives_each_new_call_once_and_a_task_its_own(bench):
    bench.server(8000)
    daemon, client = Daemon(bench, "--5xx", "--request-timeout", "1s"), bench.client(8000)
    client.call("/before?status=500")
    wait_until("a sample", daemon.samples)
    task = json.loads(ask(daemon, "task", "start", "network", "--uri", "^/", "--name", "all", "--format", "json"))
    follower = subprocess.Popen(asking(daemon, "tail", "--format", "jsonl", "--count", 42), text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    try:
        assert follower.stderr.readline().startswith("talkmap: capturing")
        # It begins first and is stored last, so the list of samples has it far down.
        hung = ("import socket, time; s = socket.create_server(('127.0.0.1', 8001)); "
                "c = socket.create_connection(('127.0.0.1', 8001)); a = s.accept(); "
                "c.send(b'GET /hung HTTP/1.1\\r\\n\\r\\n'); print(flush=True); time.sleep(60)")
        bench.sandbox.start("/usr/bin/python3", "-c", hung).stdout.readline()
        client.call("/same?status=500", times=40)
        client.call("/fine")
        wanted = ["/hung"] + ["/same?status=500"] * 40 + ["/fine"]
        assert sorted(uris(follower.communicate(timeout=30)[0])) == sorted(wanted)
    finally:
        follower.kill()
    wait_until("both samples of each failing call", lambda: len(daemon.samples()) == 84)
    assert uris(ask(daemon, "tail", "--since", "1m", "--format", "jsonl")) == ["/before?status=500", *wanted]
    assert " done " in ask(daemon, "task", "stop", task["id"])
    assert uris(ask(daemon, "task", "show", task["id"], "--format", "jsonl")) == wanted
    shown = ask(daemon, "task", "show", task["id"])
    assert "client.py" in shown and "CALLS" in shown and "GET /fine  200" in shown


def test_a_task_that_is_stopped_before_its_start_is_cancelled(bench):
    process, daemon = worker(bench), Daemon(bench)
    for fields in ({}, {"type": "ON_CPU", "pid": process.pid, "duration": "1s", "samplings": None}):
        task = daemon.api("/tasks", "POST", {"type": "NETWORK", "start": "+1h"} | fields, 201)
        stopped = ask(daemon, "task", "stop", task["id"])
        assert " cancelled " in stopped and ask(daemon, "task", "show", task["id"]) == stopped
        waited = subprocess.run(asking(daemon, "task", "show", task["id"], "--wait"), capture_output=True, text=True)
        assert (waited.returncode, waited.stdout) == (1, "") and "no result" in waited.stderr
    daemon.stop()
    daemon.start()
    assert ask(daemon, "task", "list").count(" cancelled ") == 2


def test_a_profile_task_from_start_to_result(bench):
    process, daemon = worker(bench), Daemon(bench)
    shown = ask(daemon, "task", "start", "off-cpu", "--pid", process.pid, "--duration", "500ms", "--wait")
    assert f"pid {process.pid}" in shown and "FUNCTION" in shown
    task_id = ask(daemon, "task", "list").splitlines()[1].split()[0]
    ask(daemon, "task", "show", task_id, "--by", "count", "-o", bench.sandbox.folder / "p.folded")
    wanted = daemon.request("GET", f"/api/v1/tasks/{task_id}/profile?format=folded&by=count")[1]
    assert (bench.sandbox.folder / "p.folded").read_text() == wanted != ""


@pytest.mark.parametrize("flags", [[], ["--since", "1h"]])
def test_top_leads_from_the_daemons_edge_to_its_body(bench, tmp_path, flags):
    bench.server(8000)
    bench.server(8001, name="pay.py")
    daemon = Daemon(bench, "--5xx")
    bench.client(8000).call("/fine")
    bench.client(8001).call("/charge?status=503&text=pool+exhausted")
    wait_until("both edges", lambda: not flags or len(daemon.topology().edges) == 2)
    terminal = Terminal(tmp_path, "sh", "-c", '"$@"; echo status=$?; sleep 60', "-",
                        *asking(daemon, "top", "--service", "pay.py", *flags))
    try:
        assert "server.py" not in terminal.shows("!client.py -> pay.py:8001", "history" if flags else "daemon")
        terminal.press("Enter").until(lambda screen: "GET /charge" in screen)
        wait_until("the body", lambda: "| pool exhausted" in terminal.press("Enter").screen())
        terminal.press("q").shows("status=0")
    finally:
        terminal.close()


def test_the_default_daemon_and_token(bench):
    """In a network namespace of its own, and with a /var/lib of its own."""
    space, state = bench.sandbox.add_namespace(), bench.sandbox.folder / "state"
    state.mkdir()
    private = ["unshare", "--mount", "sh", "-c", 'mount --bind "$0" /var/lib && exec "$@"', state]

    def run(*arguments, before=()):
        line = ["nsenter", f"--net={space}", *private, *before, bench.binary, *arguments]
        return subprocess.run(list(map(str, line)), capture_output=True, text=True, timeout=30)

    assert "no daemon answers at http://127.0.0.1:7117" in run("map", "--since", "1h").stderr
    bench.watch("serve", wrapper=["nsenter", f"--net={space}", *private])
    assert run("map", "--since", "1h").returncode == run("task", "start", "NETWORK").returncode == 0
    assert "needs --token-file" in run("map", "--daemon", "192.0.2.1").stderr
    (state / "talkmap/viewer.token").chmod(0)
    refused = run("tail", "--since", "1h", before=["setpriv", "--bounding-set=-all", "--inh-caps=-all"])
    assert refused.returncode == 1 and refused.stderr.count("\n") == 1 and "sudo" in refused.stderr
