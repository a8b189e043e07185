"""What Google and Microsoft document about their OAuth endpoints, their scopes and their Sent folders."""

from typing import NamedTuple
from urllib.parse import urlsplit

from gateway.config.mailboxes import Connection, Send
from gateway.config.oauth import OAuth
from gateway.providers.accounts import Account

GRAPH_URL = "https://graph.microsoft.com/v1.0"
MAILERA_URL = "https://mailera.app/api/public/v1"

_FILE_SENT_THEMSELVES = ("smtp.gmail.com", "smtp.googlemail.com", "smtp.office365.com", "smtp-mail.outlook.com")
_OUTLOOK_SCOPES = {"imap": "IMAP.AccessAsUser.All", "smtp": "SMTP.Send"}


class Endpoints(NamedTuple):
    token: str
    authorize: str | None
    device: str | None


def endpoints(oauth: OAuth) -> Endpoints:
    usual = Endpoints("", None, None)
    if oauth.provider == "google":  # Its device flow does not grant the mail scope.
        usual = Endpoints("https://oauth2.googleapis.com/token", "https://accounts.google.com/o/oauth2/v2/auth", None)
    elif oauth.provider == "microsoft":
        base = f"https://login.microsoftonline.com/{oauth.directory}/oauth2/v2.0"
        usual = Endpoints(f"{base}/token", f"{base}/authorize", f"{base}/devicecode")
    return Endpoints(
        oauth.token_url or usual.token, oauth.authorize_url or usual.authorize, oauth.device_url or usual.device
    )


def scopes(account: Account[Connection], oauth: OAuth) -> list[str]:
    """The least that this account needs."""
    if oauth.scope or not oauth.provider:
        return (oauth.scope or "").split()
    if oauth.provider == "google":
        return ["https://mail.google.com/"]  # IMAP and SMTP have no narrower one.
    if not account.table.graph:
        as_person = [f"https://outlook.office.com/{_OUTLOOK_SCOPES[account.table.way]}", "offline_access"]
        return as_person if oauth.refresh_token else ["https://outlook.office365.com/.default"]
    graph = f"https://{urlsplit(account.table.url or GRAPH_URL).netloc}"
    if not oauth.refresh_token:
        return [f"{graph}/.default"]
    rights = ["Mail.Read"]
    if isinstance(account.table, Send):
        rights = ["Mail.Send"] if account.is_approvals else ["Mail.Send", "Mail.ReadWrite"]
    return [*(f"{graph}/{right}" for right in rights), "offline_access"]


def files_sent_itself(send: Send) -> bool:
    if send.file_sent is not None:
        return not send.file_sent
    return not send.smtp or urlsplit(send.smtp).hostname in _FILE_SENT_THEMSELVES
