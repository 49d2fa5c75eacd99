"""Prometheus's own tool judges the metrics and the alert rules."""

import re
import subprocess

from cli_support import FILE_HEADER, ROOT

DASHBOARDS = ROOT / "tools/dashboards"


def promtool(*arguments, text=""):
    result = subprocess.run(["promtool", *arguments], input=text, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_map_prints_valid_metrics(talkmap, calls):
    text = talkmap.output("map", "-r", calls, "--format", "prometheus")
    promtool("check", "metrics", text=text)
    pair = ('client="192.0.2.1",server="192.0.2.2:8080",seen_at="both",'
            'client_service="192.0.2.1",server_service="192.0.2.2:8080"')
    labels = f'{{{pair},connection_type=""}}'
    assert f'\ntalkmap_calls_total{{{pair},status_class="5xx"}} 1\n' in text
    for name, value in [("total", 3), ("failed_total", 1), ("server_seconds_count", 3), ("client_seconds_count", 3)]:
        assert f"\ntraces_service_graph_request_{name}{labels} {value}\n" in text


def test_an_empty_capture_gives_valid_metrics(talkmap, tmp_path):
    (tmp_path / "empty.pcap").write_bytes(FILE_HEADER)
    text = talkmap.output("map", "-r", "empty.pcap", "--format", "prometheus")
    promtool("check", "metrics", text=text)
    assert "\ntalkmap_lost_events_total 0\n" in text


def test_the_alert_rules_are_valid_and_each_one_fires():
    rules, cases = DASHBOARDS / "alerts.yaml", ROOT / "tests/cli/alerts_test.yaml"
    promtool("check", "rules", rules)
    promtool("test", "rules", cases)
    alerts = set(re.findall(r"alert: (\w+)", rules.read_text()))
    assert alerts == set(re.findall(r"alertname: (\w+)", cases.read_text()))


def test_every_metric_is_documented_and_dashboards_use_no_other():
    name = r"(?:talkmap|traces_service_graph)_\w+"
    exported = {found for path in (ROOT / "src").rglob("*.c") for found in re.findall(f'"({name})"', path.read_text())}
    assert set(re.findall(f"`({name})`", (ROOT / "docs/dashboards.md").read_text())) == exported
    for path in DASHBOARDS.iterdir():
        used = {re.sub("_(bucket|count|sum)$", "", found) for found in re.findall(name, path.read_text())}
        assert used and used <= exported
