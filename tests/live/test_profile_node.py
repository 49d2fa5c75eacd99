"""JavaScript's own functions in profiles: the installed Node.js, and those in TALKMAP_TEST_NODES."""
import os
import shutil
import signal
import struct
import subprocess
from pathlib import Path

import pytest

from .harness import PROGRAMS
from .profiles import Recording, ready, release

pytestmark = pytest.mark.alone
NODES = ["node", *filter(None, os.environ.get("TALKMAP_TEST_NODES", "").split(":"))]
SCRIPT = PROGRAMS / "shop.js"
FAST = "--frequency=499"
every_node = pytest.mark.parametrize("node", NODES)


def record(binary, pid, *flags):
    return Recording(binary, [pid], "--duration=1s", *flags).finish()


@every_node
@pytest.mark.parametrize("tier", ["--no-maglev", "--max-lazy --jitless", "--no-opt --no-maglev --always-sparkplug"],
                         ids=["optimised", "interpreted", "baseline"])
def test_functions_stand_among_native_frames(sandbox, binary, node, tier):
    profile = record(binary, ready(sandbox.start(node, *tier.split(), SCRIPT, "mixed")).pid, FAST)
    assert profile.count("uv_run", "processImmediate", "repeat", "handle") > 0.8 * profile.count()
    assert profile.share(["total", "heavy", "spin"], ["total", "light", "spin"]) == pytest.approx(0.75, abs=0.12)
    assert profile.count("handle", "sort", "compare", "spin") and profile.count("handle", "𠮷", "spin")
    assert profile.count("hash", "pbkdf2Sync", "PBKDF2") and profile.count("handle", "match")
    assert profile.count("[javascript]") + profile.count("[unknown]") + profile.cut < 0.03 * profile.count()
    assert profile.sources("spin") == {profile.source(SCRIPT, "spins")}
    assert profile.sources("heavy") == {profile.source(SCRIPT, "is heavy")}
    assert [(file, line > 1) for file, line in profile.sources("processImmediate")] == [("node:internal/timers", True)]


@every_node
def test_with_no_flag_each_function_is_named_or_counts_as_its_caller(sandbox, binary, node):
    profile = record(binary, ready(sandbox.start(node, SCRIPT, "mixed")).pid, FAST)
    assert profile.count("uv_run", "repeat", "handle") > 0.8 * profile.count() and profile.count("handle", "spin")
    assert not profile.under("heavy", "light") and not profile.under("spin", "total")


@every_node
def test_a_worker_that_blocked_before_the_start(sandbox, binary, node):
    profile = record(binary, ready(sandbox.start(node, SCRIPT, "mixed")).pid, "--event=wall")
    assert profile.time("doze", "wait", "futex") == pytest.approx(profile.seconds, abs=0.1)


@every_node
@pytest.mark.parametrize("tier", ["--opt", "--no-opt --no-maglev"])
def test_a_dead_closure_never_takes_the_name_of_the_next(sandbox, binary, node, tier):
    profile = record(binary, ready(sandbox.start(node, "--max-semi-space-size=1", *tier.split(), SCRIPT, "churn")).pid,
                     FAST)
    assert profile.count("churn", "works", "spin") > 0.9 * profile.count("spin") > 0
    assert not profile.under("idles")


@pytest.mark.parametrize("hindrance", [signal.SIGCONT, signal.SIGSTOP], ids=["reading", "behind"])
def test_a_leak_is_found_by_its_function(sandbox, binary, hindrance):
    target = ready(sandbox.start("node", SCRIPT, "leak"))
    recording = Recording(binary, [target.pid], "--event=heap")
    recording.process.send_signal(hindrance)
    release(target)
    assert target.stdout.readline() == "done\n"
    recording.process.send_signal(signal.SIGCONT)
    assert sum(stack["bytes"] for stack in recording.stop().under("remember")) == pytest.approx(120e6, rel=0.3)


def test_a_deep_stack_is_cut(sandbox, binary):
    profile = record(binary, ready(sandbox.start("node", SCRIPT, "deep")).pid)
    assert profile.cut >= profile.count("descend", "descend", "spin") > 0.8 * profile.count()


def test_an_unknown_version_gives_native_frames(sandbox, binary):
    node = Path(shutil.which("node")).resolve()
    loaded = subprocess.check_output(["ldd", node], text=True).split()
    original = next((Path(word) for word in loaded if "/libnode" in word), node)
    major, minor, build = map(int, subprocess.check_output([node, "-p", "process.versions.v8"]).split(b".")[:3])
    image = original.read_bytes()
    version = next(packed for packed in (struct.pack("3i", major, minor, build), struct.pack("3i", build, minor, major))
                   if packed in image)
    copy = Path(shutil.copy(original, sandbox.folder))
    # V8 checks its version as it starts. A program that the loader runs may be changed afterwards.
    loader = next(word for word in loaded if "/ld-linux" in word)
    target = ready(sandbox.start(loader, "--library-path", ".", copy if original == node else node, SCRIPT, "deep"))
    with copy.open("r+b") as file:
        file.seek(image.index(version) + version.index(struct.pack("i", major)))
        file.write(struct.pack("i", 99))
    profile = record(binary, target.pid)
    assert "it has V8 99." in profile.notes
    assert profile.count() and not profile.under("descend")
