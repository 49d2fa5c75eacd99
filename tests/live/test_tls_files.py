"""Which files --tls probes, and when. Every TLS library and Go program here is a private copy."""
import contextlib
import os
import shutil
import signal
import stat
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from sandbox import wait_until

from .harness import PROGRAMS, only

pytestmark = only("ebpf")
MAPPER = (PROGRAMS / "mapper.py").read_text()
LIBSSL = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "libssl.so.3")
MAX_FILES, MAX_PROBES, FILES_IN_PROCESS = 256, 2048, 16
GO_PROGRAM = """package main
import ("crypto/tls"; "fmt"; "os")
func main() {
    fmt.Println("started")
    os.Stdin.Read(make([]byte, 1))
    if len(os.Args) > 1 { var c tls.Conn; c.Write(nil); c.Read(nil) }
}"""


class Mapper:
    """programs/mapper.py, with these libraries loaded."""

    def __init__(self, bench, *libraries, wrapper=(), **place):
        self.process = bench.sandbox.start(*wrapper, sys.executable, "-IS", "-c", MAPPER, **place)
        self.libraries = []
        self.load(*libraries)

    def ask(self, *words):
        print(*words, file=self.process.stdin, flush=True)
        return int(self.process.stdout.readline())

    def load(self, *libraries):
        self.libraries += libraries
        self.ask("load", *libraries)

    def probed(self):
        return self.ask("probed", *self.libraries)

    def wait_until_probed(self):
        wait_until("probes", lambda: self.probed() == len(self.libraries))

    def end(self):
        self.process.communicate()
        assert self.process.returncode == 0


def private_libssl(bench, name):
    path = bench.sandbox.folder / name
    path.parent.mkdir(exist_ok=True)
    return shutil.copy(LIBSSL, path)


def small_libraries(bench, count, functions):
    source = "".join(f"int {name}(void) {{ return {number}; }}" for number, name in enumerate(functions))
    first = bench.sandbox.folder / "small.so"
    subprocess.run(["cc", "-shared", "-xc", "-o", first, "-"], input=source, text=True, check=True)
    return [shutil.copy(first, first.with_name(f"small{number}.so")) for number in range(count)]


