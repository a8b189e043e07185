"""`signoff oauth login` and `signoff dkim`: the two credentials of a mailbox that Signoff obtains itself."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Literal

import typer
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from gateway.cli import common, opening
from gateway.config.mailboxes import Connection
from gateway.config.root import Config
from gateway.providers.connections import reading_provider, sending_provider
from gateway.providers.interface import Account, Provider, reading_account, sending_account
from gateway.providers.oauth import SignIn, SignInFailed
from gateway.providers.smtp import RSA_BITS, DkimSigner

app = typer.Typer()
oauth_app = common.group("oauth", "Sign in to Google, Microsoft or another OAuth provider for a mailbox.")
app.add_typer(oauth_app, name="oauth")

MailboxName = Annotated[str, typer.Argument(help="A mailbox's name in the config, or approvals.", show_default=False)]

_Table = Literal["read", "send"]
_DNS_STRING_BYTES = 255  # A longer TXT record is written as several strings.


def _mailbox(config: Config, name: str) -> str | None:
    """Returns None for the approvals mailbox. An agent's mailbox of that name is written mailboxes.approvals."""
    if name == "approvals":
        return None
    return opening.known("mailbox", name.removeprefix("mailboxes."), config.mailboxes)


@contextlib.contextmanager
def _secret_file(path: Path) -> Iterator[Callable[[str], None]]:
    """Gives a function that replaces the file in one step, readable by its owner alone.

    A folder that cannot be written ends the command at once, before anyone has signed in for nothing.
    """
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(dir=path.parent)
    except OSError as error:
        common.fail(f"{path} cannot be written: {error.strerror}")

    def write(text: str) -> None:
        os.write(descriptor, text.encode())
        os.fsync(descriptor)
        with contextlib.suppress(OSError):  # If root runs the command, the service's user must still own the file.
            owner = (path if path.exists() else path.parent).stat()
            os.fchown(descriptor, owner.st_uid, owner.st_gid)
        Path(name).replace(path)

    try:
        yield write
    finally:
        os.close(descriptor)
        Path(name).unlink(missing_ok=True)


@oauth_app.command()
def login(
    mailbox: MailboxName,
    only: Annotated[_Table | None, typer.Option(help="Else both.", show_default=False)] = None,
    device: Annotated[bool, typer.Option("--device", help="Enter a code on another device (not Google).")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the browser's redirect; 0 is any.")] = 0,
    config: common.ConfigPath = None,
) -> None:
    """Sign in, and write the refresh token to the file that the config names."""

    loaded = opening.load_config(config)
    sign_ins = _sign_ins(loaded, _mailbox(loaded, mailbox), only)
    if not sign_ins:
        common.fail(f"{mailbox} has no oauth.refresh_token; client credentials need no sign-in", common.WRONG_CALL)
    for file, sign_in in sign_ins.items():
        with _secret_file(file) as write:
            try:
                write(sign_in.by_device() if device else sign_in.by_browser(port))
            except SignInFailed as error:
                common.fail(str(error))
        common.say(f"Wrote {file}. A running server uses it from its next login.")


def _sign_ins(config: Config, mailbox: str | None, only: _Table | None) -> dict[Path, SignIn]:
    """A sign-in for each token's file. Tables that share a file share a sign-in, which asks for the scopes of both."""
    tables: list[tuple[Account[Connection], type[Provider[Connection]]]] = []
    if only != "send" and (reading := reading_account(config, mailbox)):
        tables.append((reading, reading_provider(reading.table)))
    if only != "read":
        sending = sending_account(config, mailbox)
        tables.append((sending, sending_provider(sending.table)))

    sign_ins: dict[Path, SignIn] = {}
    for account, provider in tables:
        if (oauth := account.table.oauth) is None or oauth.refresh_token is None:
            continue
        if not (file := oauth.refresh_token.file):
            common.fail(f'{account.key}.oauth.refresh_token must be "file:PATH" for this', common.WRONG_CALL)
        sign_in = sign_ins.setdefault(file, SignIn(oauth=oauth, user=account.user, scopes=[], tell=common.say))
        for scope in provider.oauth_scopes(account, oauth):
            if scope not in sign_in.scopes:
                sign_in.scopes.append(scope)
    return sign_ins


@app.command()
def dkim(mailbox: MailboxName, config: common.ConfigPath = None) -> None:
    """Print the DNS record for a mailbox's DKIM key, and make the key if its file is missing."""

    loaded = opening.load_config(config)
    account = sending_account(loaded, _mailbox(loaded, mailbox))
    if not (table := account.table.dkim):
        common.fail(
            f'first add dkim = {{ selector = "s1", key = "file:dkim.pem" }} to {account.key}', common.WRONG_CALL
        )
    if table.key.file and not table.key.file.exists():
        with _secret_file(table.key.file) as write:
            write(_new_dkim_key())
        common.say(f"Wrote a new key to {table.key.file}. Publish this record:", err=True)
    signer = DkimSigner.of(table, account.address)
    pieces = (signer.record[at : at + _DNS_STRING_BYTES] for at in range(0, len(signer.record), _DNS_STRING_BYTES))
    common.say(f"{signer.record_name}. IN TXT " + " ".join(f'"{piece}"' for piece in pieces))


def _new_dkim_key() -> str:
    key = rsa.generate_private_key(public_exponent=65537, key_size=RSA_BITS)
    return key.private_bytes(
        encoding=serialization.Encoding.PEM,
        format=serialization.PrivateFormat.PKCS8,
        encryption_algorithm=serialization.NoEncryption(),
    ).decode()
