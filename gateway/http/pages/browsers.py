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
        """A form must carry this token too. Another site can make a browser send the cookie, but cannot read this."""
        return keyring.sign("browser-form", [self.id, grant.id])

    def owns_form_token(self, keyring: Keyring, grant: Grant, form_token: str) -> bool:
        return keyring.verifies("browser-form", [self.id, grant.id], form_token)


def _holder(grant: Grant) -> str:
    return digest([grant.person, grant.address])


def _cookie_name(grant: Grant) -> str:
    """Each approver has a cookie of their own, so that several can share a browser."""
    return f"signoff-browser-{_holder(grant)[:12]}"


def recognised(gateway: Gateway, request: Request, grant: Grant) -> Browser | None:
    match gateway.store.keyring().read_token("browser", site.cookie(request, _cookie_name(grant))):
        case [holder, browser_id, until] if holder == _holder(grant) and until > gateway.store.clock():
            return Browser(browser_id, until)
    return None


def new(gateway: Gateway) -> Browser:
    return Browser(secrets.token_urlsafe(12), gateway.store.clock() + REMEMBERED_SECONDS)


def remember(gateway: Gateway, request: Request, response: Response, grant: Grant, browser: Browser) -> None:
    """Sets the cookie. Each use signs it afresh under the current secret, but does not extend its life."""
    value = gateway.store.keyring().token("browser", [_holder(grant), browser.id, browser.until])
    site.set_cookie(request, response, _cookie_name(grant), value, "/a", int(browser.until - gateway.store.clock()))
