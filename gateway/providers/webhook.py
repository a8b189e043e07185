"""Posting an approved payload to the action's URL."""

from gateway.config.actions import Action
from gateway.config.values import webhook_key
from gateway.providers.interface import Context
from outbound.targets.interface import Target
from outbound.targets.webhook import WebhookTarget

WEBHOOK_SECONDS = 30


def build_target(action: Action, context: Context) -> Target:
    assert action.secret, "the config demands it of a webhook"
    return WebhookTarget(
        context.http(),
        key=webhook_key(action.secret),
        timeout=action.timeout or WEBHOOK_SECONDS,
        deduplicates_for=action.idempotent_for if action.idempotent else 0,
    )
