"""Debian 11's Linux 5.10, whose verifier refuses the eBPF programs."""
import json
import re

import pytest

from live.profiles import Profile

SCRIPT = """
part() { printf '\\n== %s\\n' "$1"; }
part doctor; talkmap doctor
part off-cpu; talkmap profile --off-cpu --pid 1 --duration 1s 2>&1
part profile
{ until grep -qs capturing log; do sleep 1; done; echo; } | profiled split 40 >/dev/null &
sleep 2; talkmap profile --pid $! --format json 2>log
part daemon
httpd -p 8000 -h /etc
/usr/bin/setpriv --reuid=65534 --regid=65534 --clear-groups --inh-caps="$1" --ambient-caps="$1" \
    --bounding-set="-all,$1" talkmap serve --data /tmp/data 2>served &
until grep -qs 'listening on\\|cannot' served; do sleep 1; done
cat served
wget -qO /dev/null http://127.0.0.1:8000/hosts; sleep 3
part map; talkmap map --since 1m --format json --token-file /tmp/data/viewer.token
"""


@pytest.fixture(scope="module")
def parts(in_machine, checkout, profiled):
    granted = re.search("^AmbientCapabilities=(.*)", (checkout / "tools/systemd/talkmap.service").read_text(), re.M)[1]
    output = in_machine(f"--program={profiled}", "--program=/usr/bin/setpriv", "5.10", "sh", "-c", SCRIPT, "sh",
                        granted.lower().replace("cap_", "+").replace(" ", ","))
    return dict(part.split("\n", 1) for part in output.split("\n== ")[1:])


def test_doctor_says_what_works(parts):
    assert re.search("eBPF: does not work\n +cause +this kernel is too old", parts["doctor"])
    assert re.search("Profiling: works\n +can't profile +time off the CPU", parts["doctor"])
    assert "Capture that will be used: pcap" in parts["doctor"]


def test_only_on_cpu_profiles_work(parts):
    profile = Profile(json.loads(parts["profile"]))
    assert profile.share(["main", "qsort", "heavy"], ["main", "light"]) == pytest.approx(0.75, abs=0.12)
    assert "too old for any but on-CPU" in parts["off-cpu"]


def test_the_units_capabilities_allow_the_fallback(parts):
    assert "falling back to pcap, because eBPF failed: this kernel is too old" in parts["daemon"]
    assert [edge["calls"] for edge in json.loads(parts["map"])["edges"] if edge["port"] == 8000] == [1]
