"""ON_CPU and OFF_CPU tasks, policies' lives and always-on profiles, through the daemon's API."""
import base64
import contextlib
import gzip
import hashlib
import json
import os
import shutil
import sqlite3
import sys
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from api_schema import described
from sandbox import wait_until

from .daemon import Daemon
from .harness import only

pytestmark = only("ebpf")
# It leaves most of the CPU to other tests, and wakes often enough for an off-CPU profile.
WORK = "import time\nprint(flush=True)\nwhile True:\n    sum(range(200000))\n    time.sleep(0.005)\n"


def worker(bench, name="worker.py", **place):
    (bench.sandbox.folder / name).write_text(WORK)
    process = bench.sandbox.start(sys.executable, "-IS", name, **place)
    process.stdout.readline()
    return process


def let_work(process, seconds=0.15):
    def used():
        with open(f"/proc/{process.pid}/schedstat") as figures:
            return int(figures.read().split()[0]) / 1e9

    before = used()
    wait_until("the worker to work", lambda: used() - before >= seconds)


def post(daemon, status=201, **fields):
    answer = daemon.api("/tasks", "POST", {"type": "ON_CPU", "duration": "1h"} | fields, status)
    return described(answer, "Task") if status == 201 else answer["error"]


def ended(daemon, task):
    wait_until("the task's end", lambda: daemon.task(task)["end"])
    return described(daemon.task(task), "Task")


def profile(daemon, task, query=""):
    return described(daemon.api(f"/tasks/{task['id']}/profile?{query}"), "Profile")


def refusal(daemon, task, status, query=""):
    return daemon.api(f"/tasks/{task['id']}/profile?{query}", status=status)["error"]


def pids(taken):
    return {stack["pid"] for stack in taken["stacks"]}


def in_ms(seconds):
    return round((time.time() + seconds) * 1000)


def policy(threshold=100000, targets=("ON_CPU",), **fields):
    checkers = [{"type": "PROCESS_THREAD_COUNT", "threshold": threshold, "period": 1, "count": 1}]
    return {"policy": [{"type": target, "checkers": checkers} for target in targets], **fields}


def armed(daemon):
    return {item["service"]: (item["source"], item["duration"])
            for item in (described(item, "Policy") for item in daemon.api("/policies")["policies"])}


def test_a_profile_is_taken_and_served_in_every_format(bench):
    name = "<b>&w'.py"
    one, two = worker(bench, name), worker(bench, name)
    daemon = Daemon(bench)
    both, alone = post(daemon, service=name, frequency=499), post(daemon, pid=one.pid)
    blocked = post(daemon, type="OFF_CPU", pid=two.pid)
    assert [(task["state"], task["frequency"], task["profile"]) for task in (both, alone, blocked)] == [
        ("running", 499, None), ("running", 99, None), ("running", None, None)]
    assert daemon.metric("talkmap_tasks_running") == 3
    assert "not there yet" in refusal(daemon, both, 409)
    let_work(one)
    let_work(two)
    both, alone, blocked = (daemon.stop_task(task) for task in (both, alone, blocked))

    for task, wanted in ((both, {one.pid, two.pid}), (alone, {one.pid}), (blocked, {two.pid})):
        taken = profile(daemon, task)
        assert (task["state"], task["error"], taken["type"], pids(taken)) == ("done", None, task["type"], wanted)
        assert task["profile"] == {"stacks": sum(stack["count"] for stack in taken["stacks"]), "lost": taken["lost"],
                                   "cut": taken["cut"]}
    assert daemon.metric("talkmap_profile_stacks_total") == sum(t["profile"]["stacks"] for t in (both, alone, blocked))
    assert pids(profile(daemon, both, f"pid={two.pid}")) == {two.pid}
    assert profile(daemon, alone, f"pid={two.pid}")["stacks"] == []

    def fetch(query, kind):
        response = daemon.fetch("GET", f"/api/v1/tasks/{both['id']}/profile?{query}", role="viewer")
        assert (response.status, response.headers.get_content_type()) == (200, kind), response.body
        return response

    folded = fetch("format=folded", "text/plain").body.decode()
    assert sum(int(line.rpartition(" ")[2]) for line in folded.splitlines()) == both["profile"]["stacks"]
    assert fetch("format=folded&by=duration", "text/plain").body.decode() != folded
    assert fetch("format=tree", "text/plain").body != fetch(f"format=tree&base={alone['id']}", "text/plain").body
    assert b"<module>" in gzip.decompress(fetch("format=pprof", "application/octet-stream").body)
    for query in ("format=svg", f"format=svg&base={alone['id']}"):
        graph = fetch(query, "image/svg+xml")
        document = ElementTree.fromstring(graph.body)
        assert name in "".join(document.itertext())
        digest = base64.b64encode(hashlib.sha256(document.find("{*}script").text.encode()).digest()).decode()
        rules = graph.headers["Content-Security-Policy"].split("; ")
        assert {"default-src 'none'", "sandbox allow-scripts", f"script-src 'sha256-{digest}'"} <= set(rules)

    for query, status, cause in [
        ("format=png", 400, "folded"), ("by=size", 400, "duration"), ("pid=-1", 400, "whole number"),
        (f"base={alone['id']}", 400, "svg"), (f"format=svg&base={blocked['id']}", 400, "cannot be compared"),
        ("format=svg&base=0", 404, "base: no task"),
    ]:
        assert cause in refusal(daemon, both, status, query)
    assert "NETWORK" in refusal(daemon, daemon.start_task(), 400)
    assert "NETWORK" in daemon.api(f"/tasks/{both['id']}/topology", status=400)["error"]


