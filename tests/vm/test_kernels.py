"""talkmap as users run it, on Debian's kernels. Each boots once, and guest.py does there all that is judged here."""
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from kernels import KERNELS
from live.harness import PROGRAMS, Topology
from live.tls_programs import make_certificate_and_go_peer
from live.unix_workload import OLD, assert_edges

GUEST = Path(__file__).with_name("guest.py")
CARRIED = ["bpftool", "/usr/bin/setpriv", "/usr/bin/unshare", "/usr/bin/nsenter"]
# The programs that stand in for others on the other kernel.
UNUSED = {"6.1": {"on_send", "on_receive", "on_buffer_read", "on_tls_send", "on_tls_receive"},
          "6.12": {"on_tcp_read", "on_buffer_consumed", "on_buffer_copy", "on_call_return", "on_tls_call"}}
KERNEL_NAME_LENGTH = 15
FRESH, LARGE, OLD_BUSY, OLD_IDLE, APART, BOXED = range(8000, 8006)
WARNING = "only this container's cgroup"

pytestmark = pytest.mark.skipif(os.uname().machine != "x86_64", reason="the virtual machine is x86-64")


class Machine:
    def __init__(self, checkout, binary, kernel, tls_folder):
        self.kernel = kernel
        self.skeletons = {path.name.split(".")[0]: path for path in binary.parent.glob("bpf/*.skel.h")}
        assert set(self.skeletons) >= {path.name.split(".")[0] for path in checkout.glob("bpf/*.bpf.c")}
        # The socket probes can't be loaded whole, since they hold the programs for every kernel.
        objects = [path.with_name(f"{name}.o") for name, path in self.skeletons.items() if name != "sockets"]
        files = [GUEST, PROGRAMS, PROGRAMS.with_name("unix_workload.py"), tls_folder, *objects]
        result = subprocess.run(
            [checkout / "tools/vm", "--python", "--timeout=900", "--memory=2048",
             *(f"--program={path}" for path in (binary, *CARRIED)),
             *(f"--file={path}" for path in files), kernel, "python3", "-IS", GUEST, tls_folder, *objects],
            capture_output=True, text=True, cwd="/tmp")
        assert result.returncode == 0, result.stderr
        self.report = json.loads(result.stdout)
        self.runs, self.unix = self.report["runs"], self.report["unix"]

    def topology(self, way, backend="ebpf"):
        assert self.runs[way]["status"] == 0, self.runs[way]["log"]
        topology = Topology().load(self.runs[way]["output"])
        assert topology.capture["backend"] == backend, self.runs[way]["log"]
        return topology

    def assert_tcp(self, topology, ports):
        """The TCP edges are these and no others."""
        assert sorted(edge["port"] for edge in topology.edges if edge["transport"] == "tcp") == list(ports)
        for port in ports:
            topology.edge(port, caller="client.py", callee="server.py", open_connections=1,
                          connections=int(port not in (OLD_BUSY, OLD_IDLE)), **self.report["tcp"][str(port)])


@pytest.fixture(scope="module")
def tls_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    make_certificate_and_go_peer(folder)
    return folder


@pytest.fixture(scope="module", params=KERNELS)
def machine(request, checkout, binary, tls_folder):
    return Machine(checkout, binary, request.param, tls_folder)


def test_every_program_loads(machine):
    """Each was loaded by one of the guest's talkmaps, or else with its whole object by bpftool."""
    loaded = {name[:KERNEL_NAME_LENGTH] for name in machine.report["programs"] + machine.report["tls_programs"]}
    for name, skeleton in machine.skeletons.items():
        programs = set(re.findall(r"struct bpf_program \*(\w+);", skeleton.read_text()))
        assert programs
        wanted = programs - UNUSED[machine.kernel.removesuffix("-arm64")]
        missing = [program for program in wanted if program[:KERNEL_NAME_LENGTH] not in loaded]
        refusal = machine.report["refusals"].get(name, "add the flag that loads them to guest.py")
        assert not (missing and refusal), f"{missing} of {name}.bpf.c: {refusal}"


@pytest.mark.parametrize("way", ["default", "capabilities", "host-pids"])
def test_whole_machine(machine, way):
    topology = machine.topology(way)
    machine.assert_tcp(topology, range(FRESH, BOXED + 1))
    topology.edge(7000, transport="udp", caller="guest.py", callee="guest.py", request_bytes=300, response_bytes=120)
    assert_edges(topology, machine.unix, payload=way == "capabilities")
    topology.assert_exact()
    assert topology.capture["unseen"] == []
    assert WARNING not in machine.runs[way]["log"]


