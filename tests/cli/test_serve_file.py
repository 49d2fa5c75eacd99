"""`serve -r`: a capture file through the daemon's whole path."""
import json
import re
import urllib.request

import pytest

from cli_support import capture, read_line

pytestmark = pytest.mark.daemon
CALLS = [("/a", 200), ("/b", 503), ("/c", 404)]


class Served:
    def __init__(self, talkmap, path, *flags):
        self.process = talkmap.start("serve", "-r", path, "--listen", "127.0.0.1:0", "--data", "data", *flags)
        self.announcement = read_line(self.process.stderr).decode()
        self.url = re.fullmatch(r"talkmap: capturing .* on (\S+)\n", self.announcement)[1]
        self.token = (talkmap.folder / "data/operator.token").read_text().strip()

    def api(self, path, body=None):
        request = urllib.request.Request(f"{self.url}/api/v1{path}", body and json.dumps(body).encode(),
                                         {"Authorization": f"Bearer {self.token}"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as response:
            return json.load(response)

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0


@pytest.mark.parametrize("spacing, delay", [(0.1, 0.01), (1, 1), (86400 * 365, 0.01)])
def test_the_topology_is_that_of_map(talkmap, tmp_path, spacing, delay):
    path = tmp_path / "calls.pcap"
    path.write_bytes(capture(CALLS, spacing, delay=delay))
    mapped = json.loads(talkmap.output("map", "-r", path, "--format", "json"))
    for _ in range(2):
        served = Served(talkmap, path)
        topology = served.api("/topology")
        assert topology["window"]["start"] == mapped["window"]["start"]
        assert topology["window"]["end"] == mapped["window"]["end"]
        assert (topology["nodes"], topology["capture"]) == (mapped["nodes"], mapped["capture"])
        [edge], [wanted] = topology["edges"], mapped["edges"]
        assert edge | {"calls_per_second": 0} == wanted | {"calls_per_second": 0}
        served.stop()


def test_rules_sample_the_file_and_a_task_says_why_it_cannot(talkmap, tmp_path):
    (tmp_path / "calls.pcap").write_bytes(capture(CALLS))
    (tmp_path / "rules.yaml").write_text("samplings: [{when_5xx: true}]")
    served = Served(talkmap, tmp_path / "calls.pcap", "--rules", tmp_path / "rules.yaml")
    assert [sample["uri"] for sample in served.api("/samples")["samples"]] == ["/b"]
    task = served.api("/tasks", {"type": "NETWORK"})
    assert task["state"] == "failed" and "capture file" in task["error"]
    assert served.api(f"/tasks/{task['id']}/topology")["edges"] == []
    served.stop()


@pytest.mark.parametrize("flags, kept", [
    (["--5xx"], ["/b"]), (["--4xx", "--5xx", "--uri", "c$"], ["/c"]), (["--min-duration", "0"], ["/c", "/b", "/a"]),
    ([], []), (["--rules", "no-rule.yaml"], []),
])
def test_rule_flags_keep_samples_and_their_lack_is_said(talkmap, tmp_path, flags, kept):
    (tmp_path / "calls.pcap").write_bytes(capture(CALLS))
    (tmp_path / "no-rule.yaml").write_text("redact: [pin]")
    served = Served(talkmap, tmp_path / "calls.pcap", *flags)
    assert [sample["uri"] for sample in served.api("/samples")["samples"]] == kept
    assert ("keeping no samples" in served.announcement) == (not kept)
    served.stop()


def test_only_the_newest_tasks_are_kept(talkmap, calls):
    served = Served(talkmap, calls)
    ids = [served.api("/tasks", {"type": "NETWORK"})["id"] for _ in range(1002)]
    assert [task["id"] for task in served.api("/tasks")["tasks"]] == ids[:1:-1]
    served.stop()


@pytest.mark.parametrize("flags, cause", [
    (["--listen", "nowhere"], "--listen"), (["--tls-cert", "a.pem"], "--tls-key"), (["--max-disk", "1K"], "at least"),
    (["--retention", "7"], "--retention"), (["--5xx", "--rules", "rules.yaml"], "--5xx cannot be used with --rules"),
    (["--uri", "("], "--uri"),
])
def test_bad_flags_leave_no_folder(talkmap, calls, flags, cause):
    assert cause in talkmap.refusal("serve", "-r", calls, "--data", "data", *flags, status=2)
    assert not (talkmap.folder / "data").exists()
