"""What a step up in mode needs, and what of it an action has. It only reads, in a time that history does not change."""

from dataclasses import dataclass
from typing import Any

from gateway.authority import modes
from gateway.config.root import Config
from gateway.keyring import digest
from gateway.measures import samples
from gateway.reconciler import findings
from gateway.store import tables
from gateway.store.transaction import Transaction
from shadow import gate
from shadow.measures import Measure, percent
from shadow.modes import Mode, rank


@dataclass(frozen=True)
class Standing:
    mode: Mode  # In force.
    note: str | None  # Why that is not the mode that an operator last set.
    threshold: float
    evidence: Measure  # Wrong of judged, since the last demotion, under limits at least as wide as today's.
    clean_needed: int | None  # None if no number would do.
    lacks_for_auto: list[str]
    unresolved: int
    drilled: bool | None  # Whether it passed under this config; None if it has not been played.

    def lacking(self, wanted: Mode) -> list[str]:
        """All but the drill, which is played when it is the last thing that lacks."""
        if rank(wanted) <= rank(self.mode):
            return []
        fail_opens = [f"unresolved fail-opens: {self.unresolved}; see `signoff findings list`"] * bool(self.unresolved)
        return fail_opens + (self.lacks_for_auto if wanted == Mode.AUTO else [])

    def as_json(self) -> dict[str, Any]:
        bound = {"upper95": self.evidence.upper95, "threshold": self.threshold, "clean_needed": self.clean_needed}
        return {
            "mode": self.mode,
            "note": self.note,
            "evidence": self.evidence.as_json() | bound,
            "unresolved_fail_opens": self.unresolved,
            "drill_passed": self.drilled,
            "lacking_for_auto": self.lacking(Mode.AUTO),
        }


def config_digest(config: Config) -> str:
    """Of the settings, not of the file: comments and layout do not call for a new drill. It holds no secret."""
    return digest(repr(config))


def standing(tx: Transaction, name: str) -> Standing:
    action, mode = tx.config.actions[name], modes.in_force(tx, name)
    counted, set_aside = samples.totals(tx, name)
    latest = samples.latest(tx, name, samples.starts_at(tx, name))
    needed = gate.clean_needed(counted.count, counted.of, latest, action.threshold)
    if action.risk == "high":
        lacks = ["its risk is high, and high risk never runs unasked"]
    elif action.auto is None:
        lacks = ["it has no `auto` limits, so nothing would run unasked"]
    elif gate.earns_autonomy(counted.count, counted.of, latest, action.threshold):
        lacks = []
    else:
        lacks = [_shortfall(counted, latest, action.threshold, needed)]
        if set_aside:
            lacks.append(f"{set_aside} earlier decisions do not count: today's limits are wider than theirs")
        if samples.starts_at(tx, name):
            lacks.append("decisions from before the last automatic demotion do not count")
    drill = tx.row(tables.drills, action=name, config_digest=config_digest(tx.config))
    safety = (findings.unresolved(tx, name), drill.passed if drill else None)
    return Standing(mode, _note(tx, name, mode), action.threshold, counted, needed, lacks, *safety)


def _shortfall(counted: Measure, latest: list[bool], threshold: float, needed: int | None) -> str:
    if not counted.of:
        found = "no request that would run unasked has been judged"
    elif (counted.upper95 or 0) < threshold and (bad := gate.breached_window(latest, threshold)):
        found = f"{bad[0]} of the last {bad[1]} judged were wrong"
    else:
        found = f"{counted.count} of {counted.of} judged were wrong, so it may be as high as {counted.upper95:.2%}"
    remedy = {None: "no number of decisions", 1: "1 more clean decision"}.get(needed, f"{needed} more clean decisions")
    return f"the false-action rate is not shown to be under {percent(threshold)}: {found}; {remedy} would do"


def _note(tx: Transaction, name: str, in_force: Mode) -> str | None:
    stored, demotion = tx.row(tables.modes, action=name), tx.row(tables.demotions, action=name)
    if stored and stored.mode != in_force:
        return (
            f"its promotion to {stored.mode} is suspended, because the `auto` limits are wider than they were; "
            "narrow them again, or promote it anew on evidence under the wider ones"
        )
    if stored and demotion and demotion.at == stored.changed_at and in_force == Mode.APPROVAL_ONLY:
        return f"demoted automatically: {demotion.cause}"
    return None
