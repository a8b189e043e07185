"""Checks of each workflow against the other tables."""

from collections.abc import Iterator

from gateway.config.references import dangling, suggestion
from gateway.config.root import Config


def errors(config: Config) -> Iterator[str]:
    for name, workflow in config.workflows.items():
        key, action = f"workflows.{name}", config.actions.get(workflow.action)
        if action is None:
            yield f'{key}.action: "{workflow.action}" is not defined; {suggestion(workflow.action, config.actions)}'
            continue
        yield from dangling(f"{key}.mailbox", [workflow.mailbox], config.mailboxes, action.tenant)
        yield from dangling(f"{key}.owner", [workflow.owner], config.people, action.tenant)
        if workflow.mailbox in config.mailboxes and not config.mailboxes[workflow.mailbox].read:
            yield f"{key}.mailbox: mailboxes.{workflow.mailbox} has no read, so no mail would arrive"
        if action.target == "caller":
            yield f"{key}.action: a caller action is run by its agent, and a workflow has none"


def warnings(config: Config) -> Iterator[str]:
    takes_all: dict[str, str] = {}
    for name, workflow in config.workflows.items():
        action = config.actions[workflow.action]
        roles = workflow.senders or action.requesters
        if not workflow.anyone and not config.holders(action.tenant, roles, workflow.mailbox):
            yield (
                f"workflows.{name}.senders: no person holds {' or '.join(roles)}, so every mail will go to the manual "
                "queue; name other roles, or set anyone = true for mail from outside"
            )
        if earlier := takes_all.get(workflow.mailbox):
            yield f"workflows.{name}: workflows.{earlier} comes first and has no match, so it takes every mail"
        elif not (workflow.match.subject or workflow.match.to):
            takes_all[workflow.mailbox] = name
