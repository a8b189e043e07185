"""A payload as the controls of a form, and a posted form as changes. The policy checks the values, not this."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

from gateway.config.actions import Action, FieldSpec
from gateway.content import Payload
from gateway.targets.known import TARGET_KINDS

_TRUTHS = {"true": True, "false": False}
_LONGEST_ON_ONE_LINE = 80


@dataclass(frozen=True)
class Control:
    field_name: str
    spec: FieldSpec
    text: str  # The stored value, as a browser sends it back when nobody touches it.
    kind: str  # lines, choice, or the scalar type of a one-line input.
    choices: list[str] = field(default_factory=list)

    @property
    def name(self) -> str:
        """Apart from the form's own fields: an action may well have one called `check`."""
        return f"field.{self.field_name}"

    def is_changed_in(self, fields: dict[str, str]) -> bool:
        return fields.get(self.name, self.text) != self.text


def controls(action: Action, payload: Payload) -> list[Control]:
    kind = TARGET_KINDS[action.target]
    editable = kind.editable_fields(action)
    return [_control(name, spec, payload.get(name), kind.text_field) for name, spec in editable.items()]


def _control(name: str, spec: FieldSpec, value: object, text_field: str | None) -> Control:
    text = re.sub(r"\r\n?", "\n", "\n".join(map(_text, value)) if isinstance(value, list) else _text(value))
    if spec.type in ("boolean", "enum"):
        return Control(name, spec, text, "choice", [""] * (not spec.required) + (spec.values or list(_TRUTHS)))
    is_long = name == text_field if text_field else "\n" in text or len(text) > _LONGEST_ON_ONE_LINE
    return Control(name, spec, text, "lines" if is_long or spec.type == "list" else spec.type)


def _text(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def changes(shown: list[Control], fields: dict[str, str]) -> Payload:
    """Only what the person changed, so that a value which a form cannot carry exactly is not changed in passing."""
    return {
        control.field_name: _value(control.spec, fields[control.name])
        for control in shown
        if control.is_changed_in(fields)
    }


def _value(spec: FieldSpec, text: str) -> Any:
    if not text.strip() and not spec.required:
        return None
    if spec.type == "list":
        return [_scalar(spec, line.strip()) for line in text.split("\n") if line.strip()]
    return _scalar(spec, text)


def _scalar(spec: FieldSpec, text: str) -> object:
    """What cannot be read stays text, which the payload's check then refuses by the field's name."""
    if spec.scalar in ("string", "enum"):
        return text
    plain = unicodedata.normalize("NFKC", text).strip()
    if spec.scalar == "integer" and re.fullmatch("-?[0-9]{1,18}", plain):
        return int(plain)
    return _TRUTHS.get(plain.lower(), plain) if spec.scalar == "boolean" else plain
