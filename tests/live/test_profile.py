"""`talkmap profile` on programs whose split of time is known. They measure it in their own CPU time."""
import os
import resource
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from sandbox import wait_until

from .harness import PROGRAMS
from .profiles import Recording, build, ready, release, unit_capabilities

pytestmark = pytest.mark.alone
FAST = "--frequency=499"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
ONE_CPU = [min(os.sched_getaffinity(0))]
THREE_QUARTERS = pytest.approx(0.75, abs=0.07)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture(scope="module")
def folder():
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def program(folder):
    return build(PROGRAMS / "profiled.c", folder / "profiled")


@pytest.fixture(scope="module")
def public_binary(folder, binary):
    return shutil.copy(binary, folder)


@pytest.fixture
def whole_life(sandbox, binary):
    """Profiles a program from its "ready" to its exit, so each name is found after the process has gone."""
    def run(command, *flags, wrapper=(), talkmap=binary):
        target = ready(sandbox.start(*command))
        recording = Recording(talkmap, [target.pid], *flags, wrapper=wrapper)
        release(target)
        assert target.wait() == 0
        return recording.finish()

    return run


def state(pid, tid=None):
    return Path(f"/proc/{pid}/task/{tid or pid}/stat").read_text().rpartition(") ")[2][0]


def wait_until_asleep(pid, threads=1):
    wait_until("its sleep", lambda: [state(pid, tid) for tid in os.listdir(f"/proc/{pid}/task")].count("S") == threads)


def refusal(binary, *flags, wrapper=()):
    result = subprocess.run([*wrapper, binary, "profile", "--duration=1s", *flags], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, ""), result.stderr
    return result.stderr


@pytest.mark.smoke
def test_c_without_frame_pointers_unwinds_through_libc(whole_life, program):
    profile = whole_life([program, "split", 40])
    assert profile.share(["_start", "main", "split", "qsort", "compare", "heavy", "burn"],
                         ["_start", "main", "split", "light", "burn"]) == THREE_QUARTERS
    # The sampling clock also runs while a hypervisor has taken the CPU away.
    assert 0.9 * 1.6 * 99 < profile.count() < 1.5 * 1.6 * 99
    assert profile.time() == pytest.approx(profile.count() / 99, rel=0.01)
    assert (profile.lost, profile.document["frequency"]) == (0, 99)
    assert profile.notes == f"Process {profile.stacks[0]['pid']} exited during the profile."
    assert profile.cut <= 2
    assert {stack["process"] for stack in profile.stacks} == {"profiled"}


@needs("perf")
def test_it_agrees_with_perf_record(sandbox, binary, program):
    target = ready(sandbox.start(program, "split", 20))
    perf = sandbox.start("perf", "record", "-q", "-N", "-B", "--no-bpf-event", "-e", "cpu-clock", "-F", "499", "-m8M",
                         "--call-graph=dwarf,4096", "-p", target.pid, "-D", "-1", "--control=fd:0,1", "-o", "perf.data")
    perf.stdin.write("enable\n")
    perf.stdin.flush()
    assert "ack" in perf.stdout.readline()
    recording = Recording(binary, [target.pid], FAST)
    release(target)
    profile = recording.finish()
    perf.send_signal(signal.SIGINT)
    perf.wait()
    theirs = sandbox.run("perf", "script", "--no-inline", "-F", "ip,sym", "-i", "perf.data").split()
    for name in ("heavy", "light"):
        assert profile.count(name) == pytest.approx(theirs.count(name), rel=0.15)


def test_cpp_is_demangled(whole_life, folder):
    profile = whole_life([build(PROGRAMS / "profiled.cc", folder / "shop")], FAST)
    assert profile.share(["main", "shop::Cart<int>::heavy"], ["main", "shop::light"]) == THREE_QUARTERS


