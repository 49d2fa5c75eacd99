"""Wall-time and heap profiles of programs whose time and growth are known."""
import pytest

from .harness import PROGRAMS
from .profiles import Recording, build, ready, release

pytestmark = pytest.mark.alone


def test_wall_time_sums_to_the_threads_time(sandbox, binary, tmp_path):
    target = ready(sandbox.start(build(PROGRAMS / "profiled.c", tmp_path / "profiled"), "naps"))
    recording = Recording(binary, [target.pid], "--event=wall")
    release(target)
    assert target.stdout.readline() == "done\n"
    profile = recording.stop()
    assert profile.time() == pytest.approx(4 * profile.seconds, rel=0.02)
    assert profile.time("never_wakes") == pytest.approx(profile.seconds, rel=0.02)
    assert profile.time("spin") == pytest.approx(2 * profile.seconds, rel=0.4)
    assert profile.time("long_nap") >= 0.5


def test_a_leak_is_found_beside_memory_that_is_freed_or_only_read(sandbox, binary, tmp_path):
    target = ready(sandbox.start(build(PROGRAMS / "leaky.c", tmp_path / "leaky")))
    recording = Recording(binary, [target.pid], "--event=heap")
    release(target)
    assert target.stdout.readline() == "done\n"
    profile = recording.stop()

    def mebibytes(name):
        return sum(stack["bytes"] for stack in profile.stacks if name in stack["names"]) / 2**20

    assert mebibytes("leaks") == pytest.approx(120, rel=0.25)
    assert mebibytes("leaks_huge_pages") == pytest.approx(120, rel=0.25)
    assert mebibytes("churns") + mebibytes("only_reads") < 30
    assert mebibytes("[no stack]") > 15
    assert "first touched" in profile.notes
