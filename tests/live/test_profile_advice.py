"""A profile that says little tells how to get a better one."""
import subprocess
import sys

from .harness import PROGRAMS
from .profiles import Recording, build, ready, release

MASTER = """import os
if os.fork():
    os.wait()
print("ready", os.getpid(), flush=True)
while True:
    pass
"""


def test_a_master_points_to_its_workers_and_its_samples_are_too_few(sandbox, binary):
    master = sandbox.start(sys.executable, "-c", MASTER)
    worker = master.stdout.readline().split()[1]

    def text(pid):
        return subprocess.run([binary, "profile", "--pid", str(pid), "--duration=1s"], capture_output=True, text=True,
                              check=True).stdout

    idle = " ".join(text(master.pid).split())
    assert "done by its workers" in idle and f"--pid {worker}" in idle and "Too few samples" in idle
    assert "its workers" not in text(f"{master.pid},{worker}")


def test_unnamed_frames_come_with_the_remedy(sandbox, binary):
    target = ready(sandbox.start(build(PROGRAMS / "profiled.c", sandbox.folder / "bare", "-s"), "split", 10))
    recording = Recording(binary, [target.pid])
    release(target)
    assert "Functions of bare have no names; install its debug symbols" in recording.finish().notes
