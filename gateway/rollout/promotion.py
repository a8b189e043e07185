"""Changes a mode through the gate."""

import asyncio
import json
import pickle
import sys
from dataclasses import dataclass

from gateway.authority import modes
from gateway.config.root import Config
from gateway.core import Gateway
from gateway.reconciler.rounds import catch_up
from gateway.refusals import Conflict, Unavailable
from gateway.rollout import gate
from gateway.store import tables
from gateway.store.transaction import Transaction
from shadow.modes import Mode, rank


@dataclass(frozen=True)
class Drilled:
    plays: dict[str, str | None]  # Why each failed, or None.
    unplayable: str | None  # Why nothing could be played.

    @property
    def failures(self) -> dict[str, str]:
        return {play: why for play, why in self.plays.items() if why}

    @property
    def passed(self) -> bool:
        return not self.unplayable and not self.failures


async def set_mode(
    gateway: Gateway, name: str, mode: Mode, actor: str, reason: str | None = None, force: bool = False
) -> None:
    """Raises Conflict, with a line for each thing that is lacking."""
    if force and not (reason or "").strip():
        raise Conflict("reason", "overriding the gate needs a reason")
    if not force and rank(mode) > rank(await gateway.store.read(modes.in_force, name)):
        await catch_up(gateway)
        standing = await gateway.store.read(gate.standing, name)
        _refuse_for(name, mode, standing.lacking(mode))
        if not standing.drilled:
            drilled = (await drill(gateway, [name], actor))[name]
            unplayable = [f"the drill cannot be played: {drilled.unplayable}"] if drilled.unplayable else []
            failed = [f"the drill failed at {play}: {why}" for play, why in drilled.failures.items()]
            _refuse_for(name, mode, unplayable + failed)
    await gateway.store.write(_change, name, mode, actor, reason, force)


def _change(tx: Transaction, name: str, mode: Mode, actor: str, reason: str | None, force: bool) -> None:
    """The gate is read again here, since a finding or a demotion may have come during the drill."""
    in_force, stored = modes.in_force(tx, name), tx.row(tables.modes, action=name)
    if stored and stored.mode == in_force == mode:
        return  # Setting it anew would make the demotion forget what it has seen since the promotion.
    if not force and rank(mode) > rank(in_force):
        standing = gate.standing(tx, name)
        undrilled = [] if standing.drilled else ["no drill has passed on the current config"]
        _refuse_for(name, mode, standing.lacking(mode) + undrilled)
    modes.change(tx, name, mode, actor, reason, force)


def _refuse_for(name: str, mode: Mode, lacks: list[str]) -> None:
    if lacks:
        raise Conflict("gate", "\n- ".join([f"{name} cannot step up to {mode}:", *lacks]))


async def drill(gateway: Gateway, names: list[str], actor: str) -> dict[str, Drilled]:
    """In a process of its own: a play makes policy time out, which must not touch a running server."""
    config, pipe = gateway.config, asyncio.subprocess.PIPE
    command = (sys.executable, "-P", "-m", "gateway.rehearsal.drill", *names)
    child = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe)
    output, errors = await child.communicate(pickle.dumps(config))
    if child.returncode:
        last_words = errors.decode(errors="replace").strip().rpartition("\n")[2]
        raise Unavailable("drill", f"the drill could not be run: {last_words}")
    results = {name: Drilled(**result) for name, result in json.loads(output).items()}
    await gateway.store.write(_keep, config, results, actor)
    return results


def _keep(tx: Transaction, config: Config, results: dict[str, Drilled], actor: str) -> None:
    for name, drilled in results.items():
        where = {"action": name, "config_digest": gate.config_digest(config)}
        tx.put(tables.drills, where, at=tx.now, passed=drilled.passed)
        facts = {"passed": drilled.passed, "failed": list(drilled.failures), "playable": not drilled.unplayable}
        tx.audit("drill.played", actor, tenant=config.actions[name].tenant, **where, **facts)