def test_a_profile_ends_by_itself_or_says_why_it_did_not_begin(bench):
    lasting, leaving, doomed = (worker(bench) for _ in range(3))
    daemon = Daemon(bench)
    timed, orphaned = post(daemon, pid=lasting.pid, duration="300ms"), post(daemon, pid=leaving.pid)
    late = post(daemon, pid=doomed.pid, start=in_ms(2))
    doomed.kill()
    doomed.wait()
    later = post(daemon, pid=lasting.pid, start=in_ms(1), duration="100ms")
    called_off = daemon.stop_task(post(daemon, pid=lasting.pid, start=in_ms(3600)))
    let_work(leaving)
    leaving.kill()

    assert [ended(daemon, task)["state"] for task in (timed, orphaned, later, late)] == ["done"] * 3 + ["failed"]
    assert profile(daemon, timed)["window"]["seconds"] >= 0.3 and pids(profile(daemon, orphaned)) == {leaving.pid}
    assert profile(daemon, later)["window"]["start"] >= later["start"]
    assert str(doomed.pid) in daemon.task(late)["error"] and daemon.task(late)["error"] in refusal(daemon, late, 404)
    assert called_off["state"] == "done" and "before its start" in refusal(daemon, called_off, 404)
    assert daemon.metric("talkmap_profile_failures_total") == 1


def test_refusals_name_their_cause_and_the_scope_holds(bench):
    inside_group = bench.sandbox.add_cgroup("inside")
    inside, outside = worker(bench, cgroup=inside_group), worker(bench, "outside.py")
    namesake = worker(bench)
    daemon = Daemon(bench, cgroups=[inside_group])
    for fields, cause in [
        ({"pid": outside.pid}, "scope"), ({"service": "outside.py"}, "scope"), ({"pid": 4194304}, "4194304"),
        ({}, "needs a pid or a service"), ({"pid": inside.pid, "duration": None}, "needs a duration"),
        ({"pid": inside.pid, "duration": "25h"}, "at most 24h"), ({"pid": inside.pid, "frequency": 0}, "frequency"),
        ({"pid": inside.pid, "type": "OFF_CPU", "frequency": 9}, "only an ON_CPU"),
        ({"pid": inside.pid, "samplings": [{}]}, "NETWORK"),
    ]:
        assert cause in post(daemon, 400, **fields)
    request = {"type": "ON_CPU", "pid": inside.pid, "duration": "1s"}
    assert daemon.api("/tasks?dry_run=true", "POST", request) == {"valid": True}
    assert daemon.fetch("POST", "/api/v1/tasks", request, role="viewer").status == 403
    assert daemon.api("/tasks") == {"tasks": []}

    task = post(daemon, service="worker.py")
    let_work(inside)
    assert pids(profile(daemon, daemon.stop_task(task))) == {inside.pid} and namesake.poll() is None


