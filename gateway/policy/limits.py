"""Rules that take a request out of the `auto` limits. Each gives the fact that does so, or nothing."""

from decimal import Decimal
from fractions import Fraction

from gateway.config.actions import Action, Auto
from gateway.config.values import domain_of
from gateway.content import Payload, values_of
from gateway.policy.case import Case, Use

HOUR, DAY = 3600, 86400
_NO_LIMITS = Auto()


def _auto(case: Case) -> Auto:
    return case.action.auto or _NO_LIMITS


def window(action: Action) -> int:
    """How many seconds of earlier runs the limits need to see."""
    auto = action.auto or _NO_LIMITS
    if auto.per_day is not None or auto.sum_per_day:
        return DAY
    return HOUR if auto.per_hour is not None or auto.sum_per_hour else 0


def amounts(action: Action, payload: Payload) -> dict[str, str]:
    numbers = [name for name, spec in action.fields.items() if spec.type in ("integer", "decimal")]
    return {name: str(payload[name]) for name in numbers if name in payload}


def no_limits(case: Case) -> str | None:
    return "auto" if case.kind.lacks_limits(case.action) else None


def high_risk(case: Case) -> str | None:
    return "high" if case.action.risk == "high" else None


def irreversible(case: Case) -> str | None:
    return "undo" if case.kind.is_irreversible(case.action) else None


def once_asked(case: Case) -> str | None:
    return "asked" if case.history.asked_before else None


def recipient_domains(case: Case) -> str | None:
    domains = _auto(case).recipient_domains
    return ", ".join(to for to in case.recipients if domains is not None and domain_of(to) not in domains)


def max_recipients(case: Case) -> str | None:
    most, count = _auto(case).max_recipients, len(case.recipients)
    return f"{count} > {most}" if most is not None and count > most else None


def not_in_source(case: Case) -> str | None:
    return ", ".join(to for to in case.recipients if case.source and to.lower() not in case.source.participants)


def reply_only(case: Case) -> str | None:
    if not _auto(case).reply_only:
        return None
    sender = case.source.sender if case.source and case.source.verified else None
    return ", ".join(to for to in case.recipients if to.lower() != sender)


def field_values(case: Case) -> str | None:
    auto, payload = _auto(case), case.payload
    # A field that is left out is outside its limit: the target's default for it could be anything.
    outside = [f"{n} > {most}" for n, most in auto.max.items() if n not in payload or Decimal(payload[n]) > most]
    outside += [f"{n} < {least}" for n, least in auto.min.items() if n not in payload or Decimal(payload[n]) < least]
    outside += [
        name
        for name, allowed in auto.one_of.items()
        if name not in payload or any(value not in allowed for value in values_of(payload, name))
    ]
    return ", ".join(outside)


def resource_state(case: Case) -> str | None:
    before = case.before or {}
    return ", ".join(name for name, allowed in _auto(case).state.items() if before.get(name) not in allowed)


def _uses(case: Case, seconds: int) -> list[Use]:
    return [use for use in case.history.uses if use.at > case.now - seconds]


def per_hour(case: Case) -> str | None:
    most = _auto(case).per_hour
    return str(most) if most is not None and len(_uses(case, HOUR)) >= most else None


def per_day(case: Case) -> str | None:
    most = _auto(case).per_day
    return str(most) if most is not None and len(_uses(case, DAY)) >= most else None


def sums(case: Case) -> str | None:
    own = amounts(case.action, case.payload)
    for seconds, ceilings in ((HOUR, _auto(case).sum_per_hour), (DAY, _auto(case).sum_per_day)):
        for name, most in ceilings.items():
            # By size, so that a negative amount makes no room.
            counted = [own, *(use.amounts for use in _uses(case, seconds))]
            if name not in own or sum(abs(Fraction(each.get(name, "0"))) for each in counted) > Fraction(most):
                return f"{name} > {most}"
    return None
