"""Both kinds of profile on Debian's kernels."""
import json
import os
import subprocess
from pathlib import Path

import pytest

from kernels import KERNELS
from live import profiles
from live.harness import PROGRAMS
from live.profiles import Profile, build

GUEST = Path(__file__).with_name("profile_guest.py")

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the virtual machine is x86-64")


@pytest.fixture(scope="module", params=KERNELS)
def report(request, checkout, binary, tmp_path_factory):
    # With frame pointers, a thread that never wakes unwinds only if the probe gave its registers.
    program = build(PROGRAMS / "profiled.c", tmp_path_factory.mktemp("profiled") / "profiled", "-O0",
                    "-fno-omit-frame-pointer")
    result = subprocess.run(
        [checkout / "tools/vm", "--python", "--timeout=900", "--memory=2048",
         f"--program={binary}", f"--program={program}",
         f"--file={GUEST}", f"--file={profiles.__file__}", request.param, "python3", "-IS", GUEST, binary, program],
        capture_output=True, text=True, cwd="/tmp")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_on_cpu(report):
    profile = Profile(report["split"]["profile"])
    assert profile.share(["main", "qsort", "heavy"], ["main", "light"]) == pytest.approx(0.75, abs=0.12)


def test_off_cpu_rations_stacks_and_counts_every_block(report):
    profile = Profile(report["rally"]["profile"])
    assert profile.count() == pytest.approx(int(report["rally"]["said"]), abs=20)
    assert profile.count("main", "rare_nap", "do_nanosleep") == 2
    assert "missing" not in profile.notes


def test_a_thread_that_never_wakes(report):
    profile = Profile(report["asleep"])
    assert profile.time("never_wakes", "nap", "hrtimer_nanosleep") == pytest.approx(0.5)
    assert profile.cut == 0


def test_python_frames(report):
    wall = Profile(report["python"]["wall"])
    assert wall.count("<module>", "grow") and wall.count("<module>", "doze", "do_nanosleep")
    assert wall.count("never_wakes", "hrtimer_nanosleep")
    assert Profile(report["python"]["heap"]).count("<module>", "grow")


def test_refusals_name_their_cause(report):
    assert "kernel thread" in report["kernel_thread"]
    assert "perf_event_paranoid is 3" in report["unprivileged"]
