"""Wall-time and heap profiles from tasks, policies and always-on profiling, and `profile --cgroup`."""
import json
import subprocess
import sys

from api_schema import described
from sandbox import wait_until

from .daemon import Daemon
from .harness import only
from .profiles import ready

pytestmark = only("ebpf")
# It is busy for a third of the time on any processor, and grows by at most 10 MB a second, up to 300 MB.
GROW = """import time
print("ready", flush=True)
kept = []
for _ in range(2000):
    kept.append(b"x" * 150000)
    busy_until = time.process_time() + 0.005
    while time.process_time() < busy_until:
        pass
    time.sleep(0.01)
time.sleep(600)
"""


def grower(bench, name="grow.py", **place):
    (bench.sandbox.folder / name).write_text(GROW)
    return ready(bench.sandbox.start("env", "OTEL_SERVICE_NAME=cache", sys.executable, "-IS", name, **place))


def total(profile, key):
    return sum(stack[key] for stack in profile["stacks"])


def test_always_on_keeps_each_event_by_service_and_memory_fires_a_heap_task(bench):
    daemon = Daemon(bench, "--profile-every", "1s", "--profile-event", "wall,heap")
    checker = {"type": "PROCESS_MEMORY", "threshold": 15, "period": 1, "count": 1}
    daemon.api("/policies/cache", "PUT", {"duration": "500ms", "policy": [{"type": "HEAP", "checkers": [checker]}]})
    process = grower(bench)

    def events():
        return [version["events"] for service in daemon.api("/profiles")["services"] if service["service"] == "cache"
                for version in service["versions"]]

    wait_until("every event", lambda: events() == [["CPU", "WALL", "HEAP"]])
    assert daemon.api("/profiles/cache")["type"] == daemon.api("/profiles/grow.py")["type"] == "ON_CPU"
    assert total(daemon.api("/profiles/cache?event=wall"), "duration_ms") > 200
    assert total(daemon.api("/profiles/grow.py?event=HEAP"), "bytes") > 0
    assert "--profile-event" in daemon.api("/profiles/cache?event=off-cpu", status=404)["error"]

    wait_until("the policy's task", lambda: [task["state"] for task in daemon.api("/tasks")["tasks"]] == ["done"])
    [task] = daemon.api("/tasks")["tasks"]
    assert (task["pid"], task["events"], task["trigger"]["monitor"]) == (process.pid, ["HEAP"], "PROCESS_MEMORY")
    assert task["trigger"]["value"] >= 15
    profile = described(daemon.api(f"/tasks/{task['id']}/profile?event=heap"), "Profile")
    assert (profile["type"], profile["by"]) == ("HEAP", "bytes") and profile["method"]
    assert "it has heap" in daemon.api(f"/tasks/{task['id']}/profile?event=cpu", status=404)["error"]
    assert "an event is one of cpu, " in daemon.api(f"/tasks/{task['id']}/profile?event=ram", status=400)["error"]

    offers = daemon.api("/profile-offers?service=cache")["offers"]
    assert [offer["type"] for offer in offers if not offer["reason"]] == ["ON_CPU", "OFF_CPU", "WALL", "HEAP"]


def test_a_cgroup_selects_processes_alone_or_with_a_service(bench):
    inside = bench.sandbox.add_cgroup("inside")
    wanted = [grower(bench, cgroup=inside), bench.sandbox.start("sleep", "600", cgroup=inside)]
    grower(bench, cgroup=bench.sandbox.add_cgroup("beside"))

    def profile(*flags):
        return subprocess.run([bench.binary, "profile", "--event=wall", "--duration=100ms", "--format=json", *flags],
                              capture_output=True, text=True)

    def pids(*flags):
        return {stack["pid"] for stack in json.loads(profile(*flags).stdout)["stacks"]}

    assert pids("--cgroup", inside) == {process.pid for process in wanted}
    assert pids("--cgroup", inside, "--service", "cache") == {wanted[0].pid}
    assert f"none in cgroup {inside} is named 'shop'" in profile("--cgroup", inside, "--service", "shop").stderr
    assert "has none" in profile("--cgroup", bench.sandbox.add_cgroup("empty")).stderr
