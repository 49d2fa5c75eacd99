"""Holds docs/openapi.yaml and docs/api.md to the route table, and the daemon's answers to the former."""

import json
import re

from api_schema import DOCUMENT, faults, resolve
from api_support import POLICY, TASK
from cli_support import ROOT

OPERATIONS = [(method.upper(), path, operation) for path, item in DOCUMENT["paths"].items()
              for method, operation in item.items()]
ROLES = ["none", "metrics", "viewer", "operator"]


def test_the_documents_list_the_routes_and_no_others():
    source = (ROOT / "src/server/routes/routes.c").read_text().split("ROUTES[] = {")[1].split("\n};")[0]
    rows = re.findall(r'\{"([A-Z]+)",\s*"(/[^"]*)",\s*ROLE_(\w+),\s*\w+,\s*\{([^}]*)\}', source)
    assert len(rows) == source.count("handle_") > 0
    routes = sorted((method, path, role.lower(), re.findall(r'"(\w+)"', names)) for method, path, role, names in rows)
    assert routes == sorted((method, path, operation["x-role"],
                             [item["name"] for item in map(resolve, operation.get("parameters", []))
                              if item["in"] == "query"]) for method, path, operation in OPERATIONS)
    listed = re.findall(r"^\| `([A-Z]+) (/[^`?]*)([^`]*)` \| (\w+) \|", (ROOT / "docs/api.md").read_text(), re.M)
    assert routes == sorted((method, path, role, re.findall(r"\w+", query)) for method, path, query, role in listed)


def test_every_route_answers_every_role_as_described(serve):
    api = serve("--traces")
    ids = {"edges": api.json("topology")["edges"][0]["id"], "samples": api.json("samples")["samples"][0]["id"],
           "tasks": api.json("tasks", "POST", 201, body=TASK)["id"],
           "traces": api.json("traces")["traces"][0]["trace_id"]}
    # A capture file has no profiles; tests/live holds those to the document.
    refused = {"getTaskProfile": 400, "getServiceProfile": 404, "getSpanProfile": 404}
    for method, pattern, operation in OPERATIONS:
        path = re.sub(r"(\w+)/\{id\}", lambda found: f"{found[1]}/{ids[found[1]]}", pattern)
        path = path.replace("{service}", "orders.py").replace("{span}", "1")
        api.json("policies/orders.py", "PUT", body=POLICY)
        for role in ROLES:
            body = {"startTask": TASK, "savePolicy": POLICY}.get(operation["operationId"])
            options = {"role": None if role == "none" else role, "body": body}
            response = api.ask(path, method, **options)
            if ROLES.index(role) < ROLES.index(operation["x-role"]):
                assert response.status == (401 if role == "none" else 403), (path, role)
                described = operation["responses"]["default"]
            elif response.status == refused.get(operation["operationId"]):
                described = operation["responses"]["default"]
            else:
                described = operation["responses"][str(response.status)]
            kind = response.headers.get_content_type()
            value = json.loads(response.text) if kind == "application/json" else response.text
            assert not list(faults(value, resolve(described)["content"][kind]["schema"], path))
            assert response.headers["Cache-Control"] == "no-store"
            assert response.headers["X-Content-Type-Options"] == "nosniff"
            assert "default-src 'none'" in response.headers["Content-Security-Policy"]
            if method == "GET":
                assert api.ask(path, "HEAD", **options).status == response.status
