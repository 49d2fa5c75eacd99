"""guest.py TLS_FOLDER BPF_OBJECT...: runs in the virtual machine. Several talkmaps watch one workload, each in its own
way, and all that came of it is printed as JSON for test_kernels.py to judge."""
import json
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
PROGRAMS = TESTS / "live/programs"
sys.path.insert(0, str(TESTS / "live"))
from unix_workload import Workload  # noqa: E402

BOX = Path("/sys/fs/cgroup/box")
# By their paths, since busybox has lesser ones.
SETPRIV, UNSHARE, NSENTER = "/usr/bin/setpriv", "/usr/bin/unshare", "/usr/bin/nsenter"
IN_BOX = ["sh", "-c", f'echo 0 >{BOX}/cgroup.procs && exec "$@"', "sh"]
OWN_CGROUP_MOUNT = ["sh", "-c", 'umount /sys/fs/cgroup && mount -t cgroup2 none /sys/fs/cgroup && exec "$@"', "sh"]
OWN_PIDS = ["--pid", "--fork", "--mount-proc"]
WITHOUT_BPF = [sys.executable, "-IS", PROGRAMS / "without_bpf.py"]


def start(program, name, *arguments, wrapper=()):
    shutil.copy(PROGRAMS / program, name)
    return subprocess.Popen([*wrapper, sys.executable, "-IS", name, *arguments], text=True, stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)


class Web:
    """An HTTP server and its client."""

    def __init__(self, port, wrapper=()):
        self.port = port
        self.server = start("server.py", "server.py", "http", "127.0.0.1", str(port), wrapper=wrapper)
        assert self.server.stdout.readline() == "listening\n"
        self.client = start("client.py", "client.py", wrapper=wrapper)

    def order(self, **order):
        print(json.dumps(order), file=self.client.stdin, flush=True)
        report = json.loads(self.client.stdout.readline())
        return {"request_bytes": report["sent"], "response_bytes": report["received"]}

    def connect(self):
        self.order(action="connect", host="127.0.0.1", port=self.port)
        return self

    def call(self, uri="/", times=5):
        return self.order(action="call", uri=uri, method="GET", body="", headers={}, times=times) | {"calls": times}


class Watcher:
    def __init__(self, name, wrapper, flags):
        self.output, self.log = Path(f"{name}.out"), Path(f"{name}.log")
        with self.output.open("w") as output, self.log.open("w") as log:
            self.process = subprocess.Popen([*wrapper, "talkmap", "map", "--format", "json", *map(str, flags)],
                                            stdout=output, stderr=log, start_new_session=True)
        while self.process.poll() is None and "talkmap: capturing" not in self.log.read_text():
            time.sleep(0.2)

    def stop(self):
        subprocess.run(["kill", "-INT", f"-{self.process.pid}"], stderr=subprocess.DEVNULL)
        return {"status": self.process.wait(), "output": self.output.read_text(), "log": self.log.read_text()}


def exchange_datagrams():
    with socket.socket(type=socket.SOCK_DGRAM) as server, socket.socket(type=socket.SOCK_DGRAM) as client:
        server.bind(("127.0.0.1", 7000))
        for number in range(3):
            client.sendto(bytes([number]) * 100, ("127.0.0.1", 7000))
            server.sendto(bytes([number]) * 40, server.recvfrom(100)[1])
            client.recv(100)


def loaded_programs():
    listing = json.loads(subprocess.check_output(["bpftool", "--json", "prog", "show"]))
    return [program.get("name", "") for program in listing]


def load_whole(path):
    result = subprocess.run(["bpftool", "prog", "loadall", path, f"/sys/fs/bpf/{Path(path).stem}"], text=True,
                            capture_output=True)
    return result.stderr[-3000:] if result.returncode else ""


def watch_tls(folder):
    """Each library at both ends, on old connections and new ones. Returns the run and its programs."""
    for name in ("cert.pem", "key.pem"):
        shutil.copy(folder / name, name)

    def go(*arguments):
        return subprocess.Popen([folder / "go-peer", *arguments], text=True, stdin=subprocess.PIPE,
                                stdout=subprocess.PIPE)

    def python(*arguments):
        return start("tls_peer.py", "tls_peer.py", *arguments)

    def call(order):
        for client in clients:
            print(order, file=client.stdin, flush=True)
            assert client.stdout.readline() == "done\n"

    servers = [python("polling-server", "8201"), python("asyncio-server", "8202"), go("server", "8203")]
    assert all(server.stdout.readline() == "listening\n" for server in servers)
    clients = [python("blocking-client", "8201"), python("asyncio-client", "8202"), go("client", "8203")]
    call("1 0")
    watcher = Watcher("tls", [], ["--tls", "--unix-payload", "--traces"])
    programs = loaded_programs()
    call("2 40000")
    call("2 0 anew")
    socket.socket(socket.AF_UNIX).connect_ex("/gone.sock")
    return watcher.stop(), programs


