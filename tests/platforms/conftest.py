import subprocess

import pytest

from live.harness import PROGRAMS
from live.profiles import build


@pytest.fixture(scope="session")
def profiled(tmp_path_factory):
    return build(PROGRAMS / "profiled.c", tmp_path_factory.mktemp("profiled") / "profiled", "-O0")


@pytest.fixture(scope="session")
def in_machine(checkout, binary):
    """Runs tools/vm with talkmap, and returns what the command wrote."""
    def run(*arguments):
        result = subprocess.run([checkout / "tools/vm", f"--program={binary}", "--timeout=900", *arguments],
                                capture_output=True, text=True, cwd="/tmp")
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run
