"""What the reader of a live run's output can and can't do to it."""
import json
import os
import time
from pathlib import Path

import pytest

from sandbox import wait_until


@pytest.fixture
def fifo(sandbox):
    """A FIFO's path and its reading end, which nothing reads yet."""
    path = sandbox.folder / "fifo"
    os.mkfifo(path)
    with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        os.set_blocking(reader.fileno(), True)
        yield path, reader


def is_parked(process):
    """Whether its main thread sleeps through half a second, which the capture loop never does."""
    status = Path(f"/proc/{process.pid}/status")
    before = status.read_text()
    time.sleep(0.5)
    return "sleeping" in before and before.partition("voluntary_")[2] == status.read_text().partition("voluntary_")[2]


def test_stalled_reader_costs_whole_samples_and_no_events(bench, fifo):
    path, reader = fifo
    rules = bench.sandbox.folder / "rules.yaml"
    rules.write_text("samplings: [{max_per_second: 100000}]")
    bench.server(8000)
    watcher = bench.watch("tail", "--format", "jsonl", "--rules", rules, "-o", path)
    # Each `<` is escaped to six bytes, so these are more than the queue holds.
    bench.client(8000).call(method="POST", body="<" * 4000, times=1500)
    watcher.process.terminate()
    wait_until("talkmap to take in all events", lambda: is_parked(watcher.process))
    samples = [json.loads(line) for line in reader]
    watcher.finish()
    assert f"{1500 - len(samples)} of 1500 samples were dropped" in watcher.log.read_text()
    assert {sample["request"]["body"] for sample in samples} == {"<" * 4000}


@pytest.mark.parametrize("command", ["map", "tail"])
def test_idle_run_ends_quietly_when_its_reader_leaves(bench, fifo, command):
    path, reader = fifo
    watcher = bench.watch(command, "-o", path)
    before = watcher.log.read_text()
    reader.close()
    watcher.finish()
    assert watcher.log.read_text() == before


def test_full_disk_ends_tail_with_an_error(bench):
    bench.server(8000)
    watcher = bench.watch("tail", "-o", "/dev/full")
    bench.client(8000).call()
    assert watcher.process.wait(30) == 1
    assert "No space left" in watcher.log.read_text()


def test_doctor_names_the_capture(bench):
    assert f"will be used: {bench.capture}\n" in bench.watch("doctor", wait=False).finish()
