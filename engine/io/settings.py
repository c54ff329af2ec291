"""Frozen dataclasses from the tables of a TOML or JSON file, with errors that name the key."""

import difflib
from functools import cache
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from skyfix.errors import InputError

__all__ = ["build"]

Built = TypeVar("Built")


@cache
def _adapter(kind: type) -> TypeAdapter[Any]:
    # Dataclasses take the settings of what they are nested in, so each is wrapped in a list.
    config = ConfigDict(extra="forbid", allow_inf_nan=False, arbitrary_types_allowed=True)
    return TypeAdapter(list[kind], config=config)  # type: ignore[valid-type]


def _known_keys(schema: Any) -> set[str]:
    if isinstance(schema, dict) and schema.get("type") == "dataclass-field":
        return {schema["name"], *_known_keys(schema["schema"])}
    parts = (
        schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else ()
    )
    return {key for part in parts for key in _known_keys(part)}


def _key(location: tuple[int | str, ...], table: Any, missing: bool) -> str:
    """The keys in an error's location, which also names the types that were tried."""
    keys = []
    for part in location:
        if isinstance(table, dict) and part in table:
            keys.append(str(part))
            table = table[part]
        elif isinstance(table, list) and isinstance(part, int) and part < len(table):
            keys += [str(part + 1)] * isinstance(table[part], dict)
            table = table[part]
    return ".".join(keys + [last for last in location[-1:] if missing and isinstance(last, str)])


def build(kind: type[Built], table: Any, place: str = "") -> Built:
    """Check a table against a dataclass and those within it. `place` is the table's own key."""
    adapter = _adapter(kind)  # type: ignore[arg-type]
    try:
        return adapter.validate_python([table])[0]
    except ValidationError as error:
        # A misspelt key explains a missing one, so it is reported first.
        fault = min(error.errors(), key=lambda each: each["type"] != "unexpected_keyword_argument")
        key = _key(fault["loc"][1:], table, fault["type"] == "missing")
        context = fault.get("ctx", {})
        key = ".".join(filter(None, (place, key)))
        if fault["type"] == "unexpected_keyword_argument":
            known = _known_keys(adapter.core_schema) - {fault["loc"][-1]}
            nearest = difflib.get_close_matches(str(fault["loc"][-1]).lower(), known, n=1)
            problem = "is not a key here" + "".join(f" (did you mean {each}?)" for each in nearest)
        elif fault["type"] == "missing":
            problem = "is missing" if isinstance(fault["loc"][-1], str) else "has too few numbers"
        elif fault["type"] == "value_error":
            key, problem = key and f"in {key},", str(context["error"])
        else:
            problem = f"= {fault['input']!r:.80} is wrong: {fault['msg'].lower()}"
        raise InputError(f"{key} {problem}".strip()) from error
