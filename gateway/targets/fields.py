"""Targets whose payload is the fields that the action declares in the config."""

import re
from collections.abc import Iterator
from datetime import date
from decimal import Decimal

from gateway.config.actions import Action, FieldSpec, ScalarType
from gateway.config.values import checked_address, suggestion
from gateway.content import Content, Payload, values_of
from gateway.refusals import MOST_PROBLEMS, FieldProblem, safe_field_name
from gateway.targets.interface import Checked, InvalidPayload, JsonSchema, Labels, TargetKind

DECIMAL = r"-?(0|[1-9][0-9]{0,17})(\.[0-9]{1,18})?"
_LARGEST_INTEGER = 2**53 - 1  # Past it, JavaScript receivers would read another number.


class WithFields(TargetKind):
    own_keys = frozenset(
        {"resource", "fields", "state", "timeout"}
        | {f"auto.{key}" for key in ("min", "max", "one_of", "sum_per_hour", "sum_per_day", "state", "irreversible")}
    )

    def config_errors(self, action: Action) -> Iterator[str]:
        if action.state and not action.resource:
            yield "state needs resource, the field that names what is acted on"
        if action.auto and action.auto.state and not action.state:
            yield "auto.state needs state.url"

    def check(self, action: Action, given: Payload, kept: dict[str, bytes] | None = None) -> Checked:
        return Checked(_fields(action.fields, given), {})

    def still_takes(self, action: Action, payload: Payload) -> bool:
        try:
            return _fields(action.fields, payload) == payload
        except InvalidPayload:
            return False

    def schema(self, action: Action) -> JsonSchema:
        return {
            "type": "object",
            "properties": {name: _field_schema(spec) for name, spec in action.fields.items()},
            "required": [name for name, spec in action.fields.items() if spec.required],
            "additionalProperties": False,
        }

    def editable_fields(self, action: Action) -> dict[str, FieldSpec]:
        """All but the resource, since another resource is another request."""
        return {name: spec for name, spec in action.fields.items() if name != action.resource}

    def labels(self, content: Content) -> Labels:
        resource = content["resource"]
        others = (f"{name} {value}" for name, value in content["payload"].items() if value != resource)
        return Labels(str(resource or content["action"]), ", ".join(others))

    def texts(self, action: Action, payload: Payload) -> list[str]:
        return _values_of_type(action, payload, "string")

    def addresses(self, action: Action, payload: Payload) -> list[str]:
        return _values_of_type(action, payload, "email")


def _values_of_type(action: Action, payload: Payload, scalar: ScalarType) -> list[str]:
    return [text for name, spec in action.fields.items() if spec.scalar == scalar for text in values_of(payload, name)]


def storable(text: str) -> str:
    if re.search("[\x00\ud800-\udfff]", text):
        raise ValueError("must not hold NUL or half of a surrogate pair")
    return text


def _fields(specs: dict[str, FieldSpec], given: Payload) -> Payload:
    problems = [
        FieldProblem(safe_field_name(name), f"is not a known field; {suggestion(name[:64], specs)}")
        for name in [name for name in given if name not in specs][:MOST_PROBLEMS]
    ]
    payload = {}
    for name, spec in specs.items():
        value = given.get(name)
        if value is None or (spec.required and isinstance(value, str) and not value.strip()):
            if spec.required:
                problems.append(FieldProblem(name, "is required", missing=True))
            continue
        try:
            payload[name] = _list(spec, value) if spec.type == "list" else _scalar(spec, value)
        except ValueError as error:
            problems.append(FieldProblem(name, str(error)))
    if problems:
        raise InvalidPayload(problems)
    return payload


def _list(spec: FieldSpec, value: object) -> list[object]:
    if not isinstance(value, list) or len(value) > spec.max_items:
        raise ValueError(f"must be a list of at most {spec.max_items} items")
    return [_scalar(spec, item) for item in value]


def _scalar(spec: FieldSpec, value: object) -> object:
    match spec.scalar, value:
        case "boolean", bool():
            return value
        case "integer", int() if not isinstance(value, bool) and abs(value) <= _LARGEST_INTEGER:
            return value
        case "decimal", str() if re.fullmatch(DECIMAL, value):
            if spec.places is not None and len(value.partition(".")[2].rstrip("0")) > spec.places:
                raise ValueError(f"must have at most {spec.places} decimal places")
            return value
        case "string", str() if len(value) <= spec.max_length:
            return storable(value)
        case "enum", str() if value in (spec.values or []):
            return value
        case "date", str() if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
            return date.fromisoformat(value).isoformat()
        case "email", str():
            return checked_address(value)
    expected = {
        "boolean": "true or false",
        "integer": "a whole number",
        "decimal": 'a decimal number in a string, such as "19.95"',
        "string": f"a string of at most {spec.max_length} characters",
        "enum": f"one of {', '.join(spec.values or [])}",
        "date": "a date such as 2027-01-31",
        "email": "an email address",
    }
    raise ValueError(f"must be {expected[spec.scalar]}")


def _field_schema(spec: FieldSpec) -> JsonSchema:
    bounds = {word: limit for word, limit in (("minimum", spec.min), ("maximum", spec.max)) if limit is not None}
    scalars: dict[str, JsonSchema] = {
        "string": {"type": "string", "maxLength": spec.max_length},
        "integer": {"type": "integer"} | {word: int(limit) for word, limit in bounds.items()},
        "decimal": {"type": "string", "pattern": f"^{DECIMAL}$"},
        "boolean": {"type": "boolean"},
        "enum": {"type": "string", "enum": spec.values},
        "date": {"type": "string", "format": "date"},
        "email": {"type": "string", "format": "email"},
    }
    field = scalars[spec.scalar]
    if spec.type == "list":
        field = {"type": "array", "items": field, "maxItems": spec.max_items}
    # JSON Schema has no bounds for a number in a string, so a decimal's are told in words.
    notes = [spec.description, *(f"{word} {limit}" for word, limit in bounds.items() if spec.scalar == "decimal")]
    return field | ({"description": "; ".join(filter(None, notes))} if any(notes) else {})


def by_value(action: Action, payload: Payload) -> Payload:
    """The payload in a form for finding repeats, in which 19.10 and 19.1 are one amount."""
    decimals = [name for name, spec in action.fields.items() if spec.scalar == "decimal" and name in payload]
    return payload | {name: [Decimal(v).as_integer_ratio() for v in values_of(payload, name)] for name in decimals}
