"""tools/demo shows the shop and leaves nothing behind."""
import os
import re
import signal
import subprocess

import pytest

from sandbox import current_cgroup, wait_until


@pytest.fixture
def start_demo(checkout, binary, tmp_path):
    """The demo's namespace and cgroup are named after the folder that it makes in `tmp_path`."""
    started = []

    def start(*arguments):
        demo = subprocess.Popen([checkout / "tools/demo", *arguments], stdout=subprocess.PIPE, text=True,
                                env=os.environ | {"TALKMAP": str(binary), "TMPDIR": str(tmp_path)})
        started.append(demo)
        wait_until("the demo's folder", lambda: list(tmp_path.glob("talkmap-*")))
        return demo, next(tmp_path.glob("talkmap-*"))

    yield start
    for demo in started:
        demo.terminate()
        demo.wait()


def leftovers(folder):
    namespaces = [name for name in os.listdir("/run/netns") if name.startswith(folder.name)]
    return namespaces + [path for path in (folder, current_cgroup() / folder.name) if path.exists()]


def test_demo_prints_the_graph_a_failure_and_its_trace(start_demo, capture, capfd):
    demo, folder = start_demo("--capture", capture, "--seconds", "4")
    graph, sample, trace = re.split(r"\$ talkmap (?:tail|trace)", demo.communicate(timeout=120)[0])
    assert demo.returncode == 0
    for caller, callee in (("shopper.py", "nginx"), ("nginx", "orders.py"), ("nginx", "stock.py"),
                           ("orders.py", "stock.py"), ("orders.py", "payments.py"), ("orders.py", "postgres")):
        assert re.search(f"{caller}.*{callee}", graph)
    assert "card gateway timed out" in sample and "card-on-file" not in sample
    assert "12 x SELECT items" in trace and "card gateway timed out" in trace
    assert re.search(r"^>.* payments.py  POST /charges +503", trace, re.M)
    assert "tools/run demo --browser" in capfd.readouterr().err
    assert leftovers(folder) == []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_interrupted_demo_cleans_up(start_demo, how):
    demo, folder = start_demo("--seconds", "60")
    wait_until("the demo's talkmap", lambda: list(folder.glob("talkmap-*.log")))
    assert len(leftovers(folder)) == 3
    demo.send_signal(how)
    assert demo.wait(30) == 130
    assert leftovers(folder) == []