def watch_traces():
    """One request that makes one call. Returns its spans."""
    front, back = Web(8300), Web(8301)
    tracer = subprocess.Popen(["talkmap", "trace", "--format", "jsonl", "--unix-payload", "--count", "1"], text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    line = tracer.stderr.readline()
    assert "capturing with ebpf" in line, line
    front.connect().call(f"/?via={back.port}", times=1)
    return json.loads(tracer.communicate(timeout=120)[0])["spans"]


def main(tls_folder, objects):
    BOX.mkdir()
    holder = subprocess.Popen([UNSHARE, "--net", "sh", "-c", "ip link set lo up; echo; exec sleep 999"],
                              stdout=subprocess.PIPE)
    holder.stdout.readline()
    namespace = f"/proc/{holder.pid}/ns/net"
    fresh, large, old, idle = Web(8000), Web(8001), Web(8002).connect(), Web(8003).connect()
    apart, boxed = Web(8004, [NSENTER, f"--net={namespace}"]), Web(8005, IN_BOX)
    unix = Workload(lambda name, *arguments: start("unix_peer.py", name, *arguments,
                                                   wrapper=IN_BOX if arguments else ()))
    unix.before_the_run()

    # Name: (wrapper, flags). A BPF program that only some flag loads needs that flag here.
    ways = {
        "default": ([], []),
        "capabilities": ([SETPRIV, "--bounding-set=-all,+bpf,+perfmon,+net_admin"], ["--unix-payload"]),
        "pid": ([], ["--pid", unix.client.pid, "--pid", old.server.pid, "--unix-payload"]),
        "stopped": ([], ["--pid", unix.server.pid, "--unix-payload", "--buffer-size", "256K"]),
        "port": ([], ["--port", large.port, "--buffer-size", "256K"]),
        "netns": ([], ["--netns", namespace]),
        "container": ([*IN_BOX, UNSHARE, "--cgroup", *OWN_PIDS, *OWN_CGROUP_MOUNT], ["--unix-payload"]),
        "host-pids": ([*IN_BOX, UNSHARE, "--cgroup", "--mount", *OWN_CGROUP_MOUNT], []),
        "host-cgroups": ([UNSHARE, *OWN_PIDS], []),
        "refused": (WITHOUT_BPF, ["--port", fresh.port, "--tls"]),
        "refused-named": (WITHOUT_BPF, ["--capture", "ebpf"]),
        "net-raw": ([SETPRIV, "--bounding-set=-all,+net_raw"], ["--port", fresh.port]),
    }
    watchers = {name: Watcher(name, *way) for name, way in ways.items()}
    programs = loaded_programs()

    tcp = {web.port: web.connect().call() for web in (fresh, apart, boxed)}
    tcp[old.port] = old.call()
    tcp[idle.port] = {"calls": 0}
    # A body that was copied would overflow the stopped watcher's small buffer.
    watchers["port"].process.send_signal(signal.SIGSTOP)
    tcp[large.port] = large.connect().call("/?size=4000000", times=2)
    watchers["port"].process.send_signal(signal.SIGCONT)
    exchange_datagrams()
    watchers["stopped"].process.send_signal(signal.SIGSTOP)
    unix.during_the_run()
    watchers["stopped"].process.send_signal(signal.SIGCONT)

    runs = {name: watcher.stop() for name, watcher in watchers.items()}
    runs["tls"], tls_programs = watch_tls(Path(tls_folder))
    spans = watch_traces()
    subprocess.run(["mount", "-t", "bpf", "bpf", "/sys/fs/bpf"], check=True)
    json.dump({"runs": runs, "tcp": tcp, "unix": unix.wanted, "programs": programs, "tls_programs": tls_programs,
               "spans": spans, "refusals": {Path(path).stem: load_whole(path) for path in objects}}, sys.stdout)


# tools/vm alone puts this on the kernel's command line; anywhere else there may be others' traffic.
if "talkmap.vm=1" not in Path("/proc/cmdline").read_text().split():
    sys.exit("this script runs only under tools/vm")
main(sys.argv[1], sys.argv[2:])
