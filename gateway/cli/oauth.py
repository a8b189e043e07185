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
from gateway.config.oauth import OAuth
from gateway.config.root import Config
from gateway.providers import accounts, services, sign_in
from gateway.providers.dkim_keys import RSA_BITS, Signer

app = typer.Typer()
oauth_app = common.group("oauth", "Sign in to Google, Microsoft or another OAuth provider for a mailbox.")
app.add_typer(oauth_app, name="oauth")

MailboxName = Annotated[str, typer.Argument(help="A mailbox's name in the config, or approvals.", show_default=False)]

_DNS_STRING_BYTES = 255


def _mailbox(config: Config, name: str) -> str | None:
    """None is the approvals mailbox. The config's own spelling, mailboxes.NAME, also names one called approvals."""
    if name == "approvals":
        return None
    return opening.known("mailbox", name.removeprefix("mailboxes."), config.mailboxes)


@contextlib.contextmanager
def _secret_file(path: Path) -> Iterator[Callable[[str], None]]:
    """Gives what writes the file, for its owner alone and in one step. A folder that cannot be written fails first."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        descriptor, name = tempfile.mkstemp(dir=path.parent)
    except OSError as error:
        common.fail(f"{path} cannot be written: {error.strerror}")

    def write(text: str) -> None:
        os.write(descriptor, text.encode())
        os.fsync(descriptor)
        with contextlib.suppress(OSError):  # So that root does not lock the service's user out.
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
    only: Annotated[Literal["read", "send"] | None, typer.Option(help="Else both.", show_default=False)] = None,
    device: Annotated[bool, typer.Option("--device", help="Enter a code on another device (not Google).")] = False,
    port: Annotated[int, typer.Option(min=0, max=65535, help="For the browser's redirect; 0 is any.")] = 0,
    config: common.ConfigPath = None,
) -> None:
    """Sign in, and write the refresh token to the file that the config names."""

    loaded = opening.load_config(config)
    name = _mailbox(loaded, mailbox)
    wanted: dict[Path, tuple[OAuth, str, list[str]]] = {}  # Tables that share a file share one sign-in.
    for account in (accounts.reading(loaded, name), accounts.sending(loaded, name)):
        if not (account and (oauth := account.table.oauth) and oauth.refresh_token):
            continue
        if only in (None, account.key.rpartition(".")[2]):
            if not (file := oauth.refresh_token.file):
                common.fail(f'{account.key}.oauth.refresh_token must be "file:PATH" for this', common.WRONG_CALL)
            wanted.setdefault(file, (oauth, account.user, []))[2].extend(services.scopes(account, oauth))
    if not wanted:
        common.fail(f"{mailbox} has no oauth.refresh_token; client credentials need no sign-in", common.WRONG_CALL)
    for file, (oauth, user, needed) in wanted.items():
        scopes = list(dict.fromkeys(needed))
        with _secret_file(file) as write:
            try:
                if device:
                    write(sign_in.by_device(oauth, scopes, user, common.say))
                else:
                    write(sign_in.by_browser(oauth, scopes, user, port, common.say))
            except sign_in.SignInFailed as error:
                common.fail(str(error))
        common.say(f"Wrote {file}. A running server uses it from its next login.")


@app.command()
def dkim(mailbox: MailboxName, config: common.ConfigPath = None) -> None:
    """Print the DNS record for a mailbox's DKIM key, and make the key if its file is missing."""

    loaded = opening.load_config(config)
    account = accounts.sending(loaded, _mailbox(loaded, mailbox))
    if not (table := account.table.dkim):
        common.fail(
            f'first add dkim = {{ selector = "s1", key = "file:dkim.pem" }} to {account.key}', common.WRONG_CALL
        )
    if table.key.file and not table.key.file.exists():
        form = (serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        with _secret_file(table.key.file) as write:
            write(rsa.generate_private_key(65537, RSA_BITS).private_bytes(*form).decode())
        common.say(f"Wrote a new key to {table.key.file}. Publish this record:", err=True)
    signer = Signer.of(table, account.address)
    pieces = (signer.record[at : at + _DNS_STRING_BYTES] for at in range(0, len(signer.record), _DNS_STRING_BYTES))
    common.say(f"{signer.record_name}. IN TXT " + " ".join(f'"{piece}"' for piece in pieces))
