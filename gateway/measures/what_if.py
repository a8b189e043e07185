"""Replays history under another config: what would have run unasked, and what people said of that."""

from collections import deque
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from gateway.config.root import Config
from gateway.content import Effect, Source
from gateway.policy import limits, rules
from gateway.policy.case import Case, History, Use, requester_of
from gateway.store import tables
from gateway.store.transaction import Transaction
from gateway.targets.known import TARGET_KINDS
from shadow.measures import Measure

# What these rules saw is not kept, and no limit changes it, so their findings carry over.
_CARRIED_OVER = {"fault", "once-asked", "burst", "second-action", "borrowed-content", "policy-error", "policy-timeout"}


@dataclass
class Replay:
    requests: int = 0
    unasked_then: int = 0
    unasked: int = 0
    judged: int = 0
    refused: int = 0
    uses: deque[Use] = field(default_factory=deque)

    def as_json(self) -> dict[str, Any]:
        wrong = Measure(self.refused, self.judged)
        return {
            "unasked_as_it_was": Measure(self.unasked_then, self.requests).as_json(),
            "unasked": Measure(self.unasked, self.requests).as_json(),
            "refused": wrong.as_json() | {"upper95": wrong.upper95},
        }


def replay(tx: Transaction, other: Config, names: list[str], since: float, until: float) -> dict[str, Replay]:
    """Each request as it was first proposed. Proposals that were denied were not kept, and are not replayed."""
    versions, requests, judgements = tables.versions.c, tables.requests.c, tables.judgements.c
    judged = sa.and_(judgements.request_id == requests.id, judgements.version == 1, judgements.kind != "complaint")
    facts = (versions.content, versions.reasons, versions.would_run, judgements.wrong)
    query = (
        sa.select(requests.action, requests.requester, requests.created_at, *facts)
        .join_from(tables.requests, tables.versions, sa.and_(versions.request_id == requests.id, versions.number == 1))
        .outerjoin(tables.judgements, judged)
        .where(requests.action.in_(names), requests.created_at >= since, requests.created_at < until)
        .order_by(requests.id)
    )
    replays = {name: Replay() for name in names}
    for row in tx.execute(query.execution_options(yield_per=200)):
        found = replays[row.action]
        found.requests += 1
        found.unasked_then += row.would_run
        if _would_run(other, row, found.uses):
            found.unasked += 1
            found.judged += row.wrong is not None
            found.refused += bool(row.wrong)
    return replays


def _would_run(config: Config, row: Any, uses: deque[Use]) -> bool:
    action, content = config.actions[row.action], row.content
    if content["target"] != action.target or any(reason["rule"] in _CARRIED_OVER for reason in row.reasons):
        return False
    if not TARGET_KINDS[action.target].still_takes(action, content["payload"]):
        return False
    while uses and uses[0].at <= row.created_at - limits.window(action):
        uses.popleft()
    case = Case(
        config=config,
        action=action,
        requester=requester_of(config, row.requester, action),
        payload=content["payload"],
        now=row.created_at,
        source=Source(**content["source"]) if content["source"] else None,
        before=content["before"],
        history=History(uses=list(uses)),
    )
    if runs := rules.evaluate(case).effect == Effect.RUN:
        uses.append(Use(row.created_at, limits.amounts(action, case.payload)))
    return runs
