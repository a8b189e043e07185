"""`signoff passkey`."""

from typing import Annotated

import typer

from gateway.authority import credentials
from gateway.cli import common, opening
from gateway.cli.common import AsJson, ConfigPath
from gateway.config.values import seconds
from gateway.passkeys import invitations
from gateway.store import records

app = typer.Typer()
passkey = common.group("passkey", "Invite people to add a passkey; list and remove passkeys.")
app.add_typer(passkey, name="passkey")


@passkey.command()
def invite(
    person: Annotated[str, typer.Argument(help="A name under [people].")],
    expires: Annotated[str, typer.Option(help="How long the invitation lasts.")] = "24h",
    config: ConfigPath = None,
) -> None:
    """Mail an invitation. The person creates the passkey behind its link, and confirms it by a reply."""

    try:
        lasts = seconds(expires)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--expires") from None
    with opening.open_store(config) as store:
        opening.known("person", person, store.config.people)
        if cause := invitations.obstacle(store.config):
            common.fail(cause, common.WRONG_CALL)
        with store.writing() as tx:
            grant = invitations.invite(tx, person, common.actor(), lasts)
    common.say(f"The server mails the invitation to {grant.address}. It lasts until {common.when(grant.expires_at)}.")


@passkey.command("list")
def list_passkeys(
    person: Annotated[str | None, typer.Argument(help="Only this person's.")] = None,
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """List passkeys and open invitations."""

    with opening.open_store(config) as store, store.reading() as tx:
        if person is not None:
            opening.known("person", person, store.config.people)
        rows: list[tuple[str | None, ...]] = []
        for each in sorted(tx.all(records.Passkey), key=lambda each: (each.person, each.created_at)):
            status = "active" if credentials.is_usable(tx, each) else "unusable"
            rows.append((each.person, each.id, status, common.when(each.created_at), None))
        rows += [
            (grant.person, created, "unconfirmed" if created else "invited", None, common.when(grant.expires_at))
            for grant, created in invitations.still_open(tx)
        ]
    headings = ("person", "id", "status", "added_at", "expires_at")
    rows = [row for row in rows if person in (None, row[0])]
    if as_json:
        common.print_json({"passkeys": [dict(zip(headings, row, strict=True)) for row in rows]})
    else:
        common.print_table(headings, rows)


# An id is base64url, and may start with a hyphen.
@passkey.command(context_settings={"ignore_unknown_options": True})
def remove(
    name: Annotated[str, typer.Argument(metavar="ID|PERSON", help="A person's name stands for all of theirs.")],
    config: ConfigPath = None,
) -> None:
    """Stop a passkey from working, at once. With a person's name, their open invitation ends too."""

    with opening.open_store(config) as store, store.writing() as tx:
        removed = [f"removed {each.id} of {each.person}" for each in credentials.remove(tx, name, common.actor())]
        if invitations.withdraw(tx, name, common.actor()):
            removed.append(f"withdrew the invitation of {name}")
    if not removed:
        common.fail(f'no passkey has the id "{name}", and no person of that name has a passkey or an invitation')
    common.say("\n".join(removed))
