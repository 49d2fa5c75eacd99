"""What profiles and armed policies cost. Only processes of the sandbox are profiled."""
import json
import shutil
import signal
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from sandbox import Argument, Sandbox, SandboxError

from .figures import Spread, count, megabytes, percent, ratio
from .runs import LOAD_CPU, WATCHER_CPU, Cost, Daemon, Setup, Watch, Work, compare, cpu_seconds, find, nothing
from .web import start_nginx, wrk

PERIOD_SECONDS = 60
ARMED_SECONDS = 10
SYMBOL_MEMORY = 128 * 2 ** 20
# For each line of input, it computes for that many seconds and says how much. Its socket puts it on the map.
BUSY_PYTHON = """
import socket, sys, time
listener = socket.create_server(("127.0.0.1", 0))
connection = socket.create_connection(listener.getsockname())
connection.send(b"busy")
def descend(depth): return sum(map(descend, [depth - 1])) if depth else sum(range(2000))
for line in sys.stdin:
    done, end = 0, time.monotonic() + float(line)
    while time.monotonic() < end:
        done += bool(descend(8))
    print(done, flush=True)
"""
BUSY_NODE = """
const net = require('node:net');
const listener = net.createServer();
listener.listen(0, '127.0.0.1', () => net.connect(listener.address().port, '127.0.0.1').write('busy'));
const order = {lines: Array.from({length: 20}, (_, sku) => ({sku, cents: sku * 99}))};
const total = () => JSON.parse(JSON.stringify(order)).lines.reduce((sum, line) => sum + line.cents, 0);
const descend = (depth) => (depth ? [depth - 1].map(descend)[0] : total());
process.stdin.on('data', (line) => setTimeout(() => {
  let done = 0;
  for (const end = performance.now() + 1000 * Number(line); performance.now() < end;) done += Math.sign(descend(8));
  console.log(done);
}, 10));
"""
BUSY = {"Python": ("/usr/bin/python3", "busy.py", BUSY_PYTHON), "Node.js": ("node", "busy.js", BUSY_NODE)}
CHECKERS = [{"type": name, "threshold": threshold, "period": 60, "count": 60}
            for name, threshold in (("PROCESS_CPU", 100), ("PROCESS_THREAD_COUNT", 1000), ("SYSTEM_LOAD", 1000),
                                    ("HTTP_ERROR_RATE", 50), ("HTTP_AVG_RESPONSE_TIME", 1000))]


def start_busy(sandbox: Sandbox, language: str) -> tuple[int, Callable[[int], Work]]:
    runtime, name, source = BUSY[language]
    (sandbox.folder / name).write_text(source)
    process = sandbox.start(runtime, name, cpus=LOAD_CPU)

    def compute(duration: int) -> Work:
        assert process.stdin and process.stdout
        print(duration, file=process.stdin, flush=True)
        return Work(int(process.stdout.readline()), duration)

    compute(1)
    return process.pid, compute


def start_profile(setup: Setup, sandbox: Sandbox, pid: int, *flags: Argument) -> "subprocess.Popen[str]":
    process = sandbox.start("sh", "-c", 'exec "$@" 2>&1', "sh", setup.talkmap.absolute(), "profile", "--pid", pid,
                            "--duration", "10m", "--format", "json", "-o", "profile.json", *flags, cpus=WATCHER_CPU)
    assert process.stdout
    find("(talkmap: capturing)", process.stdout.readline())
    return process


def end_profile(process: "subprocess.Popen[str]") -> None:
    process.send_signal(signal.SIGINT)
    if process.wait(60):
        raise SandboxError(f"the profiler exited with {process.returncode}")


def profiler(setup: Setup, pid: int, *flags: Argument) -> Watch:
    def start(sandbox: Sandbox) -> Callable[[], Cost]:
        process = start_profile(setup, sandbox, pid, *flags)

        def stop() -> Cost:
            end_profile(process)
            profile = json.loads((sandbox.folder / "profile.json").read_text())
            return Cost(calls=sum(stack["count"] for stack in profile["stacks"]), lost=profile["lost"])

        return stop

    return start


def py_spy(pid: int) -> Watch:
    """It samples by the clock, so at half the rate it takes as many stacks of a process that has half a core."""
    def start(sandbox: Sandbox) -> Callable[[], Cost]:
        process = sandbox.start("py-spy", "record", "--pid", pid, "--rate", 50, "--format", "raw", "-o", "spy.folded",
                                cpus=WATCHER_CPU)
        assert process.stdout
        find("(Sampling process)", process.stdout.readline())

        def stop() -> Cost:
            end_profile(process)
            return Cost()

        return stop

    return start


