"""Policies on live processes and traffic: each target, a restart, and the scope."""
import json
import signal

from sandbox import Sandbox, wait_until

from .daemon import Daemon
from .harness import Bench, only


def policy(target, monitor, threshold, count=1, uris=None, **keys):
    checker = {"type": monitor, "threshold": threshold, "period": 30, "count": count, **(uris or {})}
    return {"policy": [{"type": target, "checkers": [checker]}], **keys}


def tasks(daemon, state=None):
    return [task for task in daemon.api("/tasks")["tasks"] if state in (None, task["state"])]


def watched(daemon, service):
    return [process["pid"] for process in daemon.api(f"/policies/{service}")["processes"]]


def moody(bench, order=None):
    process = bench.script("moody.py", "moody.py")
    assert process.stdout.readline() == "ready\n"
    if order:
        print(order, file=process.stdin, flush=True)
    return process


def profiled(daemon, task):
    return {stack["pid"] for stack in daemon.api(f"/tasks/{task['id']}/profile")["stacks"]}


def test_errors_start_sampling_and_the_silence_survives_a_restart(bench):
    bench.server(8000, "orders.py")
    daemon = Daemon(bench)
    client = bench.client(8000)
    daemon.api("/policies/%2A", "PUT", policy("NETWORK", "HTTP_ERROR_RATE", 50, uris={"uriRegex": "^/pay"}))
    client.call("/other", times=20)
    client.call("/pay?status=500")
    wait_until("the task", lambda: tasks(daemon, "running"))
    [task] = tasks(daemon)
    assert (task["type"], task["service"]) == ("NETWORK", "orders.py")
    assert task["trigger"] == {"monitor": "HTTP_ERROR_RATE", "threshold": 50, "value": 100, "service": "*"}
    for uri in ("/pay/failing?status=503", "/other?status=500"):
        client.call(uri)
    daemon.stop_task(task)
    assert daemon.task_uris(task) == ["/pay/failing?status=503"]

    [target] = daemon.api("/policies/%2A")["targets"]
    assert target["fired"] == 1 and target["silenced_until"]
    daemon.stop()
    daemon.start()
    assert daemon.api("/policies/%2A")["targets"] == [target]
    # A second policy with no silence shows when the same error has been judged.
    daemon.api("/policies/orders.py", "PUT", policy("NETWORK", "HTTP_ERROR_RATE", 50))
    bench.client(8000).call("/pay?status=500")
    wait_until("the second policy", lambda: daemon.api("/policies/orders.py")["fired"])
    assert [task["trigger"]["service"] for task in tasks(daemon)] == ["orders.py", "*"]


@only("ebpf")
def test_a_hung_service_is_profiled_where_it_waits(bench):
    server = bench.server(8000, "orders.py")
    daemon = Daemon(bench, "--request-timeout", "500ms")
    daemon.api("/policies/orders.py", "PUT", policy("OFF_CPU", "HTTP_ERROR_RATE", 1, duration="1s"))
    client = bench.client(8000)
    client.call()
    server.send_signal(signal.SIGSTOP)
    order = {"action": "call", "uri": "/", "method": "GET", "body": "", "headers": {}, "times": 1}
    print(json.dumps(order), file=client.process.stdin, flush=True)
    wait_until("the profile", lambda: tasks(daemon, "done"))
    server.send_signal(signal.SIGCONT)
    [task] = tasks(daemon)
    assert task["service"] == "orders.py" and profiled(daemon, task) == {server.pid}


@only("ebpf")
def test_a_service_that_starts_later_is_profiled_when_it_is_busy(bench):
    path = bench.sandbox.folder / "policy.json"
    path.write_text(json.dumps(policy("ON_CPU", "PROCESS_CPU", 3, count=2, service="moody.py", duration="1s")))
    daemon = Daemon(bench, "--policy", path)
    assert not daemon.api("/policies/moody.py")["applied"]
    idle, busy = moody(bench), moody(bench, "spin")
    wait_until("the profile", lambda: tasks(daemon, "done"))
    [task] = tasks(daemon)
    assert (task["type"], task["pid"], task["trigger"]["monitor"]) == ("ON_CPU", busy.pid, "PROCESS_CPU")
    assert task["trigger"]["value"] >= 3 and profiled(daemon, task) == {busy.pid}
    assert set(watched(daemon, "moody.py")) == {idle.pid, busy.pid}


@only("ebpf")
def test_a_namesake_outside_the_scope_is_left_alone(bench):
    with Sandbox() as elsewhere:
        moody(Bench(elsewhere, bench.binary, bench.capture), "threads")
        daemon = Daemon(bench)
        first = moody(bench)
        daemon.api("/policies/moody.py", "PUT", policy("OFF_CPU", "PROCESS_THREAD_COUNT", 10, duration="1s"))
        wait_until("the one inside", lambda: watched(daemon, "moody.py") == [first.pid])
        first.kill()
        restarted = moody(bench, "threads")
        wait_until("the profile", lambda: tasks(daemon, "done"))
        [task] = tasks(daemon)
        assert (task["type"], task["pid"]) == ("OFF_CPU", restarted.pid)
        assert profiled(daemon, task) == {restarted.pid} and watched(daemon, "moody.py") == [restarted.pid]
