"""Which files --tls probes on Debian's kernels, in the scopes that only a machine of our own may have."""
import json
import os
import subprocess
from pathlib import Path

import pytest

from kernels import KERNELS
from live.harness import PROGRAMS

GUEST = Path(__file__).with_name("tls_files_guest.py")
LIBSSL = "/usr/lib/x86_64-linux-gnu/libssl.so.3"

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the virtual machine is x86-64")


@pytest.fixture(scope="module", params=KERNELS)
def runs(request, checkout, binary):
    result = subprocess.run(
        [checkout / "tools/vm", "--python", "--timeout=900", "--module=overlay", f"--program={binary}",
         "--program=/usr/bin/unshare", *(f"--file={path}" for path in (GUEST, PROGRAMS / "mapper.py", LIBSSL)),
         request.param, "python3", "-IS", GUEST, LIBSSL], capture_output=True, text=True, cwd="/tmp")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def test_the_whole_machine_has_each_file_probed_once(runs):
    assert runs["machine"]["probed"] == ["apart", "late", "one", "other", "server"]
    assert runs["machine"]["files"].count("shared.so") == 1


def test_a_port_alone_takes_in_only_those_that_use_it(runs):
    assert runs["port"]["probed"] == ["late-client", "server"]


def test_a_namespace_alone_takes_in_only_its_own(runs):
    assert runs["netns"]["probed"] == ["apart"]


def test_no_probe_outlives_its_run(runs):
    assert [run["left"] for run in runs.values()] == [0, 0, 0]
