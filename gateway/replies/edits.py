"""The text of an edit by reply, as changes to a payload."""

import json
from typing import Any

from gateway.config.root import Config
from gateway.content import Payload
from gateway.store.records import Version
from inbound.replies.reading import Reading

_MOST_FIELDS = 100


def changes_of(config: Config, version: Version, reading: Reading) -> Payload:
    """A mail's new body; for any other action, lines of `field: value`. Policy refuses what does not fit."""
    if text_field := version.kind.text_field:
        return {text_field: f"{reading.detail}\n"}
    action = config.actions.get(version.action)
    fields = {name.lower(): name for name in (*(action.fields if action else ()), *version.payload)}
    changes: Payload = {}
    for number, line in enumerate(reading.detail.split("\n", _MOST_FIELDS)):
        name, _, value = (piece.strip() for piece in line.replace("：", ":", 1).partition(":"))
        # From the first thanks, name or blank line on, a line that names no field is the writer's signature.
        if number < reading.edit_lines or name.lower() in fields:
            name = fields.get(name.lower(), name)
            changes[name] = value if isinstance(version.payload.get(name, ""), str) else _typed(value)
    return changes


def _typed(value: str) -> Any:
    try:
        return json.loads(value, parse_float=str, parse_constant=str)
    except (ValueError, RecursionError):
        return value
