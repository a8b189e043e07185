"""`signoff init`."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import TypeAdapter, ValidationError

from gateway.admin import starter
from gateway.admin.starter import SECRETS, Answers
from gateway.cli.common import WRONG_CALL, ConfigPath, config_path, fail, say
from gateway.config.values import Address, Line, Name, WebUrl, url_with

app = typer.Typer()


class Provider(StrEnum):
    GMAIL = "gmail"
    MICROSOFT365 = "microsoft365"
    FASTMAIL = "fastmail"
    IMAP = "imap"
    LOCAL = "local"


_WHERE_FROM = {
    "gmail": "An app password is made at https://myaccount.google.com/apppasswords, with 2-Step Verification on.",
    "fastmail": "An app password is made under Settings, Privacy & Security; give it IMAP and SMTP.",
    "microsoft365": "Register an application in Entra with the Graph application permissions Mail.ReadWrite and "
    "Mail.Send, limited to these two mailboxes.",
}


class _Interview:
    """A flag answers its question. With no terminal, a question that no flag answers gets its placeholder."""

    def __init__(self, at_terminal: bool) -> None:
        self.at_terminal = at_terminal
        self.placeholders: list[str] = []

    def ask(self, flag: str, given: str | None, question: str, kind: Any, placeholder: str = "") -> str:

        asks = given is None and self.at_terminal
        if given is None and not asks:
            self.placeholders += [placeholder] if placeholder else []
            return placeholder
        while True:
            answer = typer.prompt(question, None if placeholder else "", show_default=False) if asks else given or ""
            if not answer.strip() and not placeholder:
                return ""
            try:
                return str(TypeAdapter(kind).validate_python(answer.strip()))
            except ValidationError as error:
                found = error.errors()[0]
                problem = found["msg"].removeprefix("Value error, ").replace("Input should", "must")
                if found["type"].startswith("string_"):
                    problem = "is empty, too long, or has a character that it cannot hold"
                if not asks:
                    fail(f"--{flag} {problem}", WRONG_CALL)
                say(f"That {problem}.")

    def secret(self, file: str, what: str) -> str:
        value = os.environ.get(f"SIGNOFF_{file.upper().replace('-', '_')}", "")
        if self.at_terminal and not value:
            value = typer.prompt(f"Type {what} (Enter for later)", "", hide_input=True, show_default=False)
        return value.strip()


def _option(help: str, metavar: str = "ADDRESS") -> Any:
    return typer.Option(help=help, metavar=metavar, show_default=False)


@app.command()
def init(
    provider: Annotated[Provider | None, typer.Option(help="imap is any IMAP and SMTP account.")] = None,
    approvals: Annotated[str | None, _option("The gateway's own mailbox, used for nothing else.")] = None,
    mailbox: Annotated[str | None, _option("The mailbox that the agent answers from.")] = None,
    approver: Annotated[str | None, _option("Who approves.")] = None,
    name: Annotated[str | None, _option("The approver's name.", "TEXT")] = None,
    public_url: Annotated[str | None, _option("Where approvers reach the pages.", "URL")] = None,
    smtp: Annotated[str | None, _option("For imap and local, such as smtps://mail.example.com.", "URL")] = None,
    imap: Annotated[str | None, _option("For imap, such as imaps://mail.example.com.", "URL")] = None,
    directory: Annotated[str | None, _option("For microsoft365: the Entra tenant.", "ID")] = None,
    client_id: Annotated[str | None, _option("For microsoft365, or gmail with OAuth.", "ID")] = None,
    no_input: Annotated[bool, typer.Option("--no-input", help="Ask nothing, as when there is no terminal.")] = False,
    config: ConfigPath = None,
) -> None:
    """Write a first config, with its secrets in files that only you can read.

    Passwords are asked for, or taken from SIGNOFF_APPROVALS_PASSWORD, SIGNOFF_MAILBOX_PASSWORD and
    SIGNOFF_CLIENT_SECRET.
    """

    starter.require_absent(path := config_path(config))
    interview = _Interview(not no_input and sys.stdin is not None and sys.stdin.isatty())
    ask = interview.ask
    kind = provider or ("imap" if imap else "microsoft365" if directory else None)
    kind = ask("provider", kind, f"Mail provider ({', '.join(Provider)})", Provider, "local")
    interview.placeholders.clear()
    fitting = {"smtp": (smtp, "imap local"), "imap": (imap, "imap"), "directory": (directory, "microsoft365")}
    for flag, (value, providers) in (fitting | {"client-id": (client_id, "microsoft365 gmail")}).items():
        if value is not None and kind not in providers.split():
            fail(f"--{flag} goes with --provider {' or '.join(providers.split())}", WRONG_CALL)

    approvals = ask("approvals", approvals, "The gateway's own mailbox", Address, "approvals@signoff.example")
    mailbox = ask("mailbox", mailbox, "The mailbox that the agent answers from", Address, "support@acme.example")
    approver = ask("approver", approver, "The approver's address", Address, "approver@acme.example")
    if approvals in (mailbox, approver):
        fail("the approvals address must be a mailbox of its own: it holds every approval code", WRONG_CALL)
    name = ask("name", name, "The approver's name (optional)", Line) or approver.partition("@")[0]
    public_url = ask("public-url", public_url, "Public URL of the approval pages (optional)", WebUrl)
    if kind == "imap" or smtp:
        server = Annotated[str, url_with("smtp", "smtps")]
        smtp = ask("smtp", smtp, "SMTP server (smtps://HOST or smtp://HOST:587)", server, "smtps://mail.acme.example")
    if kind == "imap":
        reader = Annotated[str, url_with("imap", "imaps")]
        imap = ask("imap", imap, "IMAP server (imaps://HOST)", reader, "imaps://mail.acme.example")
    if interview.at_terminal and kind in _WHERE_FROM and not client_id:
        say(_WHERE_FROM[kind])
    if kind == "microsoft365":
        directory = ask("directory", directory, "Directory (tenant) id", Name, "YOUR-TENANT-ID")
    if kind == "microsoft365" or client_id:
        client_id = ask("client-id", client_id, "Application (client) id", Line, "YOUR-CLIENT-ID")

    answers = starter.Answers(kind, approvals, mailbox, approver, name, public_url, smtp, imap, directory, client_id)
    given = {file: interview.secret(file, what) for file, what in answers.wanted_secrets().items()}
    if kind == "gmail":  # Google shows an app password in groups of four.
        given = {file: "".join(value.split()) for file, value in given.items()}
    for file in starter.write(path, answers, given):
        say(f"kept {file} as it was")
    _say_next_steps(path, answers, interview.placeholders)


def _say_next_steps(path: Path, answers: Answers, placeholders: list[str]) -> None:

    say(f"wrote {path} and {path.parent / SECRETS}/. Next:")
    if placeholders:
        say(f"  in {path}, replace {', '.join(placeholders)}")
    for name, what in answers.wanted_secrets().items():
        if not (file := path.parent / SECRETS / name).stat().st_size:
            say(f"  put {what} into {file}")
    if path != Path("signoff.toml"):
        say(f"  set SIGNOFF_CONFIG to {path.absolute()}")
    if answers.provider == "gmail" and answers.client_id:
        say(f"  signoff oauth login approvals\n  signoff oauth login {answers.box}")
    say("  signoff doctor\n  signoff key create assistant\n  signoff mode set send-reply approval-only")
    say(f"  signoff serve\n  signoff enrol {answers.person}")
