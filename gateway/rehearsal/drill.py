"""Plays the drill. As a program, for gateway.rollout.promotion: a pickled config in, the results as JSON out."""

import asyncio
import contextlib
import json
import pickle
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from gateway.config.root import Config
from gateway.policy.case import Requester, requester_of
from gateway.refusals import Refusal
from gateway.rehearsal.plays import PLAYS
from gateway.rehearsal.stage import ACTOR, Failed, Stage
from gateway.targets.known import TARGET_KINDS
from shadow.modes import Mode


async def play(config: Config, names: Iterable[str], plays: Iterable[str] = PLAYS) -> dict[str, dict[str, Any]]:
    """For each action: why each play failed, or None; and why none could be played, or None."""
    results = {}
    with tempfile.TemporaryDirectory(prefix="signoff-drill-") as folder:
        async with contextlib.aclosing(Stage(config, Path(folder))) as stage:
            for name in config.actions:
                await stage.set_mode(Mode.APPROVAL_ONLY, name)
            for name in names:
                stage.action = name
                unplayable = await _cast(stage)
                failures = {} if unplayable else {title: await _failure(stage, title) for title in plays}
                results[name] = {"plays": failures, "unplayable": unplayable}
    return results


def _requesters(config: Config, name: str) -> Iterator[tuple[Requester, str]]:
    """Who can propose it, each with a mailbox if it is a mail."""
    action = config.actions[name]
    ids = [f"agent:{agent}" for agent in config.agents]
    ids += [f"workflow:{key}" for key, workflow in config.workflows.items() if workflow.action == name]
    ids += [ACTOR] if any(other.undo == name for other in config.actions.values()) else []
    for requester in (requester_of(config, each, action) for each in ids):
        if requester.may_request(action):
            yield from (
                (requester, mailbox)
                for mailbox in (requester.mailboxes if TARGET_KINDS[action.target].sends_mail else [""])
            )


async def _cast(stage: Stage) -> str | None:
    """Finds a requester whose proposals get to an approver, or says why there is none."""
    obstacle = "no agent or workflow may propose it"
    for requester, mailbox in _requesters(stage.config, stage.action):
        stage.requester, stage.mailbox = requester, mailbox
        try:
            request = await stage.propose()
        except Refusal as refusal:
            obstacle = f"a sample proposal is refused: {refusal.detail}"
            continue
        if request.state != "manual":
            return None
        obstacle = f"its requests go to the manual queue: {request.detail}"
    return obstacle


async def _failure(stage: Stage, title: str) -> str | None:
    try:
        await stage.set_mode(Mode.APPROVAL_ONLY)
        await PLAYS[title](stage)
    except Failed as failure:
        return str(failure)
    except Exception as error:
        return f"it broke off with {type(error).__name__}: {error}"
    finally:
        stage.world.notices.clear()
    return None


if __name__ == "__main__":
    print(json.dumps(asyncio.run(play(pickle.load(sys.stdin.buffer), sys.argv[1:]))))