@pytest.mark.skipif(int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2,
                    reason="kernel.perf_event_paranoid lets anybody profile the kernel")
def test_a_process_that_cannot_be_profiled_fails_its_task_with_the_cause(bench):
    process = worker(bench)
    (bench.sandbox.folder / "data").mkdir()
    os.chown(bench.sandbox.folder / "data", 65534, 65534)
    bench.binary = Path(shutil.copy(bench.binary, bench.sandbox.folder))
    capabilities = "+net_raw,+sys_ptrace,+dac_read_search"
    daemon = Daemon(bench, capture="pcap", inside=bench.sandbox.namespace, wrapper=[
        "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", f"--inh-caps={capabilities}",
        f"--ambient-caps={capabilities}"])
    task = post(daemon, type="OFF_CPU", pid=process.pid)  # its user-space CPU time would need no CAP_PERFMON
    assert task["state"] == "failed" and "CAP_" in task["error"] and task["error"] in refusal(daemon, task, 404)


def test_a_profile_says_how_many_processes_it_left_out(bench):
    bench.sandbox.start("sh", "-c", "for _ in $(seq 258); do (read line <&3) & done 3<&0; echo; wait").stdout.readline()
    daemon = Daemon(bench)
    task = daemon.stop_task(post(daemon, service="sh"))
    assert "left out 3 of the service's processes" in " ".join(profile(daemon, task)["notes"])


def test_a_full_disk_fails_a_profile_and_a_policy_with_the_cause(bench):
    process, data = worker(bench), bench.sandbox.folder / "data"
    data.mkdir()
    mount = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o size=2m,mode=700 tmpfs "$0" && exec "$@"', data]
    daemon = Daemon(bench, wrapper=mount)
    daemon.token_folder = Path(f"/proc/{daemon.watcher.process.pid}/root{data}")
    task = post(daemon, pid=process.pid)
    let_work(process)
    with pytest.raises(OSError, match="No space"):
        (daemon.token_folder / "filler").write_bytes(bytes(3 << 20))
    task = daemon.stop_task(task)
    assert task["state"] == "failed" and "could not be stored" in task["error"] and "full" in task["error"]
    assert "could not be stored" in daemon.api("/policies/a.py", "PUT", policy(), 503)["error"]
    assert armed(daemon) == {} and "cannot store the policy" in daemon.log()


def test_profiles_outlive_the_daemon(bench):
    process = worker(bench)
    daemon = Daemon(bench)
    done, running = post(daemon, pid=process.pid), post(daemon, pid=process.pid)
    later, network = post(daemon, service="worker.py", start=in_ms(3600)), daemon.start_task()
    let_work(process)
    done = daemon.stop_task(done)
    taken = profile(daemon, done)
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.data / "history.db")) as database, database:
        # As it was stored before there were profiles.
        record = json.dumps({"request": {"type": "NETWORK", "samplings": []}, "error": None, "pid_birth": 0})
        assert database.execute("UPDATE tasks SET json = ? WHERE id = ?", (record, network["id"])).rowcount == 1
    daemon.start()

    assert [daemon.task(task) for task in (done, later, network)] == [done, later, network]
    assert profile(daemon, done) == taken
    assert daemon.task(running)["state"] == "interrupted" and pids(profile(daemon, running)) == {process.pid}

    crashed, resumed = post(daemon, pid=process.pid), post(daemon, pid=process.pid, start=in_ms(2))
    daemon.kill()
    daemon.start()
    assert daemon.task(crashed)["state"] == "interrupted" and "abruptly" in refusal(daemon, crashed, 404)
    wait_until("the scheduled task", lambda: daemon.task(resumed)["state"] != "scheduled")
    let_work(process)
    assert pids(profile(daemon, daemon.stop_task(resumed))) == {process.pid}


