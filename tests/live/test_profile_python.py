"""Python's own functions in profiles: Debian's interpreter, its libpython, and those in TALKMAP_TEST_PYTHONS."""
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from .harness import PROGRAMS
from .profiles import Recording, build, ready, release

pytestmark = pytest.mark.alone
DEBIAN = "/usr/bin/python3"
PYTHONS = [DEBIAN, *filter(None, os.environ.get("TALKMAP_TEST_PYTHONS", "").split(":"))]
SCRIPT = PROGRAMS / "profiled.py"
FAST = "--frequency=999"
ROOT = "<module>"
every_python = pytest.mark.parametrize("python", PYTHONS)


def record(binary, pid, *flags, **options):
    return Recording(binary, [pid], "--duration=700ms", *flags, **options).finish()


def check_mixed(profile):
    assert profile.count(ROOT, "mixed", "run_forever", "serve", "handle") > 0.8 * profile.count()
    assert profile.count("handle", "__init__", "heavy", "spin") > profile.count("handle", "produce", "spin") > 0
    assert profile.count("handle", "ffi_call", "qsort", "compare", "spin") > 0.8 * profile.count("compare") > 0
    assert profile.count("handle", "pack", "deflate")
    assert profile.count("_PyEval_EvalFrameDefault") < 0.02 * profile.count()


@every_python
def test_functions_stand_among_native_frames(sandbox, binary, python):
    profile = record(binary, ready(sandbox.start(python, SCRIPT, "mixed")).pid, FAST)
    check_mixed(profile)
    assert profile.source(SCRIPT, "spins") in profile.sources("spin")
    assert profile.source(SCRIPT, "calls spin") in profile.sources("heavy")
    assert not profile.under("__init__", "__init__", "heavy")


@every_python
def test_blocked_threads(sandbox, binary, python):
    profile = record(binary, ready(sandbox.start(python, SCRIPT, "mixed")).pid, "--event=wall")
    assert profile.time("_bootstrap", "等待", "do_syscall") == pytest.approx(profile.seconds, abs=0.1)
    assert profile.source(SCRIPT, "never wakes") in profile.sources("等待")
    assert profile.count(ROOT, "_run_once", "select", "do_epoll_wait") and profile.count("handle", "spin")


def test_a_leak_is_found_by_its_function(sandbox, binary):
    profile = record(binary, ready(sandbox.start(DEBIAN, SCRIPT, "leak")).pid, "--event=heap")
    assert profile.count(ROOT, "leak", "remember") > 0.8 * profile.count()


@every_python
def test_a_freed_function_never_takes_the_name_of_the_next(sandbox, binary, python):
    profile = record(binary, ready(sandbox.start(python, SCRIPT, "churn")).pid, FAST)
    assert profile.count("churn", "[python]", "spin") and "freed before" in profile.notes
    assert not profile.under("idle_", "spin")


def test_a_deep_stack_is_cut(sandbox, binary):
    profile = record(binary, ready(sandbox.start(DEBIAN, SCRIPT, "deep")).pid)
    assert profile.cut >= profile.count("descend", "descend", "spin") > 0.8 * profile.count()
    assert not profile.under("start_main", "descend")


def test_a_shared_library_in_a_container(sandbox, binary):
    folder = sandbox.folder
    (folder / "app").mkdir()
    (folder / "host.c").write_text("int Py_BytesMain(int, char **);\n"
                                   "int main(int count, char **words) { return Py_BytesMain(count, words); }\n")
    library = next(Path("/usr/lib").glob("*/libpython3*.so.1.0"))
    build(folder / "host.c", folder / "host", "-Wl,--no-as-needed", library)
    outer = ready(sandbox.start("unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c",
                                f"mount -t tmpfs none app && cp host {library} app && "
                                f"PYTHONHOME=/usr LD_LIBRARY_PATH=app exec app/host {SCRIPT} mixed"))
    check_mixed(record(binary, int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text()), FAST))


def test_a_process_that_becomes_python(sandbox, binary):
    target = ready(sandbox.start("sh", "-c", f"echo ready; read line; exec {DEBIAN} {SCRIPT} leak"))
    recording = Recording(binary, [target.pid], "--event=wall", "--duration=1500ms")
    release(target)
    assert recording.finish().count(ROOT, "leak", "nanosleep")


def test_without_ebpf_a_note_says_so(sandbox, binary):
    target = ready(sandbox.start(DEBIAN, SCRIPT, "deep"))
    profile = record(binary, target.pid, wrapper=["setpriv", "--bounding-set=-bpf,-sys_admin"])
    assert "CAP_BPF" in profile.notes
    assert profile.count("_PyEval_EvalFrameDefault") and not profile.under("descend")


def test_an_unknown_version_gives_native_frames(sandbox, binary):
    python = Path(shutil.copy(DEBIAN, sandbox.folder))
    version = int(subprocess.check_output([DEBIAN, "-c", "import sys; print(sys.hexversion)"]))
    python.write_bytes(python.read_bytes().replace(version.to_bytes(8, "little"), (0x036300f0).to_bytes(8, "little")))
    profile = record(binary, ready(sandbox.start("env", "PYTHONHOME=/usr", python, SCRIPT, "deep")).pid)
    assert "it is 3.99" in profile.notes
    assert profile.count("_PyEval_EvalFrameDefault") and not profile.under("descend")
