"""NETWORK tasks on live traffic."""
import contextlib
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from sandbox import wait_until

from .daemon import Daemon
from .harness import only


def in_ms(seconds):
    return round((time.time() + seconds) * 1000)


@pytest.mark.smoke
def test_each_task_holds_exactly_the_calls_between_its_start_and_stop(bench):
    bench.server(8000)
    client = bench.client(8000)  # older than the daemon, so its first calls are held back for proof
    daemon = Daemon(bench)
    client.call("/0?status=500")
    every = daemon.start_task({}, name="every call")
    client.call("/1?status=500")
    errors = daemon.start_task({"when_5xx": True})
    client.call("/2?status=500")
    client.call("/3")
    stopped = daemon.stop_task(every)
    client.call("/4?status=500")
    daemon.stop_task(errors)
    client.call("/5?status=500")

    assert (every["state"], every["end"], every["trigger"], every["name"]) == ("running", None, None, "every call")
    assert stopped["state"] == "done" and stopped["end"] >= stopped["start"] and daemon.stop_task(every) == stopped
    wait_until("the last call", lambda: daemon.topology().edge(8000, **client.totals)["calls"] == 6)
    assert daemon.task_uris(every) == ["/1?status=500", "/2?status=500", "/3"]
    assert daemon.task_uris(errors) == ["/2?status=500", "/4?status=500"]
    daemon.task_topology(every).edge(8000, calls=3, errors=2)
    daemon.task_topology(errors).edge(8000, calls=3, errors=2)
    assert [task["id"] for task in daemon.api("/tasks")["tasks"]] == [errors["id"], every["id"]]


def test_the_first_call_has_its_large_body(bench):
    bench.server(8000)
    daemon = Daemon(bench)
    client = bench.client(8000)
    task = daemon.start_task({"setting": {"max_response_size": 400000}})
    client.call("/?size=1000000")
    daemon.stop_task(task)
    [sample] = daemon.samples()
    assert (len(sample["response"]["body"]), sample["response"]["truncated"]) == (400000, True)


@only("ebpf")
def test_a_service_or_a_pid_narrows_a_task(bench):
    bench.server(8000, "orders.py")
    stock = bench.server(8001, "stock.py")
    daemon = Daemon(bench)
    by_name, by_pid = daemon.start_task({}, service="orders.py"), daemon.start_task({}, pid=stock.pid)
    bench.client(8000).call("/orders")
    bench.client(8001).call("/stock")
    for task, uri, link in ((by_name, "/orders", ("orders.py", 8000)), (by_pid, "/stock", ("stock.py", 8001))):
        daemon.stop_task(task)
        assert daemon.task_uris(task) == [uri]
        assert daemon.task_topology(task).links() == [("client.py", *link)]


@only("ebpf")
@pytest.mark.alone
def test_a_scheduled_task_begins_and_ends_by_itself_or_says_why_not(bench):
    bench.server(8000)
    doomed_server = bench.server(8001, "doomed.py")
    daemon = Daemon(bench)
    client = bench.client(8000)
    start = in_ms(2)
    task = daemon.start_task({}, start=start, duration="2s")
    doomed = daemon.start_task({}, start=start, pid=doomed_server.pid)
    doomed_server.kill()
    doomed_server.wait()
    client.call("/early")
    assert task["state"] == "scheduled" and daemon.task_topology(task).edges == []
    wait_until("the start", lambda: daemon.task(task)["state"] == "running")
    client.call("/during")
    wait_until("the end", lambda: daemon.task(task)["state"] == "done")
    client.call("/late")
    daemon.topology()
    assert daemon.task_uris(task) == ["/during"]
    daemon.task_topology(task).edge(8000, calls=1)
    assert daemon.task(doomed)["state"] == "failed" and "no such process" in daemon.task(doomed)["error"]


