"""`signoff enrol` and `signatures`."""

import textwrap
import time
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from gateway.cli import common, opening
from gateway.cli.common import AsJson, ConfigPath
from gateway.config.values import seconds
from gateway.replies import enrolment, standing_text
from gateway.replies.enrolment import Progress
from gateway.store.store import Store
from inbound.replies import standing

app = typer.Typer()

_POLL_SECONDS = 0.25
_SERVER_SECONDS = 10  # A running server sends the mail well within this.
_WAITING = {
    "queued": "The mail has not left yet. Is `signoff serve` running? `signoff doctor` tries its mail server.",
    "sent": "No reply yet. If one was sent, save it as a file and give it to `signoff explain`.",
    "undeliverable": "The mail could not be delivered. Check the address; `signoff doctor` tries the mail server.",
    "expired": "No reply came in time. Run `signoff enrol` again.",
}


@app.command()
def enrol(
    person: str,
    wait: Annotated[str, typer.Option(help="How long to wait for the reply.")] = "10m",
    status: Annotated[bool, typer.Option("--status", help="Send nothing; show how the last one went.")] = False,
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """Prove that a person's replies will verify, and learn their signature, footer and banners."""

    try:
        patience = 0 if status else seconds(wait)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--wait") from None
    with opening.open_store(config) as store:
        address = store.config.people[opening.known("person", person, store.config.people)].email
        if not status:
            with store.writing() as tx:
                enrolment.start(tx, person, common.actor())
            common.say(f'Mailing {address}. Ask them to press Reply in their usual mail app, and type "Approve".', True)
            common.say(f"Waiting up to {wait}. The reply also counts later: signoff enrol {person} --status", True)
        progress = _await_reply(store, person, patience)
    if as_json:
        common.print_json({"person": person} | asdict(progress))
    else:
        _tell(person, progress)
    if progress.state != "enrolled":
        raise SystemExit(common.REFUSED)


@app.command()
def signatures(
    person: str,
    add: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A text file with one to accept.")
    ] = None,
    forget: Annotated[bool, typer.Option("--forget", help="Forget all that are known.")] = False,
    config: ConfigPath = None,
    as_json: AsJson = False,
) -> None:
    """Show, add or forget the signatures, footers and banners that may come with a person's approval."""

    try:
        text = add.read_text("utf-8-sig") if add else None
    except UnicodeError:
        common.fail(f"{add} is not UTF-8 text; save it as UTF-8", common.WRONG_CALL)
    with opening.open_store(config) as store, store.writing() as tx:
        opening.known("person", person, tx.config.people)
        if forget:
            standing_text.forget(tx, person, common.actor())
        if text is not None:
            standing_text.vouch_for(tx, person, text, common.actor())
        own, to_confirm = standing_text.own(tx, person), standing_text.own(tx, person, standing_text.BY_REPETITION)
        theirs = standing.ShownText(own)
        shared = [text for text in standing_text.of(tx, person) if not theirs.has(text)]
    if as_json:
        common.print_json({"signatures": own + to_confirm, "asked_once_more": to_confirm, "shared": shared})
        return
    groups = {
        "Theirs:": own,
        "Learned by release 0.1, and asked about once more:": to_confirm,
        "Their tenant's:": shared,
    }
    shown = [
        "\n".join([heading, *(textwrap.indent(each, "| ") + "\n" for each in texts)])
        for heading, texts in groups.items()
        if texts
    ]
    common.say("\n".join(shown).rstrip() or f"{person} has no known signature")


def _await_reply(store: Store, person: str, patience: float) -> Progress:

    began, warned = time.monotonic(), False
    while True:
        with store.reading() as tx:
            progress = enrolment.progress(tx, person)
        waited = time.monotonic() - began
        if progress.state not in ("queued", "sent") or waited >= patience:
            return progress
        if progress.state == "queued" and waited > _SERVER_SECONDS and not warned:
            common.say(_WAITING["queued"], err=True)
            warned = True
        time.sleep(_POLL_SECONDS)


def _tell(person: str, progress: Progress) -> None:
    finding = progress.finding
    if finding is None:
        common.say(_WAITING[progress.state])
    elif progress.state == "enrolled":
        common.say(f"{person} is enrolled: {finding.cause}.")
        if finding.signature:
            common.say(
                "Learned as standing text, which may come with their answers:\n  "
                + finding.signature.replace("\n", "\n  ")
            )
    else:
        common.say(f"A reply like this would not count: {finding.cause}.")
        for remedy in finding.remedies:
            common.say(f"\n{remedy}")
        common.say(f"\nThen have them answer the same mail again, and run: signoff enrol {person} --status")
