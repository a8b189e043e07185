"""Claims what is due, hands it to its target, and settles it."""

import asyncio
import logging
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from gateway.approvals import files, lifecycle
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
        request = await self._store.glance(lifecycle.find, request_id)
        if request.state == State.UNKNOWN:
            claim = await self._clear_up(request, await self._store.read(lifecycle.current, request))
        else:
            claim = await self._store.jot(claiming.claim, request_id, await self._state_of(request))
        if claim:
            self._leased.add(request_id)
            try:
                await self._hand_over(claim)
            finally:
                self._leased.discard(request_id)

    async def _state_of(self, request: Request) -> dict[str, Any]:
        action = self._gateway.config.actions.get(request.action)
        if action is None or action.state is None:
            return {}
        version = await self._store.read(lifecycle.current, request)
        return await look_up_state(self._gateway, action, version.payload)

    def _target(self, action: str, mailbox: str | None, mode: str) -> Target | None:
        if mode == Mode.DRAFT_ONLY:
            return self._gateway.targets.drafts(mailbox or "")
        return self._gateway.targets.target(action, mailbox)

    async def _hand_over(self, claim: Claim) -> None:
        request_id, result = claim.order.request_id, await self._run(claim)
        if result is None:
            await self._record(claim, lambda tx: settling.mail_draft(tx, request_id, claim.attempt))
        else:
            await self._record(claim, lambda tx: settling.settle(tx, request_id, claim.attempt, result))

    async def _run(self, claim: Claim) -> Result | None:
        """None for a draft that has no folder to go to."""
        has_files = files.named_in(claim.order.payload)
        try:
            target = self._target(claim.order.action, claim.mailbox, claim.mode)
            order = await self._store.read(files.attached, claim.order) if has_files else claim.order
        except ConfigError as error:
            return NotDone(str(error), temporary=True)
        except sa.exc.OperationalError:
            return NotDone("its attachments could not be read", temporary=True)
        if order is None:
            return NotDone("a stored attachment is not the one that was approved", temporary=False)
        try:
            return await target.run(order) if target else None
        except Exception as error:
            log.exception("the target failed", extra={"request_id": order.request_id})
            return Doubtful(f"the target failed: {type(error).__name__}")

    async def _record(self, claim: Claim, settle: Callable[[Transaction], object]) -> None:
        """The result exists only here, so it is worth waiting for a database that is away."""
        self._leased.discard(claim.order.request_id)
        for _ in range(_SETTLE_TRIES):
            try:
                await self._store.jot(settle)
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
