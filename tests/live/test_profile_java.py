"""Profiles from inside JVMs: the installed one, and those in TALKMAP_TEST_JAVAS."""
import os
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import pytest

from api_schema import described
from sandbox import wait_until

from .daemon import Daemon
from .harness import PROGRAMS, only
from .profiles import Profile, Recording, ready, release, unit_capabilities

pytestmark = [pytest.mark.alone, only("ebpf")]
JAVAS = ["java", *filter(None, os.environ.get("TALKMAP_TEST_JAVAS", "").split(":"))]
LIBRARY = os.environ.get("TALKMAP_TEST_ASYNC_PROFILER")
every_java = pytest.mark.parametrize("java", JAVAS)
needs_library = pytest.mark.skipif(not LIBRARY, reason="TALKMAP_TEST_ASYNC_PROFILER names no libasyncProfiler.so")
WHERE = {"CPU": "Shop.descend", "ALLOC": "Shop.receipts", "LOCK": "Shop.ledger"}


@pytest.fixture(scope="module")
def classes():
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        subprocess.run(["javac", "--release", "11", "-d", name, PROGRAMS / "Shop.java"], check=True)
        yield name


@pytest.fixture
def shop(bench, classes):
    """Starts it in a container with a /tmp of its own, as another user. `jvm` is the JVM's pid."""
    def start(java="java", *options, words=()):
        command = [re.sub("^/tmp/", "/mnt/", word) for word in (java, "-Xmx400m", "-cp", classes, *options, "Shop")]
        script = ("mount --bind /tmp /mnt && mount -t tmpfs none /tmp && cd / && "
                  'exec setpriv --reuid=65534 --regid=65534 --clear-groups "$@"')
        outer = ready(bench.sandbox.start("unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c", script,
                                          "sh", *command, *words))
        outer.jvm = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
        return outer

    return start


def files_of(process):
    """What its /tmp holds, but for the counters that every JVM keeps there."""
    return [path.name for path in Path(f"/proc/{process.jvm}/root/tmp").glob("**/*")
            if path.is_file() and "hsperfdata" not in str(path)]


def holds_a_recording(process):
    targets = subprocess.run(f"readlink /proc/{process.jvm}/fd/*", shell=True, capture_output=True, text=True).stdout
    return ".jfr" in targets or ".part" in targets


def assert_left_alone(process):
    assert (files_of(process), holds_a_recording(process)) == ([], False)
    release(process)
    assert (process.stdout.read(), process.wait()) == ("", 0)


def take(daemon, process, events):
    task = daemon.api("/tasks", "POST", {"type": "ASYNC_PROFILER", "pid": process.jvm, "events": events,
                                         "duration": "1500ms"}, 201)
    wait_until("the task's end", lambda: daemon.task(task)["end"])
    assert described(daemon.task(task), "Task")["state"] == "done", daemon.task(task)["error"]
    taken = {event: Profile(described(daemon.api(f"/tasks/{task['id']}/profile?event={event}"), "Profile"))
             for event in events}
    for event, method in WHERE.items():
        assert taken[event].count("Thread.run", method) > 0.5 * taken[event].count() and not taken[event].cut
    assert taken["CPU"].count("Thread.run", *["descend"] * 100, "Shop.heavy") > taken["CPU"].count("Shop.light")
    assert taken["ALLOC"].count("receipts", "byte[]") and 0.5 < taken["LOCK"].time() < 2.5
    return taken


@every_java
def test_the_jdks_recorder_takes_three_events_at_once(bench, shop, java):
    process, daemon = shop(java), Daemon(bench)
    assert take(daemon, process, list(WHERE))["CPU"].document["method"] == "the JDK's flight recorder"
    assert_left_alone(process)


@needs_library
@every_java
def test_async_profiler_takes_all_six_events(bench, shop, java):
    process, daemon = shop(java), Daemon(bench, "--async-profiler", LIBRARY)
    taken = take(daemon, process, [*WHERE, "WALL", "CTIMER", "ITIMER"])
    assert taken["WALL"].time("ledger") == pytest.approx(3, rel=0.3) and "one CPU timer" in taken["ITIMER"].notes
    for event in "ctimer", "itimer":
        profile = Recording(bench.binary, [process.jvm], f"--event={event}", "--duration=500ms", "--async-profiler",
                            LIBRARY).finish()
        assert profile.count("Shop.heavy") and profile.document["method"] == "async-profiler"
    killed = Recording(bench.binary, [process.jvm], "--async-profiler", LIBRARY)
    assert holds_a_recording(process)
    killed.process.kill()
    wait_until("the recording's end", lambda: not holds_a_recording(process))
    assert_left_alone(process)


