"""Claims what is due, hands it to its target, and settles it."""

import asyncio
import logging
from collections.abc import Callable

import sqlalchemy as sa

from gateway.approvals import lifecycle
from gateway.config.values import ConfigError
from gateway.connections.resources import look_up_state
from gateway.core import Gateway
from gateway.execution import claiming, settling
from gateway.execution.claiming import Claim
from gateway.execution.pump import Pump
from gateway.store import tables
from gateway.store.records import Request, State, Version
from gateway.store.transaction import Transaction
from outbound.targets.interface import Doubtful, NotDone, Result, Target
from shadow.modes import Mode

log = logging.getLogger(__name__)

_SETTLE_TRIES = 30


class Sender:
    def __init__(self, gateway: Gateway) -> None:
        self._gateway, self._store = gateway, gateway.store
        self._leased: set[str] = set()

    async def run(self) -> None:
        await Pump(self._gateway, "sender", tables.requests, self.handle, lambda: list(self._leased)).run()

    async def handle(self, request_id: str) -> None:
        request, version = await self._store.read(_current, request_id)
        if request.state == State.UNKNOWN:
            claim = await self._clear_up(request, version)
        else:
            action = self._gateway.config.actions.get(request.action)
            fresh = action and request.state == State.APPROVED
            state = await look_up_state(self._gateway, action, version.payload) if action and fresh else {}
            claim = await self._store.write(claiming.claim, request_id, state)
        if claim:
            self._leased.add(request_id)
            try:
                await self._hand_over(claim)
            finally:
                self._leased.discard(request_id)

    def _target(self, action: str, mailbox: str | None, mode: str) -> Target | None:
        if mode == Mode.DRAFT_ONLY:
            return self._gateway.targets.drafts(mailbox or "")
        return self._gateway.targets.target(action, mailbox)

    async def _hand_over(self, claim: Claim) -> None:
        order = claim.order
        result: Result
        try:
            target = self._target(order.action, claim.mailbox, claim.mode)
        except ConfigError as error:
            result = NotDone(str(error), temporary=True)
        else:
            if target is None:
                await self._record(claim, lambda tx: settling.mail_draft(tx, order.request_id, claim.attempt))
                return
            try:
                result = await target.run(order)
            except Exception as error:
                log.exception("the target failed", extra={"request_id": order.request_id})
                result = Doubtful(f"the target failed: {type(error).__name__}")
        await self._record(claim, lambda tx: settling.settle(tx, order.request_id, claim.attempt, result))

    async def _record(self, claim: Claim, settle: Callable[[Transaction], object]) -> None:
        """The result exists only here, so it is worth waiting for a database that is away."""
        self._leased.discard(claim.order.request_id)
        for _ in range(_SETTLE_TRIES):
            try:
                await self._store.write(settle)
                return
            except sa.exc.OperationalError:
                log.exception("a result cannot be stored yet", extra={"request_id": claim.order.request_id})
                await asyncio.sleep(1)

    async def _clear_up(self, request: Request, version: Version) -> Claim | None:
        """An `unknown` request is looked up, or else repeated where that is safe, or else left to a person."""
        last = await self._store.read(settling.last_try, request)
        target = self._doubted_target(request, version, last.mode)
        if target:
            order = await self._store.read(claiming.order_of, request, version)
            if found := await target.look_up(order, last.reference):
                await self._store.write(settling.looked_up, request.id, last.attempt, found)
                return None
        return await self._store.write(claiming.claim_repeat, request.id, target.deduplicates_for if target else 0)

    def _doubted_target(self, request: Request, version: Version, mode: str) -> Target | None:
        config = self._gateway.config
        action = config.actions.get(request.action)
        if action is None or action.target != version.content["target"] or action.target == "caller":
            return None
        if version.mailbox and version.mailbox not in config.mailboxes:
            return None
        try:
            return self._target(request.action, version.mailbox, mode)
        except ConfigError:
            return None


def _current(tx: Transaction, request_id: str) -> tuple[Request, Version]:
    request = lifecycle.find(tx, request_id)
    return request, lifecycle.current(tx, request)