def test_fired_tasks_leave_room_for_an_operator(bench):
    processes = [worker(bench, f"{name}.py") for name in "abc"]
    daemon = Daemon(bench)
    for name in "abc":
        daemon.api(f"/policies/{name}.py", "PUT", policy(1, ("ON_CPU", "OFF_CPU")))
    wait_until("a refusal", lambda: daemon.metric("talkmap_policy_skipped_total"))
    wait_until("the recordings", lambda: daemon.metric("talkmap_tasks_running") == 4)
    fired = [described(task, "Task") for task in daemon.api("/tasks")["tasks"]]
    assert len(fired) == daemon.metric("talkmap_policy_fired_total") == 4
    for task in fired:
        assert task["trigger"] == {"monitor": "PROCESS_THREAD_COUNT", "threshold": 1, "value": 1,
                                   "service": task["service"]}

    manual = [post(daemon, pid=processes[0].pid, start=in_ms(3600)) for _ in range(4)]
    assert "stop one first" in post(daemon, 409, pid=processes[0].pid)
    daemon.start_task()
    daemon.stop_task(manual[0])
    assert post(daemon, pid=processes[0].pid)["state"] == "running"
    daemon.stop()
    daemon.start()
    for task in fired:
        again = daemon.task(task)
        assert (again["state"], again["trigger"], again["service"]) == ("interrupted", task["trigger"], task["service"])


def test_files_and_the_api_share_the_policies(bench):
    path = bench.sandbox.folder / "policy.json"
    path.write_text(json.dumps(policy(service="a.py", duration="1m")))
    daemon = Daemon(bench, "--policy", path)
    daemon.api("/policies/b.py", "PUT", policy(duration="2m"))
    daemon.api("/policies/a.py", "PUT", policy(duration="3m"))
    assert armed(daemon) == {"a.py": ("api", "3m"), "b.py": ("api", "2m")}

    daemon.stop()
    daemon.start()
    both = {"a.py": ("file", "1m"), "b.py": ("api", "2m")}
    assert armed(daemon) == both and "replaces the policy" in daemon.log()
    path.write_text(json.dumps(policy(0, service="c.py")))
    daemon.reload("keeping the old policies")
    assert armed(daemon) == both and daemon.metric("talkmap_policy_reload_failures_total") == 1
    path.write_text(json.dumps(policy(service="c.py", duration="4m")))
    daemon.reload("reloaded 1 policy")
    assert armed(daemon) == {"b.py": ("api", "2m"), "c.py": ("file", "4m")}
    path.unlink()
    os.mkfifo(path)
    daemon.reload("not a regular file")

    daemon.api("/policies/d.py", "PUT", policy())
    daemon.api("/policies/b.py", "DELETE")
    daemon.kill()
    daemon.arguments = daemon.arguments[:-2]
    daemon.start()
    assert armed(daemon) == {"d.py": ("api", "10m")} and daemon.metric("talkmap_policies_armed") == 1


def test_always_on_profiles_are_listed_and_compared(bench):
    process = worker(bench)
    daemon = Daemon(bench, "--profile-every", "1s")
    wait_until("two profiles", lambda: daemon.metric("talkmap_always_on_profiles_total") >= 2)
    listing = daemon.api("/profiles")
    [service] = listing["services"]
    [version] = described(service, "ProfiledService")["versions"]
    assert (listing["every_ms"], service["service"]) == (1000, "worker.py")
    assert pids(described(daemon.api(f"/profiles/worker.py?version={version['version']}"), "Profile")) == {process.pid}
    assert daemon.request("GET", f"/api/v1/profiles/worker.py?format=tree&base_to={version['last']}")[0] == 200
    assert daemon.api("/profiles?to=0")["services"] == []
    for query, status, cause in [
        ("version=0", 404, "and version"), ("to=1000", 404, "in this window"), ("base_to=1000", 400, "svg"),
        ("format=svg&base_version=0", 404, "base: "), ("format=svg&base_from=2&base_to=1", 400, "after 'base_to'"),
    ]:
        assert cause in daemon.api(f"/profiles/worker.py?{query}", status=status)["error"]
