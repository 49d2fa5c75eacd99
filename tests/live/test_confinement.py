"""Once it is attached, each thread holds only what its flags need, and the helper does the rest."""
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from sandbox import wait_until

from .harness import PROGRAMS, only
from .profiles import Recording, build, ready

NUMBERS = {"dac_override": 1, "dac_read_search": 2, "net_admin": 12, "ipc_lock": 14, "sys_ptrace": 19, "lease": 28,
           "syslog": 34, "perfmon": 38, "bpf": 39}
NAMING = {"sys_ptrace", "dac_read_search"}
PROFILING = NAMING | {"bpf", "perfmon", "syslog", "ipc_lock"}
NOBODY = 65534


def status_of(task):
    return dict(line.split(":\t", 1) for line in (task / "status").read_text().splitlines())


def assert_confined(pid, names):
    allowed = sum(1 << NUMBERS[name] for name in names)
    # A thread's first step is to give up what it was born with.
    wait_until("every thread to be confined", lambda: not any(
        int(status_of(task)[key], 16) & ~allowed for task in Path(f"/proc/{pid}/task").iterdir()
        for key in ("CapEff", "CapPrm", "CapInh", "CapAmb", "CapBnd")), 10)
    own_filters = int(status_of(Path("/proc/self"))["Seccomp_filters"])
    for status in map(status_of, Path(f"/proc/{pid}/task").iterdir()):
        assert (status["NoNewPrivs"], int(status["Seccomp_filters"])) == ("1", own_filters + 1)


def children(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def has_ended(pid):
    try:
        return status_of(Path(f"/proc/{pid}"))["State"].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("command", ["map", "tail", "trace"])
def test_a_plain_capture(bench, command):
    watcher = bench.watch(command)
    assert_confined(watcher.process.pid, NAMING | {"bpf" if bench.capture == "ebpf" else "net_admin"})
    [helper] = children(watcher.process.pid)
    watcher.stop()
    assert has_ended(helper)


@only("ebpf")
def test_tls(bench):
    watcher = bench.watch("map", "--tls")
    assert_confined(watcher.process.pid, NAMING | {"bpf", "perfmon", "lease", "ipc_lock"})
    watcher.stop()


@only("ebpf")
def test_the_daemon_and_its_helper_after_a_kill(bench):
    watcher = bench.watch("serve", "--data", "data", "--listen", "127.0.0.1:0")
    assert_confined(watcher.process.pid, PROFILING)
    [helper] = children(watcher.process.pid)
    watcher.process.kill()
    wait_until("the helper to end", lambda: has_ended(helper))


@only("ebpf")
def test_a_capture_outlives_its_helper(bench):
    bench.server(8000)
    with bench.map() as topology:
        os.kill(*children(topology.watcher.process.pid), signal.SIGKILL)
        bench.client(8000).call()
    topology.edge(8000, calls=1, caller="client.py", callee="server.py")


def test_a_profile(sandbox, binary):
    target = ready(sandbox.start(build(PROGRAMS / "profiled.c", sandbox.folder / "profiled"), "split", 40))
    recording = Recording(binary, [target.pid])
    assert_confined(recording.process.pid, PROFILING)
    recording.process.send_signal(signal.SIGINT)
    recording.finish()


@pytest.fixture
def home(sandbox):
    """Another user's private folder."""
    folder = sandbox.folder / "home"
    folder.mkdir(0o700)
    shutil.chown(folder, NOBODY)
    return folder


def private_file(path, data):
    path.write_bytes(data)
    path.chmod(0o600)
    shutil.chown(path, NOBODY)
    return path


EMPTY_CAPTURE = bytes.fromhex("d4c3b2a1020004000000000000000000ffff000001000000")


@pytest.mark.parametrize("command", [["map", "-r", "-"], ["tail", "-r", "-"], ["diff", "-", "/dev/null"]])
def test_reading_a_file_keeps_no_capability(binary, command):
    with subprocess.Popen([binary, *command], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as reader:
        try:
            wait_until("the filter", lambda: status_of(Path(f"/proc/{reader.pid}"))["Seccomp_filters"] !=
                       status_of(Path("/proc/self"))["Seccomp_filters"])
            assert_confined(reader.pid, [])
            assert children(reader.pid) == []
        finally:
            reader.kill()


def test_another_users_files_are_still_read_and_written(binary, home):
    capture, samples = private_file(home / "a.pcap", EMPTY_CAPTURE), private_file(home / "samples", b"old")
    samples.chmod(0o644)
    for command in (["map", "-r", capture, "--format=json", "-o", home / "map.json"], ["map", "-r", home / "map.json"],
                    ["diff", home / "map.json", home / "map.json", "-o", home / "diff"],
                    ["tail", "-r", capture, "-o", samples]):
        subprocess.run([binary, *command], check=True, stdout=subprocess.DEVNULL)
    assert (samples.read_text(), samples.stat().st_mode & 0o777) == ("", 0o600)


def test_a_failed_run_leaves_no_output_in_their_folder(binary, home):
    broken = private_file(home / "broken", b"no capture at all")
    assert subprocess.run([binary, "map", "-r", broken, "-o", home / "map"], stderr=subprocess.DEVNULL).returncode == 1
    assert list(home.iterdir()) == [broken]


@only("ebpf")
def test_a_data_folder_of_theirs_keeps_the_way_to_it(bench, home):
    watcher = bench.watch("serve", "--data", home, "--listen", "127.0.0.1:0")
    assert_confined(watcher.process.pid, PROFILING | {"dac_override"})
    watcher.stop()
