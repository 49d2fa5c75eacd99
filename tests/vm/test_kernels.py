"""talkmap with no scope flags, as users run it, on Debian's kernels."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from live.harness import Topology

SCRIPT = Path(__file__).with_name("conversation.sh")
SETPRIV = "/usr/bin/setpriv"  # by its path, since busybox has a lesser one
MAP = ["talkmap", "map", "--format", "json"]

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the virtual machine is x86-64")


@pytest.fixture
def vm(checkout, binary):
    def run(kernel, *command, programs=()):
        carried = [f"--program={program}" for program in (binary, "curl", *programs)]
        return subprocess.run([checkout / "tools/vm", *carried, "--file", SCRIPT, kernel, *command],
                              capture_output=True, text=True)

    return run


def check_conversation(result, backend):
    assert result.returncode == 0, result.stderr
    topology = Topology().load(result.stdout)
    assert topology.capture["backend"] == backend, result.stderr
    sizes = [[int(word) for word in line.split()] for line in re.findall(r"^bytes (.*)", result.stderr, re.M)]
    wanted = {"calls": 6, "connections": 6, "request_bytes": sum(size[0] for size in sizes),
              "response_bytes": sum(size[1] + size[2] for size in sizes)}
    assert {key: sum(edge[key] for edge in topology.edges) for key in wanted} == wanted
    topology.assert_exact()
    return topology


@pytest.mark.parametrize("kernel", ["6.1", "6.12"])
def test_whole_machine(vm, kernel):
    topology = check_conversation(vm(kernel, "sh", SCRIPT, *MAP), "ebpf")
    edge = topology.edge(8080, caller="curl", protocol="http1", status={"200": 5, "404": 1})
    assert topology.nodes[edge["target"]]["kind"] == "process"


def with_capabilities(vm, changes):
    return vm("6.1", "sh", SCRIPT, SETPRIV, f"--bounding-set={changes}", *MAP, programs=[SETPRIV])


def test_ebpf_with_only_the_documented_capabilities(vm):
    check_conversation(with_capabilities(vm, "-all,+bpf,+perfmon,+net_admin"), "ebpf")


def test_falls_back_with_only_the_capability_for_pcap(vm):
    result = with_capabilities(vm, "-all,+net_raw")
    check_conversation(result, "pcap")
    assert "CAP_BPF" in result.stderr


def test_runner_relays_both_streams_and_the_exit_code(vm):
    result = vm("6.1", "sh", "-c", "uname -r; echo complaint >&2; exit 3")
    assert (result.stdout[:4], result.stderr, result.returncode) == ("6.1.", "complaint\n", 3)
