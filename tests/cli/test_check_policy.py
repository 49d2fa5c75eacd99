"""`talkmap check` on policies: what it accepts, how it describes them, and each refusal."""

import json
import re

import pytest

from cli_support import ROOT

READY = sorted((ROOT / "rules/policies").iterdir())
POLICY = """\
service: orders.py
duration: 90s
policy:
  - type: NETWORK
    checkers:
      - type: HTTP_ERROR_RATE
        threshold: 20
        period: 30
        count: 5
        uriRegex: ^/pay
"""


@pytest.fixture
def check(talkmap, tmp_path):
    def run(text, refused=False):
        (tmp_path / "p.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return talkmap.refusal("check", "p.yaml", status=2) if refused else talkmap.output("check", "p.yaml")

    return run


def test_it_says_what_a_policy_will_do(check):
    assert check(POLICY).splitlines() == [
        "p.yaml: ok, a policy with 1 target",
        "watches orders.py; a task runs for 90s, and its target may fire again 20m after its start",
        "NETWORK: when HTTP_ERROR_RATE reaches 20% in 5 of the last 30 seconds, on paths that match ^/pay; "
        "samples calls that fail or take 500ms or more",
    ]


def test_a_file_as_swctl_takes_it_loads_with_the_defaults(check):
    checkers = [{"type": "HTTP_AVG_RESPONSE_TIME", "threshold": "250", "period": 10, "count": 10,
                 "uriList": ["/a", "/b"], "uriRegex": ""},
                {"type": "PROCESS_CPU", "threshold": "100", "period": 1, "count": 1, "uriList": [], "uriRegex": None}]
    assert check(json.dumps({"policy": [{"type": "ON_CPU", "checkers": checkers}]})).splitlines()[1:] == [
        "watches each service on the map; a task runs for 10m, and its target may fire again 20m after its start",
        "ON_CPU: when HTTP_AVG_RESPONSE_TIME reaches 250ms in 10 of the last 10 seconds, on /a or /b",
        "ON_CPU: when PROCESS_CPU reaches 100% of a core in 1 of the last 1 second",
    ]


def test_a_policy_reads_the_same_however_it_was_saved(check):
    windows = "\ufeff" + POLICY.replace("\n", "\r\n")
    for data in (windows.encode(), windows.encode("utf-16-le"), POLICY.replace("20", '"20"'), "---\n" + POLICY,
                 POLICY.replace("20", "20.0"), POLICY.replace("90s", "1.5m")):
        assert check(data) == check(POLICY)


def test_what_has_no_effect_is_pointed_out(check):
    assert "URI filter has no effect" in check(POLICY.replace("HTTP_ERROR_RATE", "PROCESS_CPU"))
    assert "pay (which never matches" in check(POLICY.replace("uriRegex: ^/pay", "uriList: [pay]"))
    assert "never fires" in check("policy: []")


@pytest.mark.parametrize("old, new, line, cause", [
    ("20", "2.5", 7, "threshold must be a whole number from 1 to 100, not '2.5'"),
    ("20", "20%", 7, "not '20%' (HTTP_ERROR_RATE is in percent)"),
    ("20", "0", 7, "from 1 to 100"),
    ("20", "101", 7, "from 1 to 100"),
    ("HTTP_ERROR_RATE\n        threshold: 20", "PROCESS_CPU\n        threshold: 150", 7, "from 1 to 100"),
    ("HTTP_ERROR_RATE\n        threshold: 20", "SYSTEM_LOAD\n        threshold: 0", 7, "whole number from 1"),
    ("        threshold: 20\n", "", 6, "needs a value for 'threshold'"),
    ("30", "3601", 8, "period must be a whole number from 1 to 3600"),
    ("count: 5", "count: 31", 9, "count (31) is above period (30)"),
    ("count: 5", "count: 0", 9, "count must be a whole number from 1"),
    ("^/pay", "^/pay\n        uriList: [/a]", 10, "uriList and uriRegex cannot be used together"),
    ("^/pay", "^/pay(", 10, "uriRegex: "),
    ("uriRegex: ^/pay", "uriList: /pay", 10, "uriList must be a list"),
    ("uriRegex: ^/pay", f"uriList: {['/a'] * 65}", 10, "more than 64 paths"),
    ("uriRegex: ^/pay", f"uriList: {['/' + 'a' * 999] * 5}", 10, "uriList is too long"),
    ("uriRegex", "uri_regex", 10, "did you mean 'uriRegex'?"),
    ("policy:", "polcy:", 3, "did you mean 'policy'?"),
    ("checkers", "checks", 5, "did you mean 'checkers'?"),
    ("NETWORK", "network", 4, "did you mean 'NETWORK'?"),
    ("HTTP_ERROR_RATE", "DISK", 6, "unknown checker type 'DISK'; the types are PROCESS_CPU, "),
    ("NETWORK", "DISK", 4, "the types are ON_CPU, OFF_CPU, NETWORK, WALL, HEAP\n"),
    ("^/pay", "^/pay\n      - {type: HTTP_ERROR_RATE}", 11, "HTTP_ERROR_RATE is given twice"),
    ("^/pay", "^/pay\n  - {type: NETWORK}", 11, "NETWORK is given twice"),
    ("^/pay", "^/pay\n  - {type: ON_CPU}", 11, "has no checkers"),
    ("        uriRegex", "    uriRegex", 10, "it belongs in an entry of the list 'checkers'"),
    ("90s", "90", 2, "a duration such as"),
    ("90s", "0s", 2, "more than 0 and at most 24h"),
    ("duration: 90s", "silence: -1s", 2, "negative"),
    ("orders.py", "''", 1, "service must be a node's name"),
    ("orders.py", "*", 1, "quote"),
], ids=lambda value: str(value)[:24])
def test_a_refusal_has_the_file_the_line_and_the_cause(check, old, new, line, cause):
    message = check(POLICY.replace(old, new), refused=True)
    assert f"p.yaml:{line}: " in message and cause in message


def test_a_policy_given_as_rules_is_told_where_it_goes(talkmap, calls):
    assert "serve --policy" in talkmap.refusal("tail", "-r", calls, "--rules", READY[0], status=2)


def test_the_ready_files_and_the_manual_load(talkmap, check):
    page = (ROOT / "docs/policies.md").read_text()
    examples = re.findall(r"```yaml\n(.*?)```", page, re.DOTALL)
    assert READY and examples
    for path in READY:
        assert ": ok, a policy with" in talkmap.output("check", path) and f"`{path.name}`" in page
    for example in examples:
        assert ": ok, a policy with" in check(example)
