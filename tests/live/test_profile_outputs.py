"""How `talkmap profile` starts and ends, and what it writes where."""
import gzip
import re
import signal
import subprocess
import sys
import xml.etree.ElementTree as ElementTree

import pytest

from .profiles import ready, release

# Once released, it uses 0.3 s of CPU, says so and waits.
BUSY = """import time
print("ready", flush=True)
input()
end = time.process_time() + 0.3
while time.process_time() < end:
    sum(range(10000))
print("ready", flush=True)
input()
"""


@pytest.fixture
def start(binary, tmp_path):
    started = []

    def run(pid, *flags):
        # Unbuffered, so that reading the first line takes nothing of what `communicate` should get.
        started.append(subprocess.Popen([binary, "profile", f"--pid={pid}", *flags], cwd=tmp_path, bufsize=0,
                                        stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        assert re.fullmatch(rf"talkmap: capturing .*: pid {pid}\n", started[-1].stderr.readline().decode())
        return started[-1]

    yield run
    for process in started:
        process.kill()
        process.wait()


def finish(process, how=None):
    """Gives the output, and the count of the summary."""
    if how:
        process.send_signal(how)
    output, messages = (text.decode() for text in process.communicate(timeout=120))
    assert process.returncode == 0, messages
    summary = re.match(r"talkmap: (\d+) (?:sample|block).* in \S+ from \S+Z; \d+ stacks? lost, \d+ cut\n", messages)
    assert summary, messages
    return output, int(summary[1])


def test_each_ending_writes_the_whole_result_in_the_format_of_its_name(sandbox, start, tmp_path):
    target = ready(sandbox.start(sys.executable, "-c", BUSY))
    tree, folded, svg, pprof = (start(target.pid, "-o", name) for name in ("-", "a.folded", "a.svg", "a.pb.gz"))
    release(target)
    ready(target)

    output, count = finish(tree, signal.SIGINT)
    assert count > 0 and re.search(rf"FUNCTION\n +{count} 100.0% ", output)

    count = finish(folded, signal.SIGTERM)[1]
    lines = [line.rsplit(" ", 1) for line in (tmp_path / "a.folded").read_text().splitlines()]
    assert sum(int(weight) for _, weight in lines) == count > 0
    assert len({stack.split(";")[0] for stack, _ in lines}) == 1

    release(target)
    count = finish(svg)[1]
    titles = [title.text for title in ElementTree.parse(tmp_path / "a.svg").iter("{http://www.w3.org/2000/svg}title")]
    assert f"all\ntotal {count} samples, 100.0%\nself 0" in titles
    count = finish(pprof)[1]
    assert f"{count} samples at 99 Hz".encode() in gzip.decompress((tmp_path / "a.pb.gz").read_bytes())


def test_off_cpu_is_weighed_by_duration_unless_by_count(sandbox, start):
    target = ready(sandbox.start(sys.executable, "-c", BUSY))
    flags = ["--off-cpu", "--duration=1s", "--format=folded"]
    runs = [start(target.pid, *flags), start(target.pid, *flags, "--by=count")]
    (timed, _), (counted, count) = map(finish, runs)
    assert 1000 < sum(int(line.split()[-1]) for line in timed.splitlines()) < 1_100_000
    assert sum(int(line.split()[-1]) for line in counted.splitlines()) == count > 0


def test_a_failed_start_leaves_the_output_as_it_was(binary, tmp_path):
    (tmp_path / "a.svg").write_text("earlier")
    for name in "a.svg", "b.svg":
        beyond_any_pid = 2**22 + 1
        run = subprocess.run([binary, "profile", f"--pid={beyond_any_pid}", "-o", name], cwd=tmp_path,
                             capture_output=True, text=True)
        assert run.returncode == 1 and "no such process" in run.stderr and "capturing" not in run.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.svg": "earlier"}