@every_java
def test_nothing_is_left_after_kill_9_and_a_profile_survives_the_jvm(bench, shop, java):
    process = shop(java)
    killed = Recording(bench.binary, [process.jvm])
    assert holds_a_recording(process)
    killed.process.kill()
    killed.process.communicate()
    wait_until("the recording's end", lambda: not holds_a_recording(process) and not files_of(process))
    recording = Recording(bench.binary, [process.jvm], "--event=alloc")
    time.sleep(0.5)
    release(process)
    assert recording.finish().count("Shop.receipts")


@every_java
def test_the_heap_is_its_live_bytes(bench, shop, java):
    process = shop(java, words=["leak"])
    recording = Recording(bench.binary, [process.jvm], "--event=heap", "--duration=2m")
    release(process)
    ready(process)
    profile = recording.stop()
    found = sum(stack["bytes"] for stack in profile.under("Shop.remember", "long[]"))
    assert 40e6 < found <= sum(stack["bytes"] for stack in profile.under("long[]")) < 55e6


def test_the_capabilities_of_the_drop_in_are_enough(bench, shop, checkout):
    names = unit_capabilities(checkout, "talkmap.service", "profile.conf", "java.conf")
    process = shop()
    assert Recording(bench.binary, [process.jvm], "--duration=500ms",
                     wrapper=["setpriv", f"--bounding-set=-all,{names}"]).finish().count("Shop.heavy")
    assert_left_alone(process)


@pytest.mark.parametrize("option, cause", [("-XX:+DisableAttachMechanism", "DisableAttachMechanism"), ("-Xrs", "-Xrs")])
def test_a_jvm_that_would_not_handle_the_signal_gets_none(bench, shop, option, cause):
    process = shop("java", option)
    Path(f"/proc/{process.jvm}/root/tmp/.java_pid1").unlink(missing_ok=True)
    profile = Recording(bench.binary, [process.jvm], "--duration=200ms").finish()
    assert cause in profile.notes and profile.document["method"] == "perf events"
    assert_left_alone(process)


def test_a_process_that_only_loads_libjvm_gets_no_signal(bench):
    library = Path(shutil.which("java")).resolve().parent.parent / "lib/server/libjvm.so"
    process = ready(bench.sandbox.start("env", f"LD_PRELOAD={library}", "sh", "-c", "echo ready; read line"))
    assert "no HotSpot JVM" in Recording(bench.binary, [process.pid], "--duration=100ms").finish().notes
    release(process)
    assert process.wait() == 0


def test_requests_are_checked_and_always_on_profiles_do_not_attach(bench, shop):
    process, other = shop(), bench.server(8000)
    daemon = Daemon(bench, "--profile-every", "1s")
    for fields, cause in [({"events": []}, "needs events"), ({"events": ["CPU", "CPU"]}, "twice"),
                          ({"events": ["HEAP"]}, "among CPU"), ({"events": ["CPU", "WALL"]}, "--async-profiler"),
                          ({"events": ["CPU"], "pid": other.pid}, "not a Java program")]:
        request = {"type": "ASYNC_PROFILER", "pid": process.jvm, "duration": "1s"} | fields
        assert cause in daemon.api("/tasks", "POST", request, 400)["error"]

    def kept(server):
        names = [each["service"] for each in server.api("/profiles")["services"] if "Shop" in each["service"]]
        return names and Profile(server.api(f"/profiles/{names[0]}"))

    wait_until("its profile", lambda: kept(daemon))
    assert "--attach-jvm" in kept(daemon).notes
    assert not Path(f"/proc/{process.jvm}/root/tmp/.java_pid1").exists()
    daemon.stop()
    allowed = Daemon(bench, "--profile-every", "1s", "--attach-jvm")
    wait_until("its methods", lambda: kept(allowed).count("Shop.heavy") if kept(allowed) else 0)