@needs("go")
def test_stripped_go(whole_life, folder):
    subprocess.run(["go", "build", "-ldflags=-s -w", "-o", folder / "gopher", PROGRAMS / "profiled.go"], check=True)
    profile = whole_life([folder / "gopher"], FAST)
    assert profile.share(["runtime.main", "main.main", "main.heavy", "main.burn"],
                         ["runtime.main", "main.main", "main.light", "main.burn"]) == THREE_QUARTERS


@needs("node")
def test_node_by_its_perf_map(whole_life):
    profile = whole_life(["node", "--perf-basic-prof", "--interpreted-frames-native-stack", "--no-turbo-inlining",
                          PROGRAMS / "profiled.js"], FAST)
    Path(f"/tmp/perf-{profile.stacks[0]['pid']}.map").unlink()
    assert profile.share(["heavy", "burn"], ["light", "burn"]) == THREE_QUARTERS
    assert profile.under("heavy")[0]["process"].endswith("profiled.js")


def test_a_container_has_files_and_pids_of_its_own(sandbox, binary, program):
    (sandbox.folder / "app").mkdir()
    outer = ready(sandbox.start("unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c",
                                f"mount -t tmpfs none app && cp {program} app/boxed && exec app/boxed split 15"))
    pid = int(Path(f"/proc/{outer.pid}/task/{outer.pid}/children").read_text())
    recording = Recording(binary, [pid], FAST)
    release(outer)
    profile = recording.finish()
    assert profile.share(["main", "qsort", "heavy"], ["main", "light"]) == THREE_QUARTERS
    assert {(stack["pid"], stack["process"]) for stack in profile.stacks} == {(pid, "boxed")}


@pytest.mark.parametrize("mode", [0o755, 0o4755], ids=["plain", "setuid"])
def test_later_threads_libraries_and_programs_but_no_other_process(whole_life, program, folder, mode):
    library = build(PROGRAMS / "profiled.c", folder / "libplugin.so", "-shared", "-fPIC", "-Wl,-Bsymbolic")
    successor = Path(shutil.copy(program, folder / "successor"))
    os.chown(successor, 65534, 65534)
    successor.chmod(mode)
    profile = whole_life([program, "later", library, successor, "at-once", 20], FAST)
    assert profile.time("late_thread", "burn") > 0.25
    assert sum(stack["count"] for stack in profile.under("main", "light") if stack["process"] == "profiled") > 120
    assert {stack["process"] for stack in profile.under("main", "qsort", "heavy")} == {"successor"}
    assert not profile.under("other_process")
    assert len({stack["pid"] for stack in profile.stacks}) == 1


def test_the_time_of_brief_threads_is_sampled_or_told(whole_life, program):
    profile = whole_life([program, "brief"])
    assert profile.time() > 0.28 or "of the CPU time has no samples" in profile.notes
    assert whole_life([program, "brief"], "--frequency=1000").time("late_thread") > 0.15


def test_a_process_whose_first_thread_has_ended(sandbox, binary, program):
    target = ready(sandbox.start(program, "headless"))
    wait_until("the first thread's end", lambda: state(target.pid) == "Z")
    recording = Recording(binary, [target.pid], FAST)
    release(target)
    assert recording.finish().time("spin_on_word", "heavy") > 0.25


def test_kernel_frames_lie_above_the_user_ones(sandbox, binary):
    target = sandbox.start("sh", "-c", "read word; exec dd if=/dev/urandom of=/dev/null bs=1M count=100 status=none")
    recording = Recording(binary, [target.pid], FAST)
    release(target)
    stacks = recording.finish().under("read", "vfs_read")
    assert stacks and all(stack["names"][-len(stack["kernel"]):] == stack["kernel"] for stack in stacks)