def test_a_thread_links_its_call(machine):
    assert [(span["port"], span["link"], span["certain"]) for span in machine.report["spans"]] == [
        (8300, None, True), (8301, "thread", True)]


def test_tls_on_the_whole_machine(machine):
    topology = machine.topology("tls")
    for port, calls in {8201: 4, 8203: 16}.items():
        topology.edge(port, tls=True, protocol="http1", status={str(port % 1000): calls})
    # With memory BIOs, a connection older than the run is tied to its session by a read of one whole record.
    assert 8 <= topology.edge(8202, tls=True, protocol="http1")["status"]["202"] <= 16
    topology.assert_exact()


def test_a_unix_socket_that_is_gone(machine):
    edges = machine.topology("tls").edges
    assert [(edge["path"], edge["failed_connects"]) for edge in edges if edge["trouble"] == ["failed_connects"]] == \
        [("/gone.sock", 1)]


def test_no_tls_program_is_loaded_unless_asked_for(machine):
    assert not [name for name in machine.report["programs"] if name.startswith(("on_tls", "on_ssl", "on_go"))]


def test_fallback_says_that_tls_is_lost(machine):
    assert "--tls has no effect" in machine.runs["refused"]["log"]
    assert "tls" in machine.topology("refused", "pcap").capture["unseen"]


def test_pid_alone(machine):
    topology = machine.topology("pid")
    machine.assert_tcp(topology, [OLD_BUSY])
    assert_edges(topology, machine.unix, payload=True)


def test_unix_totals_are_exact_after_a_stop(machine):
    topology = machine.topology("stopped")
    assert topology.capture["lost_events"] > 0
    for edge in topology.edges:
        edge["calls"] = 0  # some were lost
    assert_edges(topology, machine.unix, payload=False)


def test_port_alone_and_a_large_body_is_skipped(machine):
    topology = machine.topology("port")
    machine.assert_tcp(topology, [LARGE])
    assert len(topology.edges) == 1
    topology.assert_exact()


def test_netns_alone(machine):
    topology = machine.topology("netns")
    machine.assert_tcp(topology, [APART])
    assert len(topology.edges) == 1


def test_container_sees_its_cgroup_and_says_so(machine):
    topology = machine.topology("container")
    machine.assert_tcp(topology, [BOXED])
    assert "other_cgroups" in topology.capture["unseen"]
    assert machine.runs["container"]["log"].count(WARNING) == 1


def test_unix_peer_outside_the_cgroup(machine):
    """The server is outside talkmap's pid namespace too, so nothing is known of a connection while it is idle."""
    topology = machine.topology("container")
    wanted = {kind: {key: value for key, value in figures.items() if key != "open_connections"}
              for kind, figures in machine.unix.items() if kind not in (*OLD, "idle", "sendfile")}
    topology.edges = [edge for edge in topology.edges if not edge.get("path", "/old").endswith(("/old", "/sendfile"))]
    assert_edges(topology, wanted, payload=True, ends=("unknown", None))
    # Before Linux 6.3, an end that never reads is named by its pid alone.
    assert {edge["callee"] for edge in topology.edges if edge["request_bytes"]} == {"service.py"}


def test_container_without_the_machines_pids_says_so(machine):
    topology = machine.topology("host-cgroups")
    topology.edge(FRESH, caller="client.py", callee="server.py", **machine.report["tcp"][str(FRESH)])
    assert topology.capture["unseen"] == ["other_pids"]


@pytest.mark.parametrize("way, cause", [("refused", "seccomp"), ("net-raw", "CAP_BPF")])
def test_falls_back_and_says_why(machine, way, cause):
    machine.topology(way, "pcap").edge(FRESH, **machine.report["tcp"][str(FRESH)])
    assert cause in machine.runs[way]["log"]


def test_named_backend_never_falls_back(machine):
    run = machine.runs["refused-named"]
    assert (run["status"], run["output"]) == (1, "")
    assert "refuses eBPF" in run["log"]


def test_runner_relays_both_streams_and_the_exit_code(checkout):
    result = subprocess.run([checkout / "tools/vm", "6.1", "sh", "-c", "uname -r; echo complaint >&2; exit 3"],
                            capture_output=True, text=True)
    assert (result.stdout[:4], result.stderr, result.returncode) == ("6.1.", "complaint\n", 3)
