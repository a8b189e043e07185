"""Builds the form that the model is asked to fill in, and checks what it gives back."""

import json
from dataclasses import dataclass
from typing import Any

Schema = dict[str, Any]
"""A JSON Schema document."""

_FLAGS = ("missing", "ambiguous")
# These are the keywords that all endpoints support. The caller later checks each value against the field's full limits.
_PORTABLE = ("type", "enum", "pattern", "format", "minimum", "maximum", "maxItems")


class ExtractionFailed(Exception):
    """The model gave no usable answer. The message says why, and quotes neither the mail nor the model."""


@dataclass(frozen=True)
class Extraction:
    summary: str
    values: dict[str, Any]  # The proposed payload, without the fields that the model left null.
    missing: list[str]
    ambiguous: list[str]


def schema_of(fields: dict[str, Schema]) -> Schema:
    """Returns the form's schema. Strict endpoints want every key required, so a value that is not given is null."""
    values = {name: {"anyOf": [_portable(field), {"type": "null"}]} for name, field in fields.items()}
    names = {"type": "string", "enum": list(fields)} if fields else {"type": "string"}
    flags = {flag: {"type": "array", "items": names, "maxItems": len(fields)} for flag in _FLAGS}
    return _closed({"summary": {"type": "string"}, "fields": _closed(values)} | flags)


def _closed(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def _portable(field: Schema) -> Schema:
    kept = {word: field[word] for word in _PORTABLE if word in field}
    return kept | {"items": _portable(field["items"])} if "items" in field else kept


def read(answer: str, fields: dict[str, Schema]) -> Extraction:
    """Checks the model's answer in full, since an endpoint may ignore the schema. May raise ExtractionFailed."""
    try:
        form = json.loads(answer, parse_float=str, object_pairs_hook=_without_repeats)  # Money is never a float.
    except (ValueError, RecursionError):
        raise ExtractionFailed("the model's answer is not JSON") from None
    match form:
        case {"summary": str(summary), "fields": dict(values), "missing": list(missing), "ambiguous": list(ambiguous)}:
            named = [*values, *missing, *ambiguous]
            if len(form) > 2 + len(_FLAGS) or not all(isinstance(name, str) and name in fields for name in named):
                raise ExtractionFailed("the model's answer has a field that the action does not have")
            given = {name: value for name, value in values.items() if value is not None}
            return Extraction(
                summary=summary, values=given, missing=sorted(set(missing)), ambiguous=sorted(set(ambiguous))
            )
    raise ExtractionFailed("the model's answer does not follow the schema")


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ExtractionFailed("the model's answer gives a field twice")
    return found
