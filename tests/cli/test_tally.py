"""tools/tally gives the verdict of tools/test, so it must miss no failure and no skip."""
import os
import subprocess

import pytest

# As pytest, ctest and Node.js write them.
SKIPS = {
    "live: live.test_a.test_b[ebpf]": '<testcase classname="live.test_a" name="test_b[ebpf]"><skipped/></testcase>',
    "unit: a_test.needs_root": '<testcase classname="a_test" name="a_test"><system-out>[  SKIPPED ] needs_root\n'
                               "[  SKIPPED ] 1 test(s), listed below:\n[  SKIPPED ] needs_root\n</system-out>"
                               "</testcase>",
    "node: test.a box fits": '<testcase classname="test" name="a box fits"><skipped type="skipped"/></testcase>',
}


@pytest.fixture
def tally(checkout, tmp_path):
    """Takes the test cases of each step's report, and gives the exit code and the lines."""
    def run(reports, *failed_steps, expected=None):
        for step, cases in reports.items():
            (tmp_path / f"{step}.xml").write_text(f"<testsuite>{cases}</testsuite>")
        (tmp_path / "expected").write_text(expected or "")
        result = subprocess.run([checkout / "tools/tally", ".", *failed_steps], cwd=tmp_path, capture_output=True,
                                text=True, env=os.environ | {"EXPECTED_SKIPS": "" if expected is None else "expected"})
        return result.returncode, result.stdout.splitlines()

    return run


@pytest.mark.parametrize("name", SKIPS)
def test_a_skip_fails_only_where_a_list_leaves_it_out(tally, name):
    reports, passed = {name.partition(":")[0]: SKIPS[name]}, int(name.startswith("unit"))
    for expected in (None, f"# A reason.\n\n{name[:12]}*\n"):
        assert tally(reports, expected=expected) == (0, [f"SKIPPED {name}", f"{passed} passed, 0 failed, 1 skipped"])
    assert tally(reports, expected="vm: *\n") == (1, [f"FAILED {name} was skipped, which expected doesn't allow",
                                                      f"{passed} passed, 1 failed, 0 skipped"])


def test_each_failure_counts_once(tally):
    reports = {"cli": '<testcase name="a"><failure/></testcase><testcase name="b"><error/></testcase>',
               "web": '<testcase name="c"/>', "vm": "<testcase"}
    status, lines = tally(reports, "cli", "web", "building for fuzz")
    assert (status, lines[-1]) == (1, "1 passed, 5 failed, 0 skipped")
    assert {"FAILED cli: a", "FAILED cli: b", "FAILED web", "FAILED building for fuzz"} < set(lines)
