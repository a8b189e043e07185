"""Sending from and reading a Microsoft 365 mailbox through Microsoft Graph."""

from functools import cached_property
from urllib.parse import quote, urlsplit

import httpx

from gateway.config.mailboxes import Connection, OAuth, Send
from gateway.providers import vendors
from gateway.providers.interface import Account, Advice, Provider, ReadingProvider, SendingProvider, SentCopies
from gateway.providers.logins import access_tokens, api_client
from gateway.providers.oauth import AccessTokens
from inbound.sources.graph import GraphReader
from inbound.sources.interface import Reader
from outbound.targets.graph import GraphDraftTarget, GraphMailbox, GraphTarget
from outbound.targets.interface import Target

GRAPH_URL = "https://graph.microsoft.com/v1.0"

_ADVICE = (
    Advice(r"Graph answered 40[13]", "Grant the application the permissions in docs/mailboxes.md, with admin consent."),
    Advice(r"Graph answered 404", "Set {key}.graph to the mailbox's user principal name."),
)


class GraphSending(SendingProvider):
    advice = _ADVICE

    @classmethod
    def usual_scopes(cls, account: Account[Connection], oauth: OAuth) -> list[str]:
        # Approved mail may be built as a draft, which needs the right to write. A notice never is.
        return _scopes(account, oauth, ["Mail.Send"] if account.is_approvals else ["Mail.Send", "Mail.ReadWrite"])

    @classmethod
    def vendor(cls, send: Send) -> vendors.Vendor:
        return vendors.MICROSOFT

    def target(self, copies: SentCopies) -> Target:
        return GraphTarget(self.transport)

    def draft_target(self) -> Target:
        return GraphDraftTarget(self.transport)

    @cached_property
    def transport(self) -> GraphMailbox:
        return GraphMailbox(_client(self), anonymous=self.context.http())

    async def probe(self) -> str:
        if self.account.is_approvals:
            await _tokens(self).get()  # Its only permission is Mail.Send, which allows no call that sends nothing.
        else:
            response = await _client(self).get("mailFolders/drafts?$select=id")
            if not response.is_success:
                raise ConnectionError(f"Microsoft Graph answered {response.status_code} for the Drafts folder")
        return "signed in; only a mail shows whether Mail.Send is granted"


class GraphReading(ReadingProvider):
    advice = _ADVICE
    sent_folder_pause = 30  # Microsoft limits the number of calls.

    @classmethod
    def usual_scopes(cls, account: Account[Connection], oauth: OAuth) -> list[str]:
        return _scopes(account, oauth, ["Mail.Read"])

    def new_reader(self) -> Reader:
        return GraphReader(_client(self), self.account.table.poll)


def _scopes(account: Account[Connection], oauth: OAuth, permissions: list[str]) -> list[str]:
    """A person is asked for these permissions. An application gets those that its administrator has granted."""
    graph = f"https://{urlsplit(account.table.url or GRAPH_URL).netloc}"
    if not oauth.refresh_token:
        return [f"{graph}/.default"]
    return [*(f"{graph}/{permission}" for permission in permissions), "offline_access"]


def _tokens(provider: Provider[Connection]) -> AccessTokens:
    tokens = access_tokens(provider)
    assert tokens, "the config demands oauth with graph"
    return tokens


def _client(provider: Provider[Connection]) -> httpx.AsyncClient:
    """A client whose base URL is that of the account's mailbox."""
    table = provider.account.table
    mailbox_url = f"{(table.url or GRAPH_URL).rstrip('/')}/users/{quote(table.graph or '', safe='@')}"
    return api_client(provider.context.http, mailbox_url, _tokens(provider))
