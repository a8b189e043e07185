"""What a version's hash covers: all that decides what will happen, with every name resolved."""

from dataclasses import asdict
from typing import Any

from gateway.config.root import Config
from gateway.policy.case import Case, Source
from gateway.policy.payloads import Payload


def destination(config: Config, action_name: str, payload: Payload, requester_id: str) -> str:
    action = config.actions[action_name]
    if action.target == "mail":
        mailbox = config.mailboxes.get(payload.get("mailbox", ""))
        return mailbox.address if mailbox else ""
    return action.url or requester_id


def content_of(action_name: str, case: Case) -> dict[str, Any]:
    return {
        "tenant": case.action.tenant,
        "action": action_name,
        "target": case.action.target,
        "destination": destination(case.config, action_name, case.payload, case.requester.id),
        "resource": case.payload.get(case.action.resource or ""),
        "source": asdict(case.source) if case.source else None,
        "before": case.before,
        "payload": case.payload,
    }


def source_in(content: dict[str, Any]) -> Source | None:
    return Source(**content["source"]) if content["source"] else None
