"""All that policy may look at, gathered before it runs."""

from dataclasses import dataclass, field
from typing import Any

from gateway.config.actions import Action
from gateway.config.root import Config
from gateway.policy.payloads import Payload


@dataclass(frozen=True)
class Requester:
    id: str  # agent:NAME, workflow:NAME or operator:NAME
    tenant: str
    roles: list[str]
    mailboxes: list[str]
    makers: list[str] = field(default_factory=list)
    per_minute: int | None = None
    max_open: int | None = None

    def may_request(self, action: Action) -> bool:
        return action.tenant == self.tenant and not set(action.requesters).isdisjoint(self.roles)


def requester_of(config: Config, requester_id: str, action: Action | None = None) -> Requester:
    """Who this is by today's config. One that has left it has no roles."""
    kind, _, name = requester_id.partition(":")
    if kind == "agent" and (agent := config.agents.get(name)):
        makers = [agent.operator] if agent.operator else []
        rates = (agent.per_minute, agent.max_open)
        return Requester(requester_id, agent.tenant, agent.roles, agent.mailboxes, makers, *rates)
    workflow = config.workflows.get(name) if kind == "workflow" else None
    if workflow and (own := config.actions.get(workflow.action)):
        return Requester(requester_id, own.tenant, own.requesters, [workflow.mailbox])
    if kind == "operator" and action:
        return Requester(requester_id, action.tenant, action.requesters, [], [name] if name in config.people else [])
    return Requester(requester_id, "", [], [])


@dataclass(frozen=True)
class Source:
    """The mail that a request answers, as the gateway itself read it."""

    mailbox: str
    message_id: str  # The reading interface's id.
    digest: str  # Of the raw mail.
    sender: str
    verified: bool
    participants: list[str]  # From, To and Cc, in lower case.
    internet_id: str | None
    references: list[str]
    received_at: int = 0  # By the mailbox's clock; 0 if it does not say.


@dataclass(frozen=True)
class Use:
    """One run that counts against the limits."""

    at: float
    amounts: dict[str, str]


@dataclass(frozen=True)
class History:
    uses: list[Use] = field(default_factory=list)
    asked_before: bool = False
    earlier_action: str | None = None  # One that ran on the same resource or source.
    recent: int = 0  # The requester's proposals in this hour and the last.
    usual: float | None = None  # Its mean for an active hour; None without a day of history.
    borrowed_from: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Scan:
    """What reading all of the payload's text has found."""

    sensitive: str
    borrowed_from: list[str]


@dataclass(frozen=True)
class Case:
    config: Config
    action: Action
    requester: Requester
    payload: Payload
    now: float
    source: Source | None = None
    before: dict[str, Any] | None = None  # The resource's state.
    history: History = field(default_factory=History)
    fault: str | None = None  # Why something that policy needs could not be had.
    scan: Scan | None = None  # Made beforehand. Without it, the rules read the text themselves.