@pytest.mark.parametrize("depth, frame_bytes, whole", [(100, 400, True), (100, 4000, False), (1000, 8, False)])
def test_stacks_that_lack_their_root_are_counted(whole_life, program, depth, frame_bytes, whole):
    profile = whole_life([program, "deep", depth, frame_bytes])
    deep = profile.count("descend", "burn")
    assert deep > 20
    assert profile.count("main", "descend", "burn") == (deep if whole else 0)
    assert profile.cut == pytest.approx(0 if whole else deep, abs=2)


def test_stacks_that_found_the_ring_full_are_counted(sandbox, binary, program):
    target = ready(sandbox.start(program, "split", 20, cpus=ONE_CPU))
    recording = Recording(binary, [target.pid], FAST)
    recording.process.send_signal(signal.SIGSTOP)
    release(target)
    target.wait()
    recording.process.send_signal(signal.SIGCONT)
    profile = recording.finish()
    assert profile.lost > 50
    assert 0.9 * 0.8 * 499 < profile.count() + profile.lost < 1.5 * 0.8 * 499


def test_an_idle_process_gives_an_empty_profile(sandbox, binary, program):
    target = ready(sandbox.start(program, "split", 1))
    wait_until_asleep(target.pid)
    profile = Recording(binary, [target.pid], "--duration=200ms").finish()
    assert (profile.stacks, profile.lost, profile.seconds) == ([], 0, 0.2)


@pytest.mark.smoke
def test_blocked_time_by_count_and_duration(sandbox, binary, program):
    target = ready(sandbox.start(program, "naps", cpus=ONE_CPU))
    wait_until_asleep(target.pid, threads=2)
    recording = Recording(binary, [target.pid], "--off-cpu")
    release(target)
    assert target.stdout.readline() == "done\n"
    wait_until_asleep(target.pid, threads=2)
    profile = recording.stop()
    assert [profile.count("main", name, "nanosleep") for name in ("short_nap", "long_nap", "blocks_to_the_end")] == [
        25, 5, 1]
    assert profile.time("short_nap") >= 0.12 and profile.time("long_nap") >= 0.49
    assert profile.time("main") <= profile.seconds + 0.002
    assert profile.count("main", "read") == 1
    [never] = profile.under("never_wakes", "nap", "nanosleep")
    assert (never["count"], never["duration_ms"]) == (1, pytest.approx(1000 * profile.seconds, abs=1))
    assert any("nanosleep" in name for name in never["kernel"])
    # The two that spin take the CPU from each other all the time, and never block.
    assert profile.count("spin", "burn") == 0
    assert (profile.lost, profile.cut) == (0, 0)


@pytest.mark.parametrize("flag", ["-fomit-frame-pointer", "-O0"])
def test_a_stopped_process_is_blocked_for_the_whole_window(sandbox, binary, folder, flag):
    target = ready(sandbox.start(build(PROGRAMS / "profiled.c", folder / "stopped", flag), "split", 1))
    wait_until_asleep(target.pid)
    target.send_signal(signal.SIGSTOP)
    wait_until("its stop", lambda: state(target.pid) == "T")
    profile = Recording(binary, [target.pid], "--off-cpu", "--duration=200ms").finish()
    assert (profile.count(), profile.time("_start", "main", "read")) == (1, pytest.approx(0.2))
    assert state(target.pid) == "T"


def rally(sandbox, binary, program, wrapper=()):
    target = ready(sandbox.start(program, "rally", 5))
    recording = Recording(binary, [target.pid], "--off-cpu", wrapper=wrapper)
    release(target)
    return int(target.stdout.readline()), recording.finish()


def test_frequent_blocks_are_all_counted_and_hide_no_rare_one(sandbox, binary, program):
    blocks, profile = rally(sandbox, binary, program)
    assert profile.count() == pytest.approx(blocks, abs=20)
    assert profile.count("rally") + profile.count("echo") > 0.9 * blocks
    assert profile.count("rare_nap") == 5 and profile.time("rare_nap") >= 0.149
    assert 0 < profile.lost < blocks and "blocked too often" in profile.notes


