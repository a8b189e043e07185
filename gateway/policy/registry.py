"""An action as requesters see it: its description and the JSON Schema of its payload."""

from typing import Any

from gateway.config.actions import Action, FieldSpec
from gateway.config.root import Config
from gateway.policy.case import Requester
from gateway.policy.payloads import DECIMAL, MailPayload


def schema(action: Action) -> dict[str, Any]:
    if action.target == "mail":
        return MailPayload.model_json_schema()
    return {
        "type": "object",
        "properties": {name: _field_schema(spec) for name, spec in action.fields.items()},
        "required": [name for name, spec in action.fields.items() if spec.required],
        "additionalProperties": False,
    }


def _field_schema(spec: FieldSpec) -> dict[str, Any]:
    bounds = {word: limit for word, limit in (("minimum", spec.min), ("maximum", spec.max)) if limit is not None}
    scalars: dict[str, dict[str, Any]] = {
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


def described(name: str, action: Action) -> dict[str, Any]:
    public = {"target", "risk", "quorum", "ttl", "description", "consequences", "undo", "resource"}
    return {"name": name} | action.model_dump(include=public) | {"payload_schema": schema(action)}


def open_to(config: Config, requester: Requester) -> dict[str, Action]:
    return {name: action for name, action in config.actions.items() if requester.may_request(action)}
