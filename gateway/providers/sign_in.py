"""Gets the first refresh token: by a loopback redirect with PKCE (RFC 8252), or by a device code (RFC 8628)."""

import contextlib
import hmac
import queue
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from authlib.integrations.httpx_client import OAuth2Client, OAuthError

from gateway.config.oauth import OAuth
from gateway.config.values import ConfigError
from gateway.providers import services, tokens

Tell = Callable[[str], None]

_WAIT_SECONDS = 600
_DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"


class SignInFailed(Exception):
    """The text says why, and holds no secret."""


def by_browser(oauth: OAuth, scopes: list[str], user: str, port: int, tell: Tell) -> str:
    endpoints, verifier, state = services.endpoints(oauth), secrets.token_urlsafe(48), secrets.token_urlsafe(24)
    if endpoints.authorize is None:
        raise ConfigError("oauth.authorize_url is needed to sign in with a browser")
    # Without these Google gives a refresh token at the first consent only, if at all.
    offline = {"access_type": "offline", "prompt": "consent"} if oauth.provider == "google" else {}
    with _redirects(port, state) as (port, arrived), _client(oauth) as client:
        # Microsoft ignores the port only for a registered http://localhost.
        client.redirect_uri = f"http://{'localhost' if oauth.provider == 'microsoft' else '127.0.0.1'}:{port}"
        client.code_challenge_method, client.scope = "S256", scopes or None
        url, _ = client.create_authorization_url(endpoints.authorize, state, verifier, login_hint=user, **offline)
        tell(f"Open this in a browser and sign in as {user}:\n\n  {url}\n")
        tell(f"If the browser is on another machine, first run there: ssh -L {port}:127.0.0.1:{port} THIS-MACHINE")
        try:
            answer = arrived.get(timeout=_WAIT_SECONDS)
        except queue.Empty:
            raise SignInFailed(f"nobody signed in within {_WAIT_SECONDS // 60} minutes") from None
        if "code" not in answer:
            raise OAuthError(answer.get("error", "no code"), answer.get("error_description"))
        return _refresh_token(client.fetch_token(endpoints.token, code=answer["code"], code_verifier=verifier))


def by_device(oauth: OAuth, scopes: list[str], user: str, tell: Tell) -> str:
    endpoints = services.endpoints(oauth)
    if endpoints.device is None:
        reason = "Google grants no mail access to a device code" if oauth.provider else "oauth.device_url is not set"
        raise ConfigError(f"{reason}; sign in without --device")
    with _client(oauth) as client:
        asked = {"client_id": oauth.client_id, "scope": " ".join(scopes)}
        offer = client.request("POST", endpoints.device, data=asked, withhold_token=True).json()
        if not {"device_code", "user_code", "verification_uri"} <= set(offer):
            raise OAuthError(offer.get("error", "no device code"), offer.get("error_description"))
        tell(f"Open {offer['verification_uri']}, enter the code {offer['user_code']}, and sign in as {user}.")
        pause, deadline = (
            float(offer.get("interval", 5)),
            time.monotonic() + float(offer.get("expires_in", _WAIT_SECONDS)),
        )
        while time.monotonic() < deadline:
            time.sleep(pause)
            try:
                token = client.fetch_token(endpoints.token, grant_type=_DEVICE_GRANT, device_code=offer["device_code"])
            except OAuthError as error:
                if error.error not in ("authorization_pending", "slow_down"):
                    raise
                pause += 5 if error.error == "slow_down" else 0
            else:
                return _refresh_token(token)
    raise SignInFailed("the code expired before anyone signed in")


def _refresh_token(token: dict[str, Any]) -> str:
    if not token.get("refresh_token"):
        raise SignInFailed("the sign-in service gave no refresh token; oauth.scope may need offline_access")
    return str(token["refresh_token"])


@contextlib.contextmanager
def _client(oauth: OAuth) -> Iterator[Any]:
    try:
        with OAuth2Client(**tokens.client_options(oauth)) as client:
            yield client
    except tokens.FAULTS as error:
        raise SignInFailed(tokens.described(error)) from None


@contextlib.contextmanager
def _redirects(port: int, state: str) -> Iterator[tuple[int, queue.Queue[dict[str, str]]]]:
    """The port, and the query of each redirect that belongs to this sign-in."""
    arrived: queue.Queue[dict[str, str]] = queue.Queue()

    class Redirect(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            query = dict(parse_qsl(urlsplit(self.path).query))
            is_ours = hmac.compare_digest(query.get("state", "").encode(), state.encode())
            self.send_response(200 if is_ours else 404)
            self.send_header("Content-Type", "text/plain")
            self.end_headers()
            self.wfile.write(b"You can close this tab and go back to the terminal." if is_ours else b"Not found.")
            if is_ours:
                arrived.put(query)

        def log_message(self, format: str, *args: Any) -> None:
            """The request line holds the code."""

    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), Redirect)
    except OSError as error:
        raise SignInFailed(f"the port {port} cannot be used: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server.server_port, arrived
        finally:
            server.shutdown()
