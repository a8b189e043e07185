"""The pages on which an operator signs in, by passkey or by link. They are the only ones that need no session."""

from typing import Any

from fastapi import Request, Response

from gateway.core import Gateway
from gateway.http.access import TheGateway
from gateway.http.console import sessions, wording
from gateway.http.console.operators import Operator
from gateway.http.console.sessions import TokenKind
from gateway.http.console.visits import COOKIE, HOME, STYLES
from gateway.http.pages import rendering, routing, site
from gateway.passkeys import ceremonies, invitations, signing_in

router = routing.page_router(f"{HOME}/sign-in")


def _page(request: Request, **values: Any) -> Response:
    return rendering.page(request, "console/sign_in.html", language="en", styles=STYLES, **values)


def _ways_in(gateway: Gateway, request: Request, note: str | None, status: int = 200) -> Response:
    challenge = None if invitations.why_impossible(gateway.config) else signing_in.begin(gateway.store)
    scripts = ["passkey.js"] if challenge else []
    return _page(request, status=status, scripts=scripts, operator=None, challenge=challenge, note=note)


def _refused(gateway: Gateway, request: Request, rule: str, note: str) -> Response:
    gateway.refusals.add("console.refused", "anonymous", rule)
    return _ways_in(gateway, request, note, 403)


def _dead_link(gateway: Gateway, request: Request) -> Response:
    return _refused(gateway, request, "link", "This link has been used, has expired, or is not whole.")


def _entered(request: Request, token: str) -> Response:
    response = rendering.redirect(request, HOME)
    site.set_cookie(request, response, COOKIE, token, HOME, sessions.LIFETIME_SECONDS[TokenKind.SESSION])
    return response


@router.api_route("", methods=routing.READING)
async def offer(gateway: TheGateway, request: Request, done: str = "") -> Response:
    return _ways_in(gateway, request, wording.SIGNED_OUT.get(done))


@router.post("")
async def by_passkey(gateway: TheGateway, request: Request, fields: routing.Fields) -> Response:
    response = fields.get("passkey", "")
    name = await signing_in.finish(gateway.store, fields.get("ticket", ""), response)
    if name is None:
        return _refused(gateway, request, "passkey", "That passkey was not accepted. Try again.")
    operator = Operator.named(gateway.config, name)
    if operator is None:
        return _refused(gateway, request, "role", "The console is for people with the operator role.")
    return _entered(request, await gateway.store.write(sessions.begin, operator, ceremonies.passkey_id(response)))


@router.api_route("/{token}", methods=routing.READING)
async def open_link(gateway: TheGateway, request: Request, token: str) -> Response:
    """Opening a link does not use it up, because chats and terminals open links to preview them."""
    operator = await gateway.store.read(sessions.holder, TokenKind.LINK, token)
    return _page(request, operator=operator) if operator else _dead_link(gateway, request)


@router.post("/{token}")
async def by_link(gateway: TheGateway, request: Request, token: str) -> Response:
    # The token is checked by a read first, so that a flood of guesses cannot hold up the database's one writer.
    is_good = await gateway.store.read(sessions.holder, TokenKind.LINK, token)
    session = await gateway.store.write(sessions.spend_link, token) if is_good else None
    return _entered(request, session) if session else _dead_link(gateway, request)
