"""`signoff passkey`."""

from typing import Annotated, Literal, NamedTuple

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


class _Listed(NamedTuple):
    """One line of `passkey list`. The names of its fields are the headings, and the keys of the JSON."""

    person: str
    id: str | None
    status: Literal["active", "unusable", "invited", "unconfirmed"]
    added_at: str | None = None
    expires_at: str | None = None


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
        if cause := invitations.why_impossible(store.config):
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
        rows = [
            _Listed(
                person=each.person,
                id=each.id,
                status="active" if credentials.is_usable(tx, each) else "unusable",
                added_at=common.when(each.created_at),
            )
            for each in sorted(tx.all(records.Passkey), key=lambda each: (each.person, each.created_at))
        ]
        rows += [
            _Listed(
                person=each.grant.person,
                id=each.passkey_id,
                status="unconfirmed" if each.passkey_id else "invited",
                expires_at=common.when(each.grant.expires_at),
            )
            for each in invitations.still_open(tx)
        ]
    rows = [row for row in rows if person in (None, row.person)]
    if as_json:
        common.print_json({"passkeys": [row._asdict() for row in rows]})
    else:
        common.print_table(_Listed._fields, rows)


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
