"""The routes and flags of policies and profiles, where no process is needed."""
import json
from urllib.parse import quote

import pytest

from api_schema import described
from api_support import POLICY

YAML = ("policy:\n- type: NETWORK\n"
        "  checkers: [{type: HTTP_ERROR_RATE, threshold: 5, period: 9, count: 2, uriList: [/a]}]")


@pytest.mark.parametrize("service", ["orders.py", "*", "kworker/0 é+%"])
def test_a_policy_is_tried_saved_replaced_and_deleted(api, service):
    path = f"policies/{quote(service, safe='')}"
    tried = api.json(f"{path}?dry_run=true", "PUT", body=POLICY)
    assert api.json("policies") == {"policies": []} and api.error(path, 404)
    saved = described(api.json(path, "PUT", body=POLICY), "Policy")
    assert saved == tried == api.json(path, role="viewer") and saved["service"] == service
    assert not saved["applied"] and "file" in saved["reason"]
    replaced = described(api.json(path, "PUT", body=YAML), "Policy")
    assert api.json("policies") == {"policies": [replaced]} and replaced["policy"][0]["type"] == "NETWORK"
    assert api.json(path, "DELETE") == {"deleted": service}
    assert api.error(path, 404, "DELETE")


def test_a_bad_policy_changes_nothing(api):
    saved = api.json("policies/a", "PUT", body=POLICY)
    for path, body, cause in [("a", POLICY | {"service": "b"}, "service"), ("a", "", "empty"), ("a", "{", "request:"),
                              ("a", YAML.replace("count: 2", "count: 10"), "count"), ("a?dry_run=", YAML, "dry_run"),
                              ("%FF", YAML, "service")]:
        assert cause in api.error(f"policies/{path}", 400, "PUT", body=body)
    assert api.json("policies") == {"policies": [saved]}


def test_a_capture_file_has_no_profiles(api):
    task = api.json("tasks", "POST", 201, body={"type": "OFF_CPU", "service": "a", "duration": "1s"})
    assert task["state"] == "failed" and "capture file" in task["error"]
    assert "capture file" in api.error(f"tasks/{task['id']}/profile", 404)
    assert api.json("profiles") == {"every_ms": None, "services": []}
    assert "--profile-every" in api.error("profiles/a", 404)


@pytest.mark.parametrize("flags, status, cause", [
    ("--policy bad.yaml", 2, "bad.yaml:3"), ("--policy missing.yaml", 1, "missing.yaml"),
    ("--policy one.json --policy two.yaml", 2, "one.json and two.yaml are both for the service '*'"),
    ("--policy one.json", 2, "capture file"), ("--profile-every 1m", 2, "capture file"),
    ("--profile-every 10ms", 2, "from 1s to 24h"), ("--profile-for 1s", 2, "needs --profile-every"),
    ("--profile-every 1s --profile-for 2s", 2, "longer"),
    ("--profile-event wall", 2, "needs --profile-every"), ("--profile-event wall,lock", 2, "off-cpu, wall or heap"),
    ("--profile-every 3s --profile-for 2s --profile-event heap", 2, "the 2 events take turns"),
    ("--async-profiler missing.so", 2, "No such file"),
])
def test_bad_flags_are_refused_before_anything_is_made(talkmap, calls, flags, status, cause):
    (talkmap.folder / "one.json").write_text(json.dumps(POLICY))
    (talkmap.folder / "two.yaml").write_text(YAML)
    (talkmap.folder / "bad.yaml").write_text(YAML.replace("threshold: 5", "threshold: 101"))
    assert cause in talkmap.refusal("serve", "-r", calls, "--data", "data", *flags.split(), status=status)
    assert not (talkmap.folder / "data").exists()