def held(topology, name):
    """How many files of this name talkmap holds open, which it does while they are probed."""
    targets = []
    for link in Path(f"/proc/{topology.watcher.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if link.lstat().st_mode & stat.S_IRUSR:  # not one that is only being located
                targets.append(os.readlink(link))
    return sum(Path(target).name.startswith(name) for target in targets)


def changed_code(process, program):
    """The bytes of a program's file that its running code has something else in place of."""
    line = next(line for line in Path(f"/proc/{process.pid}/maps").read_text().splitlines()
                if "r-xp" in line and line.endswith(str(program)))
    start, end, offset = (int(word, 16) for word in (*line.split()[0].split("-"), line.split()[2]))
    with open(f"/proc/{process.pid}/mem", "rb", buffering=0) as memory:
        running = os.pread(memory.fileno(), end - start, start)
    return [old for old, new in zip(program.read_bytes()[offset:], running) if old != new]


def test_only_what_the_scope_maps_is_probed_and_only_during_the_run(bench):
    inside, outside = bench.sandbox.add_cgroup("inside"), bench.sandbox.add_cgroup("outside")
    below, apart = bench.sandbox.add_cgroup("inside/below"), bench.sandbox.add_namespace()
    early = Mapper(bench, private_libssl(bench, "early.so"), cgroup=below)
    strangers = [Mapper(bench, private_libssl(bench, "cgroup.so"), cgroup=outside),
                 Mapper(bench, private_libssl(bench, "netns.so"), cgroup=inside, namespace=apart)]
    with bench.map("--tls", cgroups=[inside], namespaces=[bench.sandbox.namespace]) as topology:
        assert early.probed() == 1
        for number, stranger in enumerate(strangers):
            stranger.load(private_libssl(bench, f"stranger{number}.so"))
        early.load(private_libssl(bench, "loaded.so"))
        late = Mapper(bench, private_libssl(bench, "late.so"), cgroup=inside)
        early.wait_until_probed()
        late.wait_until_probed()
        (inside / "cgroup.procs").write_text(str(strangers[0].process.pid))
        strangers[0].wait_until_probed()
        assert strangers[1].probed() == 0
    assert [early.probed(), late.probed(), strangers[0].probed()] == [0, 0, 0]
    topology.assert_exact()


def test_a_file_of_another_cgroup_is_never_probed(bench):
    inside, outside = bench.sandbox.add_cgroup("inside"), bench.sandbox.add_cgroup("outside")
    stranger = Mapper(bench, private_libssl(bench, "early.so"), cgroup=outside)
    with bench.map("--tls", cgroups=[inside]):
        stranger.load(private_libssl(bench, "late.so"))
        Mapper(bench, private_libssl(bench, "mine.so"), cgroup=inside).wait_until_probed()
        assert stranger.probed() == 0


def test_pid_takes_in_descendants_and_no_others(bench):
    stranger = Mapper(bench, private_libssl(bench, "stranger.so"))
    child = Mapper(bench, private_libssl(bench, "child.so"), wrapper=["sh", "-c", '"$@"; exit', "sh"])
    with bench.map("--tls", "--pid", child.process.pid):
        assert child.probed() == 1
        stranger.load(private_libssl(bench, "other.so"))
        child.load(private_libssl(bench, "later.so"))
        child.wait_until_probed()
        assert stranger.probed() == 0


def test_a_program_that_has_ended_is_probed_for_its_next_run(bench):
    library = private_libssl(bench, "brief.so")
    with bench.map("--tls") as topology:
        topology.watcher.process.send_signal(signal.SIGSTOP)
        Mapper(bench, library).end()
        topology.watcher.process.send_signal(signal.SIGCONT)
        wait_until("probes", lambda: held(topology, "brief.so"))
        Mapper(bench, library).wait_until_probed()


def test_a_replaced_file_is_probed_and_let_go_with_its_last_user(bench):
    library = private_libssl(bench, "upgraded.so")
    old = Mapper(bench, library)
    library.unlink()
    new = Mapper(bench, private_libssl(bench, "upgraded.so"))
    with bench.map("--tls") as topology:
        assert [old.probed(), new.probed(), held(topology, "upgraded.so")] == [1, 1, 2]
        old.end()
        wait_until("the old file to be let go", lambda: held(topology, "upgraded.so") == 1)
        assert new.probed() == 1


def test_a_file_loses_its_probes_before_it_is_overwritten(bench):
    library = private_libssl(bench, "rewritten.so")
    mapper = Mapper(bench, library)
    with bench.map("--tls") as topology:
        mapper.end()
        with open(library, "r+b"):
            assert not held(topology, "rewritten.so")


def test_without_a_lease_it_loses_them_afterwards(bench):
    library = private_libssl(bench, "rewritten.so")
    first = Mapper(bench, library)
    with open(library, "r+b"), bench.map("--tls") as topology:
        first.end()
        assert held(topology, "rewritten.so")
        shutil.copyfile(small_libraries(bench, 1, ["SSL_write", "SSL_read"])[0], library)
        wait_until("the file to be let go", lambda: not held(topology, "rewritten.so"))
        Mapper(bench, library).wait_until_probed()


def test_containers_of_one_image_share_its_probes(bench):
    if "overlay" not in Path("/proc/filesystems").read_text():
        pytest.skip("this kernel has no overlayfs")
    private_libssl(bench, "image/shared.so")
    (bench.sandbox.folder / "root").mkdir()
    mount = ("mount -t tmpfs none root && mkdir root/upper root/work root/lib && mount -t overlay none root/lib "
             '-o lowerdir=image,upperdir=root/upper,workdir=root/work && exec "$@"')
    container = ["unshare", "--mount", "--pid", "--fork", "sh", "-c", mount, "sh"]
    early = Mapper(bench, "root/lib/shared.so", wrapper=container)
    with bench.map("--tls") as topology:
        assert early.probed() == 1
        late = Mapper(bench, "root/lib/shared.so", wrapper=container)
        shutil.copy(LIBSSL, f"/proc/{late.process.pid}/cwd/root/lib/own.so")
        late.load("root/lib/own.so")
        late.wait_until_probed()
        wait_until("one set of probes", lambda: [held(topology, "shared.so"), held(topology, "own.so")] == [1, 1])


def test_stripped_go_is_probed_at_entries_and_returns(bench):
    folder = bench.sandbox.folder
    (folder / "main.go").write_text(GO_PROGRAM)
    builds = {"plain": ["-ldflags=-s -w"], "pie": ["-buildmode=pie", "-ldflags=-s -w -linkmode=external"]}
    for name, flags in builds.items():
        subprocess.run(["go", "build", *flags, "-o", name, "main.go"], cwd=folder, check=True)
    processes = {folder / name: bench.sandbox.start(folder / name) for name in builds}
    assert [process.stdout.readline() for process in processes.values()] == ["started\n"] * 2
    with bench.map("--tls"):
        for program, process in processes.items():
            replaced = changed_code(process, program)
            assert len(replaced) - 2 == replaced.count(0xc3) > 0
    assert not any(changed_code(process, program) for program, process in processes.items())


@pytest.mark.parametrize("limit, functions, most", [
    ("tls_files", ["SSL_read", "SSL_write"], MAX_FILES),
    ("tls_probes", ["SSL_read", "SSL_write", "SSL_read_ex", "SSL_write_ex", "SSL_free"], MAX_PROBES // 9)])
def test_past_a_cap_files_are_counted_and_wait_for_room(bench, limit, functions, most):
    if tuple(map(int, os.uname().release.split(".")[:2])) < (6, 6):
        pytest.skip("before Linux 6.6 so many probes take minutes to remove")
    libraries = small_libraries(bench, most + 1, functions)
    last = libraries.pop()
    mappers = [Mapper(bench, *libraries[start:start + FILES_IN_PROCESS]) for start in range(0, most, FILES_IN_PROCESS)]
    with bench.map("--tls") as topology:
        assert sum(mapper.probed() for mapper in mappers) == most
        waiting = Mapper(bench, last)
        assert waiting.probed() == 0
        mappers[0].end()
        waiting.wait_until_probed()
        assert held(topology, "small") == most
    assert list(topology.capture["limits_hit"]) == [limit]


def test_the_capabilities_of_the_drop_in_are_enough(bench, checkout):
    line = next(line for line in (checkout / "tools/systemd/tls.conf").read_text().splitlines()
                if line.startswith("AmbientCapabilities="))
    names = ["bpf", "perfmon", "net_admin", *(name[4:].lower() for name in line.partition("=")[2].split())]
    mapper = Mapper(bench, private_libssl(bench, "private.so"),
                    wrapper=["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"])
    Path(mapper.libraries[0]).chmod(0o000)
    with bench.map("--tls", wrapper=["setpriv", "--bounding-set=-all,+" + ",+".join(names)]):
        assert mapper.probed() == 1


@pytest.mark.parametrize("library, reason", [("libc.so.6", "no known TLS library"),
                                             ("libgnutls.so.30", "GnuTLS is not read")])
def test_an_edge_that_is_not_read_says_why(bench, library, reason):
    talker = Mapper(bench, library)
    with bench.map("--tls") as topology:
        talker.ask("listen", 8443)
        talker.ask("connect", 8443)
        talker.ask("greet")
    topology.edge(8443, protocol="tls", tls_unread=reason)
