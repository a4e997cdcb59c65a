"""schema/incident.schema.json, and checking an incident against it."""

import functools
import json

from .stage import TESTS

SCHEMA = TESTS.parent / "schema" / "incident.schema.json"
ENDS = 6


def load_schema():
    return json.loads(SCHEMA.read_text())


def records(schema):
    """The schema's objects with named fields, by name."""
    return {"incident": schema, **{name: part for name, part in schema["$defs"].items() if "properties" in part}}


@functools.cache
def validator(strict=True):
    """The published schema is open to additions. The strict one refuses what it does not describe."""
    import jsonschema  # slow to load, and many tests read no incident

    schema = load_schema()
    for record in records(schema).values() if strict else ():
        record["additionalProperties"] = False
        for field in record["properties"].values():
            if "examples" in field:
                field["enum"] = field["examples"]
    return jsonschema.Draft202012Validator(schema)


def thinned(value):
    """With only the ends of long arrays, since thousands of frames would take seconds to check."""
    if isinstance(value, dict):
        return {key: thinned(item) for key, item in value.items()}
    if isinstance(value, list):
        return [thinned(item) for item in (value if len(value) <= 2 * ENDS else value[:ENDS] + value[-ENDS:])]
    return value


def violations(incident, strict=True):
    return [f"{error.json_path}: {error.message[:200]}" for error in validator(strict).iter_errors(incident)]


def check_incidents(printed):
    """Takes one incident, or an array of them."""
    for incident in thinned(printed if isinstance(printed, list) else [printed]):
        assert not (found := violations(incident)), f"not as {SCHEMA.name} says: {found}"
