"""`serve --profile-every`: two builds of one program, compared by version and by window, across a restart."""
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path
from urllib.parse import urlencode

from sandbox import wait_until

from .daemon import Daemon
from .harness import only

# It computes in WORK, on a quarter of a core so that other tests keep theirs. SIGUSR1 makes it exec its arguments.
SOURCE = """
#include <signal.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>
static volatile sig_atomic_t told;
static void tell(int number) { told = number; }
__attribute__((noinline)) void WORK(void)
{
    for (clock_t end = clock() + CLOCKS_PER_SEC / 40; clock() < end;)
        for (volatile int step = 0; step < 200000; step++) {}
}
int main(int count, char **arguments)
{
    signal(SIGUSR1, tell);
    puts("ready");
    fflush(stdout);
    for (; !told; usleep(75000))
        WORK();
    return execv(arguments[1], arguments + 1);
}
"""
OLD, NEW = "01d0" * 10, "4e30" * 10


def build(bench, path, function, version):
    program = bench.sandbox.folder / path
    program.parent.mkdir(exist_ok=True)
    subprocess.run(["cc", "-O1", f"-DWORK={function}", f"-Wl,--build-id=0x{version}", "-xc", "-o", program, "-"],
                   input=SOURCE, text=True, check=True)
    return program


def start(bench, *command, **place):
    process = bench.sandbox.start(*command, **place)
    assert process.stdout.readline() == "ready\n"
    return process


def versions(daemon):
    return {(service["service"], version["version"]): version
            for service in daemon.api("/profiles")["services"] for version in service["versions"]}


def wait_for_profiles(daemon, service, version, count):
    wait_until(f"profiles of {service}",
               lambda: versions(daemon).get((service, version), {}).get("profiles", 0) >= count)


def stacks_in(profile, function):
    return sum(stack["count"] for stack in profile["stacks"]
               if function in (profile["frames"][index]["name"] for index in stack["frames"]))


def split(daemon, service="orders", **query):
    """The stacks in the old build's function, and in the new one's."""
    profile = daemon.api(f"/profiles/{service}?{urlencode(query)}")
    return stacks_in(profile, "parse_slowly"), stacks_in(profile, "parse_quickly")


def compare(daemon, **query):
    status, text = daemon.request("GET", f"/api/v1/profiles/orders?{urlencode({'format': 'tree', **query})}")
    assert status == 200, text
    return text


@only("ebpf")
def test_two_builds_compare_by_version_and_by_window_across_a_restart(bench):
    old, new = build(bench, "old/orders", "parse_slowly", OLD), build(bench, "new/orders", "parse_quickly", NEW)
    start(bench, shutil.copy(old, old.with_name("outsider")), namespace=bench.sandbox.add_namespace())
    bench.sandbox.start("sleep", "600")
    process = start(bench, old)
    daemon = Daemon(bench, "--profile-every", "1s", namespaces=[bench.sandbox.namespace])
    wait_for_profiles(daemon, "orders", OLD, 2)
    process.kill()
    process.wait()
    daemon.stop()
    assert "can't" not in daemon.log()

    daemon.start()
    process = start(bench, new)
    wait_for_profiles(daemon, "orders", NEW, 2)
    process.kill()
    rounds = daemon.metric("talkmap_always_on_rounds_total")
    wait_until("the last recording", lambda: daemon.metric("talkmap_always_on_rounds_total") > rounds + 1)

    listed = versions(daemon)
    assert list(listed) == [("orders", OLD), ("orders", NEW)]
    assert daemon.api("/profiles")["every_ms"] == 1000
    slow, quick = split(daemon)
    assert slow and quick
    before, after = ({"from": version["first"], "to": version["last"]} for version in listed.values())
    assert split(daemon, version=OLD) == split(daemon, **before) == (slow, 0)
    assert split(daemon, version=NEW) == split(daemon, **after) == split(daemon, pid=process.pid) == (0, quick)
    by_version = compare(daemon, version=NEW, base_version=OLD)
    assert by_version == compare(daemon, **after, base_from=before["from"], base_to=before["to"])
    assert re.search(r"\+\d.*parse_quickly", by_version) and re.search(r"-\d.*parse_slowly", by_version)
    assert daemon.metric("talkmap_always_on_profiles_total") == listed["orders", NEW]["profiles"]
    assert daemon.metric("talkmap_always_on_failures_total") == 0


def cpu_ticks(process):
    return int(Path(f"/proc/{process.pid}/stat").read_text().split()[13])


def burn(process):
    """Waits until it has used a third of a second more."""
    ticks = cpu_ticks(process)
    wait_until("the program to compute", lambda: cpu_ticks(process) >= ticks + 33)


def is_recording(daemon):
    descriptors = subprocess.run(["ls", "-l", f"/proc/{daemon.watcher.process.pid}/fd"], capture_output=True, text=True)
    return "perf_event" in descriptors.stdout


@only("ebpf")
def test_sigterm_keeps_a_recording_and_an_exec_divides_it(bench):
    process = start(bench, build(bench, "launcher", "parse_slowly", OLD), build(bench, "orders", "parse_quickly", NEW))
    daemon = Daemon(bench, "--profile-every", "1h", "--profile-for", "1h")
    wait_until("the recording", lambda: is_recording(daemon))
    burn(process)
    process.send_signal(signal.SIGUSR1)
    assert process.stdout.readline() == "ready\n"
    burn(process)
    daemon.stop()

    daemon = Daemon(bench)
    assert daemon.api("/profiles")["every_ms"] is None
    assert list(versions(daemon)) == [("launcher", OLD), ("orders", NEW)]
    slow, quick = split(daemon, "launcher")
    assert slow and not quick
    slow, quick = split(daemon, "orders")
    assert quick and not slow


@only("ebpf")
def test_failures_are_counted_and_logged_once_and_profiling_goes_on(bench):
    daemon = Daemon(bench, "--profile-every", "1s")
    pid = daemon.watcher.process.pid
    # Its log stays under this size, and the history's files are over it.
    limits = resource.prlimit(pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    start(bench, build(bench, "orders", "parse_slowly", OLD))
    wait_until("two failures", lambda: daemon.metric("talkmap_always_on_failures_total") >= 2)
    assert daemon.log().count("can't store an always-on profile: can't write the history") == 1
    resource.prlimit(pid, resource.RLIMIT_FSIZE, limits)
    wait_for_profiles(daemon, "orders", OLD, 1)
