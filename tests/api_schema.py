"""Checks a value against a schema of docs/openapi.yaml."""
from pathlib import Path

import yaml

DOCUMENT = yaml.safe_load((Path(__file__).resolve().parent.parent / "docs/openapi.yaml").read_text())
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


def described(value, name):
    """Returns `value`, having checked it against the schema of that name."""
    found = list(faults(value, DOCUMENT["components"]["schemas"][name], name))
    assert not found, found
    return value