def test_without_bpf_no_block_goes_missing_in_silence(sandbox, binary, program):
    blocks, profile = rally(sandbox, binary, program, wrapper=["/usr/bin/python3", PROGRAMS / "without_bpf.py"])
    assert profile.count("rally") and profile.count() + profile.lost >= blocks - 20
    assert bool(profile.lost) == ("blocks" in profile.notes)


def test_a_thousand_threads(sandbox, binary, program):
    threads = min(1000, resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 2 // os.cpu_count(), 8000 // os.cpu_count())
    target = ready(sandbox.start(program, "crowd", threads))
    wait_until_asleep(target.pid, threads + 1)
    profile = Recording(binary, [target.pid], "--off-cpu", "--duration=100ms").finish()
    assert (profile.count("never_wakes"), profile.time("never_wakes")) == (threads, pytest.approx(threads / 10))
    assert profile.notes == ""


def test_threads_past_the_descriptors_are_left_out_and_told(whole_life, program):
    profile = whole_life([program, "crowd", 400], wrapper=["prlimit", f"--nofile={64 + 4 * os.cpu_count()}"])
    assert "threads were left out" in profile.notes
    assert profile.time("main", "heavy") > 0.25


def test_several_processes_of_which_one_has_gone(sandbox, binary, program):
    targets = [ready(sandbox.start(program, "split", 3)) for _ in range(3)]
    targets[2].kill()
    targets[2].wait()
    recording = Recording(binary, [target.pid for target in targets])
    release(targets[0])
    release(targets[1])
    profile = recording.finish()
    assert {stack["pid"] for stack in profile.under("heavy")} == {target.pid for target in targets[:2]}
    assert f"1 of 3 processes could not be profiled: no such process: pid {targets[2].pid}" in profile.notes
    assert "2 of 2 processes exited during the profile." in profile.notes


def test_a_target_that_cannot_be_profiled_says_why(sandbox, public_binary, program):
    target = ready(sandbox.start(program, "crowd", 1))
    [tid] = set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}
    assert f"thread of process {target.pid}" in refusal(public_binary, f"--pid={tid}")
    assert "CAP_" in refusal(public_binary, f"--pid={target.pid}", wrapper=NOBODY)
    target.kill()
    os.waitid(os.P_PID, target.pid, os.WEXITED | os.WNOWAIT)
    assert "zombie" in refusal(public_binary, f"--pid={target.pid}")
    target.wait()
    assert "no such process" in refusal(public_binary, f"--pid={target.pid}")


@pytest.mark.skipif(Path("/proc/sys/kernel/perf_event_paranoid").read_text() != "2\n",
                    reason="kernel.perf_event_paranoid is not 2")
def test_a_user_profiles_the_user_time_of_their_own(sandbox, whole_life, public_binary, program):
    profile = whole_life([*NOBODY, program, "split", 5], wrapper=NOBODY, talkmap=public_binary)
    assert profile.count("main", "heavy") and "kernel is left out" in profile.notes
    target = ready(sandbox.start(*NOBODY, program, "split", 1))
    assert "perf_event_paranoid is 2" in refusal(public_binary, f"--pid={target.pid}", "--off-cpu", wrapper=NOBODY)


def test_the_capabilities_of_the_drop_in_are_enough(whole_life, public_binary, program, checkout):
    names = unit_capabilities(checkout, "talkmap.service", "profile.conf")
    profile = whole_life([program, "rally", 1], "--off-cpu", talkmap=public_binary,
                         wrapper=[*NOBODY, f"--inh-caps={names}", f"--ambient-caps={names}"])
    assert profile.count("main", "rare_nap", "do_nanosleep") == 1


def test_doctor_says_that_profiling_works(binary):
    report = subprocess.run([binary, "doctor", "--capture=pcap", f"--pid={os.getpid()}"], capture_output=True,
                            text=True).stdout
    assert "\nProfiling: works\n" in report and "can't profile" not in report
