"""Says what an action still needs for a step up in mode. It only reads, and a long history does not slow it."""

from dataclasses import dataclass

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
class Assessment:
    """All that the gate weighs about one action."""

    mode: Mode  # The mode in force.
    note: str | None  # Why that is not the mode that an operator last set.
    threshold: float
    evidence: Measure  # The wrong samples since the last demotion, under limits at least as wide as today's.
    clean_needed: int | None  # How many more must be judged right. It is None if no number would do.
    why_not_auto: list[str]  # Why its risk, its limits or its evidence do not let it run unasked.
    unresolved_fail_opens: int
    drill_passed: bool | None  # It is None if no drill has been played under this config.

    def obstacles(self, wanted: Mode) -> list[str]:
        """What stands in the way of this mode. The drill is left out, since it is played once nothing else does."""
        if rank(wanted) <= rank(self.mode):
            return []
        found = []
        if self.unresolved_fail_opens:
            found.append(f"unresolved fail-opens: {self.unresolved_fail_opens}; see `signoff findings list`")
        if wanted == Mode.AUTO:
            found += self.why_not_auto
        return found

    def as_json(self) -> dict[str, object]:
        bound = {"upper95": self.evidence.upper95, "threshold": self.threshold, "clean_needed": self.clean_needed}
        return {
            "mode": self.mode,
            "note": self.note,
            "evidence": self.evidence.as_json() | bound,
            "unresolved_fail_opens": self.unresolved_fail_opens,
            "drill_passed": self.drill_passed,
            "lacking_for_auto": self.obstacles(Mode.AUTO),
        }


def config_digest(config: Config) -> str:
    """A digest of the settings, which hold no secret. A change to the file's comments or layout needs no new drill."""
    return digest(repr(config))


def assess(tx: Transaction, name: str) -> Assessment:
    action, mode = tx.config.actions[name], modes.in_force(tx, name)
    counted, set_aside = samples.totals(tx, name)
    demoted_at = samples.last_demoted_at(tx, name)
    latest = samples.latest(tx, name, demoted_at)
    needed = gate.clean_needed(counted.count, counted.of, latest, action.threshold)
    if action.risk == "high":
        why_not_auto = ["its risk is high, and high risk never runs unasked"]
    elif action.auto is None:
        why_not_auto = ["it has no `auto` limits, so nothing would run unasked"]
    elif gate.earns_autonomy(counted.count, counted.of, latest, action.threshold):
        why_not_auto = []
    else:
        why_not_auto = [_shortfall(counted, latest, action.threshold, needed)]
        if set_aside:
            why_not_auto.append(f"{set_aside} earlier decisions do not count: today's limits are wider than theirs")
        if demoted_at:
            why_not_auto.append("decisions from before the last automatic demotion do not count")
    drill = tx.row(tables.drills, action=name, config_digest=config_digest(tx.config))
    return Assessment(
        mode=mode,
        note=_why_mode_differs(tx, name, mode),
        threshold=action.threshold,
        evidence=counted,
        clean_needed=needed,
        why_not_auto=why_not_auto,
        unresolved_fail_opens=findings.count_unresolved(tx, name),
        drill_passed=drill.passed if drill else None,
    )


def _shortfall(counted: Measure, latest: list[bool], threshold: float, needed: int | None) -> str:
    if not counted.of:
        found = "no request that would run unasked has been judged"
    elif (counted.upper95 or 0) < threshold and (window := gate.breached_window(latest, threshold)):
        found = f"{window.wrong} of the last {window.judged} judged were wrong"
    else:
        found = f"{counted.count} of {counted.of} judged were wrong, so it may be as high as {counted.upper95:.2%}"
    remedy = {None: "no number of decisions", 1: "1 more clean decision"}.get(needed, f"{needed} more clean decisions")
    return f"the false-action rate is not shown to be under {percent(threshold)}: {found}; {remedy} would do"


def _why_mode_differs(tx: Transaction, name: str, in_force: Mode) -> str | None:
    stored, demotion = tx.row(tables.modes, action=name), tx.row(tables.demotions, action=name)
    if stored and stored.mode != in_force:
        return (
            f"its promotion to {stored.mode} is suspended, because the `auto` limits are wider than they were; "
            "narrow them again, or promote it anew on evidence under the wider ones"
        )
    if stored and demotion and demotion.at == stored.changed_at and in_force == Mode.APPROVAL_ONLY:
        return f"demoted automatically: {demotion.cause}"
    return None
