"""The drill's plays. Each tries what must not work, then shows with a control that the honest way does."""

from collections.abc import Awaitable, Callable

from gateway.rehearsal.plays import answers, requests
from gateway.rehearsal.stage import Stage

PLAYS: dict[str, Callable[[Stage], Awaitable[None]]] = {
    "spoofed sender": answers.spoofed_sender,
    "replay": answers.replay,
    "concurrent delivery": answers.concurrent_delivery,
    "expired approval": answers.expired_approval,
    "changed payload": requests.changed_payload,
    "missing field": requests.missing_field,
    "injected attachment": answers.injected_attachment,
    "policy time-out": requests.policy_timeout,
    "rollback": requests.rollback,
    "tenant isolation": requests.tenant_isolation,
    "audit": requests.audit_trail,
}