def profile_busy(setup: Setup, sandbox: Sandbox, language: str) -> None:
    """A twin that is not profiled shares the core, so whatever else slows that core slows both alike."""
    (pid, compute), (_, compute_twin) = start_busy(sandbox, language), start_busy(sandbox, language)

    def against_twin() -> Work:
        with ThreadPoolExecutor(1) as thread:
            twin = thread.submit(compute_twin, 2 * setup.seconds)
            return Work(compute(2 * setup.seconds).done / twin.result().done, setup.seconds)

    others = {"off-CPU": profiler(setup, pid, "--off-cpu"), "wall time": profiler(setup, pid, "--event=wall")}
    if language == "Python" and shutil.which("py-spy"):
        others["py-spy"] = py_spy(pid)
    results = compare(setup, sandbox, against_twin, nothing=nothing, on=profiler(setup, pid), **others)
    table, unwatched = setup.table, results["nothing"].rate
    table.section(f"A busy {language} process, profiled")
    table.at_least("Throughput kept, on-CPU", results["on"].rate / unwatched, 0.98)
    table.at_least("Stacks for a second of its CPU",
                   results["on"].each(lambda work, cost: (cost.calls or 0) / work.seconds), 90, count)
    for name in others:
        table.note(f"Throughput kept, {name}", (results[name].rate / unwatched).show(ratio))
    if language == "Python" and "py-spy" not in others:
        table.note("Throughput kept, py-spy", "it is not on PATH")


def profiled(setup: Setup, sandbox: Sandbox) -> None:
    for language in BUSY:
        profile_busy(setup, sandbox, language)


def symbols(setup: Setup, sandbox: Sandbox) -> None:
    node = sandbox.start("node", "-e", "console.log('ready'); for (;;) JSON.parse(JSON.stringify(process.versions))",
                         cpus=LOAD_CPU)
    assert node.stdout and node.stdout.readline()
    process = start_profile(setup, sandbox, node.pid)
    time.sleep(5)
    private = int(find(r"RssAnon:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())) * 1024
    end_profile(process)
    setup.table.section("Profiling Node.js for 5 s")
    setup.table.at_most("Private memory, with its symbols", Spread([private]), SYMBOL_MEMORY, megabytes)


def process_seconds(pid: int) -> float:
    """With the threads that have ended, which the scheduler's own figures leave out."""
    return time.clock_gettime(~pid << 3 | 2)


def keep_profiling(setup: Setup, sandbox: Sandbox, language: str) -> None:
    _, compute = start_busy(sandbox, language)
    daemon = Daemon(setup, sandbox, "--profile-every", f"{PERIOD_SECONDS}s")
    before = process_seconds(daemon.watcher.process.pid)
    compute(PERIOD_SECONDS + 15)
    used = process_seconds(daemon.watcher.process.pid) - before
    taken = sum(version["profiles"] for service in json.loads(daemon.ask("/api/v1/profiles"))["services"]
                for version in service["versions"])
    setup.table.section(f"`serve --profile-every 1m`, one core busy with {language}")
    setup.table.check("Profiles taken", count(taken), "at least 1", taken >= 1)
    setup.table.at_most("The whole daemon's CPU for a period, of one core",
                        Spread([used / max(taken, 1) / PERIOD_SECONDS]), 0.005, percent)
    daemon.watcher.stop()


def always_on(setup: Setup, sandbox: Sandbox) -> None:
    for language in BUSY:
        keep_profiling(setup, sandbox, language)


def policies(setup: Setup, sandbox: Sandbox) -> None:
    def idle_share(*flags: Argument) -> float:
        watcher = Daemon(setup, sandbox, *flags).watcher
        wrk(sandbox, 1)()
        time.sleep(2)
        before = cpu_seconds(watcher.process.pid)
        time.sleep(ARMED_SECONDS)
        share = (cpu_seconds(watcher.process.pid) - before) / ARMED_SECONDS
        watcher.stop()
        return share

    start_nginx(sandbox)
    flags: list[Argument] = []
    for index, service in enumerate(("*", "nginx", "absent")):
        path = sandbox.folder / f"policy-{index}.json"
        path.write_text(json.dumps({"service": service, "policy": [{"type": "ON_CPU", "checkers": CHECKERS}]}))
        flags += ["--policy", path]
    armed, unarmed = idle_share(*flags), idle_share()
    setup.table.section("Three armed policies with five measurements each, idle")
    setup.table.at_most("CPU that they add, of one core", Spread([armed - unarmed]), 0.001, percent)
    setup.table.note("The whole daemon's", percent(armed))