@only("ebpf")
def test_tasks_resume_after_a_restart(bench):
    bench.server(8000)
    doomed_server = bench.server(8001, "doomed.py")
    daemon = Daemon(bench)
    client = bench.client(8000)
    running, later = daemon.start_task({}), daemon.start_task({}, start=in_ms(3600))
    doomed, done = daemon.start_task({}, pid=doomed_server.pid), daemon.start_task({})
    client.call("/before")
    done = daemon.stop_task(done)
    client.call("/last")
    daemon.stop()
    doomed_server.kill()
    doomed_server.wait()
    daemon.start()
    client.call("/after")

    assert [daemon.task(task) for task in (running, later, done)] == [running, later, done]
    assert daemon.task(doomed)["state"] == "interrupted" and "no such process" in daemon.task(doomed)["error"]
    daemon.stop_task(running)
    assert daemon.task_uris(running) == ["/after", "/before", "/last"]
    daemon.task_topology(running).edge(8000, calls=3, **client.totals)
    daemon.task_topology(done).edge(8000, calls=1)
    cancelled = daemon.stop_task(later)
    assert cancelled["state"] == "done" and cancelled["cancelled"] < cancelled["end"] == later["start"]
    assert daemon.task(running)["cancelled"] is None

    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.data / "history.db")) as history, history:
        history.execute("UPDATE tasks SET json = json_remove(json, '$.cancelled')")  # as a release stored them
    daemon.start()
    assert [daemon.task(task) for task in (cancelled, done)] == [cancelled, done]


@only("ebpf")
def test_a_request_with_an_idempotency_key_makes_one_task(bench):
    server, daemon = bench.server(8000), Daemon(bench)
    request = {"pid": server.pid, "idempotency_key": "a"}
    with ThreadPoolExecutor(4) as threads:
        [task_id] = set(threads.map(lambda _: daemon.start_task(**request)["id"], range(4)))
    server.kill()
    server.wait()
    daemon.stop()
    daemon.start()
    assert daemon.start_task(**dict(reversed(request.items())))["id"] == task_id
    assert "another request" in daemon.start_task(idempotency_key="a", status=409)["error"]
    assert len(daemon.api("/tasks")["tasks"]) == 1


@only("ebpf")
def test_a_task_may_wait_for_its_service(bench):
    daemon = Daemon(bench)
    fields = {"service": f"late-{daemon.port}.py", "allow_absent": True}
    assert "no such process" in daemon.api("/tasks?dry_run=true", "POST", {"type": "NETWORK"} | fields)["warning"]
    task = daemon.start_task({}, start=in_ms(0.3), **fields)
    wait_until("the start", lambda: daemon.task(task)["state"] == "running")
    bench.server(8000, fields["service"])
    bench.client(8000).call("/first")
    daemon.stop_task(task)
    assert daemon.task_uris(task) == ["/first"]


@only("ebpf")
def test_refusals_name_their_cause(bench):
    daemon = Daemon(bench)
    for fields, cause in [
        ({"frequency": 99}, "only an ON_CPU task"), ({"type": "DISK"}, "unknown type"),
        ({"type": None}, "needs a type"), ({"duraton": "1s"}, "duration"), ({"duration": "0s"}, "more than 0"),
        ({"start": "soon"}, "RFC 3339"), ({"pid": 4194304}, "no such process"), ({"pid": 1, "service": "a"}, "both"),
        ({"service": "no-such-service.py"}, "no such process"), ({"samplings": [{"uri_pattern": "("}]}, "uri_pattern"),
        ({"redact": ["a" * 200] * 400}, "over 65536 bytes"), ({"idempotency_key": "k" * 129}, "idempotency_key"),
        ({"samplings": [{}, {"uri_pattern": "a", "min_duration": "x"}, {"uri_pattern": "("}]}, "(rule 2)"),
        ({"pid": 4194304, "allow_absent": True}, "for a service"),
    ]:
        status, text = daemon.request("POST", "/api/v1/tasks", {"type": "NETWORK"} | fields)
        assert status in (400, 413) and (cause in text or status == 413), text
    assert daemon.api("/tasks") == {"tasks": []}

    tasks = [daemon.start_task() for _ in range(16)]
    assert "stop one first" in daemon.start_task(status=409)["error"]
    assert "stop one first" in daemon.api("/tasks?dry_run=true", "POST", {"type": "NETWORK"}, 409)["error"]
    daemon.stop_task(tasks[0])
    daemon.start_task()
    assert daemon.metric("talkmap_tasks_running") == 16
