"""Holds docs/openapi.yaml and docs/api.md to the route table, and the daemon's answers to the former."""

import json
import re

import yaml

from api_support import TASK
from cli_support import ROOT

DOCUMENT = yaml.safe_load((ROOT / "docs/openapi.yaml").read_text())
OPERATIONS = [(method.upper(), path, operation) for path, item in DOCUMENT["paths"].items()
              for method, operation in item.items()]
ROLES = ["none", "metrics", "viewer", "operator"]
TYPES = {"object": [dict], "array": [list], "string": [str], "integer": [int], "number": [int, float],
         "boolean": [bool]}


def resolve(node):
    if "$ref" not in node:
        return node
    _, section, kind, name = node["$ref"].split("/")
    return DOCUMENT[section][kind][name]


def faults(value, schema, place):
    """Stricter than OpenAPI: a member that is not described is a fault."""
    schema = resolve(schema)
    if "oneOf" in schema:
        if all(list(faults(value, choice, place)) for choice in schema["oneOf"]):
            yield f"{place} fits no choice"
    elif value is None and schema.get("nullable"):
        return
    elif type(value) not in TYPES[schema["type"]] or value not in schema.get("enum", [value]):
        yield f"{place} is {value!r}"
    elif isinstance(value, list):
        for item in value:
            yield from faults(item, schema["items"], f"{place}[]")
    elif isinstance(value, dict):
        yield from (f"{place} lacks {key}" for key in schema.get("required", []) if key not in value)
        for key, member in value.items():
            described = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
            if not described:
                yield f"{place}.{key} is not described"
            elif described is not True:
                yield from faults(member, described, f"{place}.{key}")


def test_the_documents_list_the_routes_and_no_others():
    source = (ROOT / "src/server/routes.c").read_text().split("ROUTES[] = {")[1].split("\n};")[0]
    rows = re.findall(r'\{"([A-Z]+)",\s*"(/[^"]*)",\s*ROLE_(\w+),\s*\w+,\s*\{([^}]*)\}', source)
    assert len(rows) == source.count("handle_") > 0
    routes = sorted((method, path, role.lower(), re.findall(r'"(\w+)"', names)) for method, path, role, names in rows)
    assert routes == sorted((method, path, operation["x-role"],
                             [item["name"] for item in map(resolve, operation.get("parameters", []))
                              if item["in"] == "query"]) for method, path, operation in OPERATIONS)
    listed = re.findall(r"^\| `([A-Z]+) (/[^`?]*)([^`]*)` \| (\w+) \|", (ROOT / "docs/api.md").read_text(), re.M)
    assert routes == sorted((method, path, role, re.findall(r"\w+", query)) for method, path, query, role in listed)


def test_every_route_answers_every_role_as_described(api):
    ids = {"edges": api.json("topology")["edges"][0]["id"], "samples": api.json("samples")["samples"][0]["id"],
           "tasks": api.json("tasks", "POST", 201, body=TASK)["id"]}
    for method, pattern, operation in OPERATIONS:
        path = re.sub(r"(\w+)/\{id\}", lambda found: f"{found[1]}/{ids[found[1]]}", pattern)
        for role in ROLES:
            options = {"role": None if role == "none" else role, "body": TASK if "requestBody" in operation else None}
            response = api.ask(path, method, **options)
            if ROLES.index(role) < ROLES.index(operation["x-role"]):
                assert response.status == (401 if role == "none" else 403), (path, role)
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
