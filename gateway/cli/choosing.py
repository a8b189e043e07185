"""The options that narrow a command to one tenant or one action."""

from typing import Annotated

import typer

from gateway.cli import opening
from gateway.config.root import Config

Tenant = Annotated[str | None, typer.Option(help="Only this tenant.")]
Action = Annotated[str | None, typer.Option(help="Only this action.")]


def chosen_actions(config: Config, tenant: str | None, action: str | None) -> list[str]:
    """The actions that the two options leave. A name that is not in the config ends the command."""
    if tenant is not None:
        opening.known("tenant", tenant, config.tenants)
    names = [name for name, each in config.actions.items() if tenant in (None, each.tenant)]
    return names if action is None else [opening.known("action", action, names)]
