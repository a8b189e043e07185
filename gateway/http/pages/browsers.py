"""Remembers the browser in which an approver has given a right check number, so that they need not give another."""

import secrets
from dataclasses import dataclass

from starlette.requests import Request
from starlette.responses import Response

from gateway.core import Gateway
from gateway.http.pages import site
from gateway.keyring import Keyring, digest
from gateway.store.records import Grant

REMEMBERED_SECONDS = 90 * 24 * 3600


@dataclass(frozen=True)
class Browser:
    id: str
    until: float

    def form_token(self, keyring: Keyring, grant: Grant) -> str:
        """The cookie alone is not enough: another site can make a browser send it, but cannot read this."""
        return keyring.sign("browser-form", [self.id, grant.id])

    def sent(self, keyring: Keyring, grant: Grant, form_token: str) -> bool:
        return keyring.verifies("browser-form", [self.id, grant.id], form_token)


def _holder(grant: Grant) -> str:
    return digest([grant.person, grant.address])


def _cookie_name(grant: Grant) -> str:
    """One cookie for each approver, so that several can share a browser."""
    return f"signoff-browser-{_holder(grant)[:12]}"


def recognised(gateway: Gateway, request: Request, grant: Grant) -> Browser | None:
    match gateway.store.keyring().read_token("browser", site.cookie(request, _cookie_name(grant))):
        case [holder, browser_id, until] if holder == _holder(grant) and until > gateway.store.clock():
            return Browser(browser_id, until)
    return None


def new(gateway: Gateway) -> Browser:
    return Browser(secrets.token_urlsafe(12), gateway.store.clock() + REMEMBERED_SECONDS)


def remember(gateway: Gateway, request: Request, response: Response, grant: Grant, browser: Browser) -> None:
    """Each use signs it under the current secret, and none extends its life."""
    value = gateway.store.keyring().token("browser", [_holder(grant), browser.id, browser.until])
    site.set_cookie(request, response, _cookie_name(grant), value, "/a", int(browser.until - gateway.store.clock()))
