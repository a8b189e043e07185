"""`signoff disagreements`."""

from dataclasses import asdict
from typing import Annotated

import typer

from gateway.authority import lifecycle
from gateway.cli import common, opening
from gateway.cli.choosing import Action, Tenant, chosen_actions
from gateway.cli.common import AsJson, ConfigPath
from gateway.measures import disagreements
from gateway.measures.disagreements import Disagreement

app = typer.Typer()


@app.command("disagreements")
def list_disagreements(
    request_id: Annotated[str | None, typer.Argument(metavar="[ID]")] = None,
    tenant: Tenant = None,
    action: Action = None,
    limit: Annotated[int, typer.Option(min=1)] = 20,
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """Show what people called wrong, newest first: the agent's version (-) and theirs (+)."""
    with opening.open_store(config) as store, store.reading() as tx:
        chosen_actions(tx.config, tenant, action)  # A misspelt name must not look like "no disagreement".
        if request_id is None:
            found = disagreements.newest(tx, tenant, action, limit)
        else:
            one = disagreements.of(tx, lifecycle.find(tx, request_id, tenant))
            found = [one] if one else []
    if as_json:
        common.print_json({"disagreements": [asdict(each) | {"at": common.when(each.at)} for each in found]})
        return
    for each in found:
        _print(each)
    if not found:
        common.say("no disagreement")


def _print(found: Disagreement) -> None:
    limits = "inside" if found.would_run else "outside"
    common.say(f"{found.request_id}  {found.action}  {common.when(found.at)}  {limits} the limits")
    is_compared = found.judge == lifecycle.SYSTEM
    judge = "a person's own answer in the Sent folder" if is_compared else f"{found.judge} ({found.kind})"
    common.say(f"judged by {judge}: {common.as_text(found.note)}" if found.note else f"judged by {judge}")
    common.say("\n".join(found.diff()) + "\n")
