"""Private network namespaces and a cgroup, programs inside them, and talkmap watching nothing else.

The demo, the live tests and benchmarks all start talkmap through `Sandbox.watch`, which always adds the scope.
"""
import contextlib
import ctypes
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO

Argument = str | int | Path
CLONE_NEWNET = 0x40000000
SEARCH_PATH = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"
LIBC = ctypes.CDLL(None, use_errno=True)


class SandboxError(Exception):
    """The sandbox, or a program in it, did not do its part."""


def wait_until(what: str, condition: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SandboxError(f"waited {seconds} s in vain for {what}")
        time.sleep(0.01)


def current_cgroup() -> Path | None:
    """This process's folder in cgroup v2, wherever that is mounted."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    roots = [fields[1] for fields in mounts if fields[2] == "cgroup2"]
    if not roots:
        return None
    return Path(roots[0] + Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip())


def obstacle() -> str | None:
    """Why no sandbox can be made here, if there is a reason."""
    cgroup = current_cgroup()
    if os.geteuid() != 0:
        return "only root can make a network namespace and a cgroup"
    if cgroup is None:
        return "cgroup v2 is not mounted"
    if not os.access(cgroup, os.W_OK):
        return f"{cgroup} is read-only"
    return None


def ip(*arguments: Argument) -> None:
    result = subprocess.run(["ip", *map(str, arguments)], capture_output=True, text=True, env={"PATH": SEARCH_PATH})
    if result.returncode:
        raise SandboxError(f"{' '.join(result.args)}: {result.stderr.strip()}")


def bring_up(namespace: Path, device: str, address: str) -> None:
    if address:
        ip("-n", namespace.name, "address", "add", address, "dev", device, *(["nodad"] if ":" in address else []))
    ip("-n", namespace.name, "link", "set", device, "up")


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """Holds back the signals that would leave the sandbox half made or half removed."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


@dataclass
class Watcher:
    """A talkmap process with the files that take its standard output and standard error."""

    process: subprocess.Popen[str]
    output: Path
    log: Path

    def wait_until_capturing(self) -> None:
        wait_until("talkmap to start", lambda: self.process.poll() is not None or self.has_captured())
        if not self.has_captured():
            raise self.failure()

    def has_captured(self) -> bool:
        return "talkmap: capturing" in self.log.read_text()

    def finish(self) -> str:
        """Waits for a clean end and returns the standard output."""
        if self.process.wait(60):
            raise self.failure()
        return self.output.read_text()

    def stop(self, how: signal.Signals = signal.SIGINT) -> str:
        self.process.send_signal(how)
        return self.finish()

    def failure(self) -> SandboxError:
        return SandboxError(f"talkmap exited with {self.process.returncode}:\n{self.log.read_text()}")


class Sandbox:
    """A context manager. Leaving it ends every process that it started and removes all that it made."""

    def __init__(self) -> None:
        self.namespaces: list[Path] = []
        self._cleanups = contextlib.ExitStack()
        self._serial = 0

    def __enter__(self) -> "Sandbox":
        parent = current_cgroup()
        if obstacle() or parent is None:
            raise SandboxError(obstacle())
        try:
            with uninterrupted():
                self.folder = Path(tempfile.mkdtemp(prefix="talkmap-"))
                self._cleanups.callback(shutil.rmtree, self.folder)
                self.folder.chmod(0o755)  # programs may drop root
                self.cgroup = parent / self.folder.name
                self.cgroup.mkdir()
                self._cleanups.callback(self._remove_cgroups)
            self.namespace = self.add_namespace()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with uninterrupted():
            self._cleanups.close()

    def _remove_cgroups(self) -> None:
        (self.cgroup / "cgroup.kill").write_text("1")
        wait_until("the sandbox to empty", lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text())
        for folder, _, _ in os.walk(self.cgroup, topdown=False):
            os.rmdir(folder)

    def _next_number(self) -> int:
        self._serial += 1
        return self._serial

    def add_namespace(self) -> Path:
        """Returns the path of a new network namespace that has only loopback."""
        namespace = Path("/run/netns") / f"{self.folder.name}-{self._next_number()}"
        with uninterrupted():
            ip("netns", "add", namespace.name)
            self._cleanups.callback(ip, "netns", "delete", namespace.name)
        ip("-n", namespace.name, "link", "set", "lo", "up")
        self.namespaces.append(namespace)
        return namespace

    def add_cgroup(self, name: str) -> Path:
        """Returns a new cgroup under the sandbox's; `name` may have slashes."""
        (self.cgroup / name).mkdir(parents=True)
        return self.cgroup / name

    def link(self, one: Path, one_address: str, other: Path, other_address: str) -> str:
        """Joins two namespaces by a veth pair and returns its name in both. Addresses are like 192.0.2.1/24."""
        name = f"veth{self._next_number()}"
        ip("-n", one.name, "link", "add", name, "type", "veth", "peer", "name", name, "netns", other.name)
        for namespace, address in ((one, one_address), (other, other_address)):
            bring_up(namespace, name, address)
        return name

    def bridge(self, host: Path, address: str, guests: Mapping[Path, str]) -> None:
        """Joins each guest, with its address, to a bridge in `host`, which becomes the guest's gateway."""
        name = f"bridge{self._next_number()}"
        ip("-n", host.name, "link", "add", name, "type", "bridge")
        bring_up(host, name, address)
        for guest, guest_address in guests.items():
            ip("-n", host.name, "link", "set", self.link(host, "", guest, guest_address), "master", name)
            ip("-n", guest.name, "route", "add", "default", "via", address.partition("/")[0])

    def translate(self, namespace: Path, **rules: str) -> None:
        """Makes `namespace` a router, with nftables NAT rules for the hooks that the keywords name."""
        chains = "".join(f"chain {hook} {{ type nat hook {hook} priority 0; {rule}; }}; "
                         for hook, rule in rules.items())
        self.run("nft", f"table ip nat {{ {chains}}}", namespace=namespace)
        self.run("sh", "-c", "echo 1 > /proc/sys/net/ipv4/ip_forward", namespace=namespace)

    def _spawn(self, command: Sequence[Argument], enter: Callable[[], None], cpus: Collection[int],
               stdout: int | IO[str] | None, stderr: IO[str] | None) -> subprocess.Popen[str]:
        def prepare() -> None:
            enter()
            if cpus:
                os.sched_setaffinity(0, cpus)
            signal.pthread_sigmask(signal.SIG_SETMASK, [])

        environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        with uninterrupted():
            # In a session of its own, so that Ctrl-C reaches only the owner of the sandbox.
            process = subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=stdout,
                                       stderr=stderr, text=True, cwd=self.folder, preexec_fn=prepare,
                                       env=environment | {"PATH": SEARCH_PATH}, start_new_session=True)
            self._cleanups.enter_context(process)
            self._cleanups.callback(process.kill)
        return process

    def start(self, *command: Argument, namespace: Path | None = None, cgroup: Path | None = None,
              cpus: Collection[int] = ()) -> subprocess.Popen[str]:
        """Starts a program inside, in `folder`, with pipes for its standard input and output."""
        def enter() -> None:
            ((cgroup or self.cgroup) / "cgroup.procs").write_text("0")
            with (namespace or self.namespace).open() as handle:
                if LIBC.setns(handle.fileno(), CLONE_NEWNET):
                    raise OSError(ctypes.get_errno(), "setns")

        return self._spawn(command, enter, cpus, subprocess.PIPE, None)

    def run(self, *command: Argument, namespace: Path | None = None, cgroup: Path | None = None,
            cpus: Collection[int] = ()) -> str:
        """Runs a program inside to its end and returns its standard output."""
        process = self.start(*command, namespace=namespace, cgroup=cgroup, cpus=cpus)
        output = process.communicate(timeout=300)[0]
        if process.returncode:
            raise SandboxError(f"{command[0]} exited with {process.returncode}")
        return output

    def wait_for_listener(self, port: int, namespace: Path | None = None) -> None:
        """Asks the kernel, since a trial connection would be traffic."""
        wait_until(f"a listener on port {port}",
                   lambda: self.run("ss", "-Hltn", f"sport = {port}", namespace=namespace))

    def _scope(self, capture: str, namespaces: Sequence[Path], cgroups: Sequence[Path]) -> list[Argument]:
        if not all(path in self.namespaces for path in namespaces):
            raise SandboxError("that namespace is not the sandbox's")
        if not all(path.resolve().is_relative_to(self.cgroup) for path in cgroups):
            raise SandboxError("that cgroup is not the sandbox's")
        flags: list[Argument] = ["--capture", capture]
        for path in namespaces or self.namespaces:
            flags += ["--netns", path]
        # With a cgroup, pcap would leave out every socket that closes before its owner is found.
        for path in cgroups or ([] if capture == "pcap" else [self.cgroup]):
            flags += ["--cgroup", path]
        return flags

    def watch(self, talkmap: Path, *arguments: Argument, capture: str = "auto", namespaces: Sequence[Path] = (),
              cgroups: Sequence[Path] = (), wrapper: Sequence[Argument] = (), cpus: Collection[int] = (),
              wait: bool = True) -> Watcher:
        """Starts talkmap outside, scoped to the sandbox or to the named parts of it, and waits until it captures.

        `wrapper` is a command that runs talkmap, such as setpriv.
        """
        if any(str(word).startswith(("--netns", "--cgroup")) for word in arguments):
            raise SandboxError("a scope flag among the arguments could widen the scope")
        command = [*wrapper, talkmap.absolute(), *arguments, *self._scope(capture, namespaces, cgroups)]
        stem = self.folder / f"talkmap-{self._next_number()}"
        output, log = stem.with_suffix(".out"), stem.with_suffix(".log")
        with output.open("w") as stdout, log.open("w") as stderr:
            watcher = Watcher(self._spawn(command, lambda: None, cpus, stdout, stderr), output, log)
        if wait:
            watcher.wait_until_capturing()
        return watcher
