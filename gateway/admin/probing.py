"""Tries every mail connection in the config as far as it goes without sending or changing anything."""

import asyncio
import re
from collections.abc import Awaitable, Collection
from dataclasses import dataclass

import aiosmtplib
import httpx

from gateway.config.mailboxes import Connection, Dkim, Read, Send
from gateway.config.server import ROLES, Role
from gateway.config.values import ConfigError
from gateway.core import Gateway
from gateway.providers import accounts, apis
from gateway.providers.accounts import Account
from gateway.providers.dkim_keys import Signer
from gateway.providers.logins import SmtpLogin
from gateway.providers.tokens import Tokens
from inbound.auth.dkim import TemporaryFailure
from inbound.sources.interface import Folder, MailboxUnavailable, Reader
from inbound.sources.mailera import MaileraReader
from outbound.targets.smtp import describe_reply

PROBE_SECONDS = 20

_FAULTS = (MailboxUnavailable, ConfigError, OSError, aiosmtplib.SMTPException, httpx.HTTPError, TemporaryFailure)
# The first that matches the cause. Causes come from four libraries and any server, so their words are all there is.
_MENDS = {
    r"the secret .* must be": "Put the right value where {key} says that it is.",
    r"invalid_grant": "Sign in: `signoff oauth login {name}`.",
    r"the secret ": "Set that variable, or write that file, for the user that runs Signoff.",
    r"sign-in service": "Check client_id, client_secret and directory in {key}.oauth; a secret may have expired.",
    r"_domainkey": "Publish the record that `signoff dkim {name}` prints.",
    r"CA file|certificate": "Use the host name that is in the server's certificate; for a private CA, set {key}.ca.",
    r"STARTTLS|SSL|TLS": "Use smtps:// or imaps:// for ports 465 and 993, and smtp:// or imap:// for 587 and 143.",
    r"Maildir": "Create the Maildir, or mend its path and permissions.",
    r"Graph answered 40[13]": "Grant the application the permissions in docs/mailboxes.md, with admin consent.",
    r"Graph answered 404": "Set {key}.graph to the mailbox's user principal name.",
    r"answered 40[13]|does not reach": "Check {key}.key, its rights, and the mailbox's id.",
    r"\b53[0458]\b|refused the login|AUTH": (
        "Check user and password or oauth in {key}. Gmail and Fastmail need an app password, Microsoft 365 OAuth."
    ),
    r"\b5[0-9][0-9] ": "Let this user send from the mailbox's address.",
    r"": "Check the host and port in {key}, and that this machine may connect to them.",
}


@dataclass(frozen=True)
class Finding:
    key: str  # In the config.
    ok: bool
    detail: str
    mend: str | None = None


async def probe(gateway: Gateway, roles: Collection[Role] = ROLES) -> list[Finding]:
    """One finding for each connection that these roles use."""
    tries = []
    for mailbox in (None, *gateway.config.mailboxes):
        send, read = accounts.sending(gateway.config, mailbox), accounts.reading(gateway.config, mailbox)
        if "sender" in roles:
            tries.append(_finding(send.key, mailbox, send.table, _try_sending(gateway, send)))
        if "sender" in roles and (dkim := send.table.dkim):
            tries.append(_finding(f"{send.key}.dkim", mailbox, send.table, _try_dkim(gateway, dkim, send.address)))
        reader = gateway.readers.of(mailbox) if mailbox else gateway.readers.of_approvals()
        if read and reader and any(_uses(role, read) for role in roles):
            tries.append(_finding(read.key, mailbox, read.table, _try_reading(reader, read)))
    return list(await asyncio.gather(*tries))


def _uses(role: Role, read: Account[Read]) -> bool:
    if read.is_approvals:
        return role == "inbound"
    return role != "sender" or read.table.way in ("imap", "maildir")  # The sender writes to Drafts and Sent.


async def _finding(key: str, mailbox: str | None, table: Connection, attempt: Awaitable[str]) -> Finding:
    try:
        return Finding(key, True, await asyncio.wait_for(attempt, PROBE_SECONDS))
    except _FAULTS as error:
        cause = f"no answer in {PROBE_SECONDS} seconds" if type(error) is TimeoutError else describe_reply(error)
    lacks_token = table.oauth and table.oauth.refresh_token and f"the secret {table.oauth.refresh_token} " in cause
    mend = next(text for sign, text in _MENDS.items() if re.search(sign, "invalid_grant" if lacks_token else cause))
    return Finding(key, False, cause, mend.format(key=key, name=mailbox or "approvals"))


async def _try_sending(gateway: Gateway, account: Account[Send]) -> str:
    send = account.table
    if send.smtp:
        login = SmtpLogin(gateway.store, account)
        connection = await login.connect()
        try:
            await connection.mail(account.address)
            await connection.quit()
        finally:
            connection.close()
        return f"{login.url.hostname} accepts {account.address} as a sender"
    if send.mailera:
        response = await apis.mailera(lambda: gateway.http, send).get("sends/0")
        if response.status_code in (401, 403) or response.is_server_error:
            raise ConnectionError(f"Mailera answered {response.status_code}")
        return "Mailera knows the key; only a mail shows whether it may send, and whether the field names are right"
    if account.is_approvals and send.oauth:  # Its one permission, Mail.Send, allows no call that sends nothing.
        await Tokens(gateway.store, account, send.oauth).get()
    else:
        response = await apis.graph(lambda: gateway.http, gateway.store, account).get("mailFolders/drafts?$select=id")
        if not response.is_success:
            raise ConnectionError(f"Microsoft Graph answered {response.status_code} for the Drafts folder")
    return "signed in; only a mail shows whether Mail.Send is granted"


async def _try_dkim(gateway: Gateway, dkim: Dkim, address: str) -> str:
    signer = Signer.of(dkim, address)
    public_key = signer.record.rpartition("p=")[2].encode()
    if not any(
        public_key in b"".join(text.split()) for text in await gateway.resolver.text_records(signer.record_name)
    ):
        raise ConfigError(f"DNS does not have this key at {signer.record_name}")
    return f"DNS has its key at {signer.record_name}"


async def _try_reading(reader: Reader, account: Account[Read]) -> str:
    if isinstance(reader, MaileraReader) and not await reader.is_listed():
        raise MailboxUnavailable(f"the key does not reach the mailbox {account.table.mailera}")
    folders: list[Folder] = ["inbox", "junk" if account.is_approvals else "sent"]
    for folder in folders:
        if await reader.has(folder):
            await reader.newest(1, folder)
    return f"the inbox can be read ({account.table.way})"
