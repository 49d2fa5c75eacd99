"""Machines with many CPUs, online or only possible."""
import json
from pathlib import Path

from live.harness import Topology
from live.profiles import Profile, build


def test_deep_stacks_are_whole_with_128_possible_cpus(in_machine, tmp_path):
    deep = build(Path(__file__).with_name("deep.c"), tmp_path / "deep", "-O1", "-fomit-frame-pointer")
    profile = Profile(json.loads(in_machine(f"--program={deep}", "--possible-cpus=128", "6.1", "sh", "-c",
                                            "deep & sleep 1; talkmap profile --pid $! --duration 2s --format json")))
    assert profile.count("main", "descend") == profile.count() > 0
    assert profile.cut == 0


def test_an_lru_map_keeps_its_entries_with_40_cpus(in_machine):
    guest = Path(__file__).with_name("large_guest.py")
    assert in_machine("--python", "--program=bpftool", f"--file={guest}", "--cpus=40", "--memory=2048", "6.1",
                      "python3", "-IS", guest) == "4000\n"


def test_calls_are_whole_across_the_rings_of_32_cpus(in_machine):
    guest = Path(__file__).with_name("rings_guest.py")
    topology = Topology().load(in_machine("--python", f"--file={guest}", "--cpus=32", "--memory=2048", "6.1",
                                          "python3", "-IS", guest))
    topology.edge(8000, calls=200, errors=200, unanswered=0)
    topology.assert_exact()
