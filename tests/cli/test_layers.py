"""tools/layers finds each way in which a source tree can leave its layout."""
import subprocess

import pytest


@pytest.fixture
def findings(checkout, tmp_path):
    """Takes each file's path with the header that it includes, if any, and gives what tools/layers says."""
    def check(files):
        for name, header in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f'#include "{header}"\n' if header else "")
        result = subprocess.run([checkout / "tools/layers", tmp_path], capture_output=True, text=True)
        assert result.returncode == bool(result.stderr), result.stderr
        return [line.removeprefix("tools/layers: ") for line in result.stderr.splitlines()]

    return check


def test_includes_in_order_pass(findings):
    assert findings({"base/a.h": None, "config/b.h": "base/a.h", "cli/c.h": "config/b.h", "cli/c.c": "c.h"}) == []


@pytest.mark.parametrize("spelling", ["cli/b.h", "../cli/b.h"])
def test_an_include_from_a_higher_layer(findings, spelling):
    [finding] = findings({"base/a.c": spelling, "cli/b.h": None})
    assert finding.startswith("base/a.c includes cli/b.h")


@pytest.mark.parametrize("one, other", [("base", "config"), ("proto/dns", "proto/redis")])
def test_a_cycle_within_a_layer(findings, one, other):
    [finding] = findings({f"{one}/a.h": f"{other}/b.h", f"{other}/b.h": None, f"{other}/b.c": f"{one}/a.h"})
    assert "cycle" in finding
    assert f"{one}/a.h includes {other}/b.h" in finding and f"{other}/b.c includes {one}/a.h" in finding


def test_a_large_folder(findings):
    assert findings({f"base/{number}.{suffix}": None for number in range(15) for suffix in "ch"}) == []
    [finding] = findings({"base/15.c": None})
    assert finding.startswith("base/ has 16 C files")


def test_a_folder_in_no_layer(findings):
    [finding] = findings({"novel/a.c": None})
    assert finding.startswith("novel/ has no row")
