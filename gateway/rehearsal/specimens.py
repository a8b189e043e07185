"""Makes valid payloads for any registered action. They are inside its `auto` limits wherever its fields allow that."""

import base64
import math
from datetime import date, timedelta
from decimal import ROUND_CEILING, Decimal

from gateway.config.actions import Action, Auto, FieldSpec
from gateway.content import Payload
from gateway.targets.known import TARGET_KINDS


def payload(action: Action, mailbox: str, serial: int) -> Payload:
    """Each serial number gives another payload, as far as the fields have room for one."""
    auto = action.auto or Auto()
    if TARGET_KINDS[action.target].sends_mail:
        domain = (auto.recipient_domains or ["drill.example"])[0]
        text = {"subject": f"Drill {serial}", "body": f"This is message {serial} of a drill.\n"}
        return {"mailbox": mailbox, "to": [f"someone@{domain}"]} | text
    values = {name: _value(name, spec, auto, serial) for name, spec in action.fields.items()}
    return {name: [value] if action.fields[name].type == "list" else value for name, value in values.items()}


def attachment(text: str) -> Payload:
    return {"filename": "notes.txt", "content_type": "text/plain", "content": base64.b64encode(text.encode()).decode()}


def _value(name: str, spec: FieldSpec, auto: Auto, serial: int) -> object:
    match spec.scalar:
        case "integer" | "decimal":
            return _number(spec, auto.min.get(name), auto.max.get(name), serial)
        case "boolean":
            return serial % 2 == 0
        case "enum":
            values = [value for value in spec.values or [] if value in auto.one_of.get(name, [value])] or spec.values
            return (values or [])[serial % len(values or [])]
        case "date":
            return (date(2030, 1, 1) + timedelta(serial)).isoformat()
        case "email":
            return f"someone{serial}@drill.example"
    allowed = [value for value in auto.one_of.get(name, []) if isinstance(value, str) and value.strip()]
    text = allowed[serial % len(allowed)] if allowed else f"drill-{serial}"
    return text[-spec.max_length :]


def _number(spec: FieldSpec, floor: Decimal | None, ceiling: Decimal | None, serial: int) -> int | str:
    """Chooses a number that fits both the field and the `auto` limits, or else one that fits the field alone."""

    def between(lows: list[Decimal | None], highs: list[Decimal | None]) -> Decimal | None:
        """Prefers a whole number. Returns None if no number of the field's type lies between all the limits."""
        high = min((limit for limit in highs if limit is not None), default=None)
        usual = Decimal(1) if high is None else min(Decimal(1), high)
        low = max((limit for limit in lows if limit is not None), default=usual)
        first, last = math.ceil(low), math.ceil(low) + 1000 if high is None else math.floor(high)
        if first <= last:
            return Decimal(first + serial % (last - first + 1))
        fraction = low
        if spec.places is not None:
            fraction = fraction.quantize(Decimal(1).scaleb(-spec.places), ROUND_CEILING)
        return fraction if spec.scalar == "decimal" and high is not None and fraction <= high else None

    inside = between([spec.min, floor], [spec.max, ceiling])
    number = (between([spec.min], [spec.max]) if inside is None else inside) or Decimal(0)
    return int(number) if spec.scalar == "integer" else f"{number:f}"
