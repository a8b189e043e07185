"""Where the pages are, as a browser sees them. It comes from the config, never from what a proxy passes on."""

from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.responses import Response

from gateway.authority.credentials import origin
from gateway.config.root import Config


def config_of(request: Request) -> Config:
    config: Config = request.app.state.gateway.config
    return config


def path(request: Request, route: str) -> str:
    """A route such as "/a/TOKEN", under the public URL's sub-path."""
    return urlsplit(config_of(request).server.public_url or "").path + route


def _is_secure(request: Request) -> bool:
    return (config_of(request).server.public_url or "").startswith("https:")


def _cookie_name(request: Request, name: str) -> str:
    # The prefix keeps a plain-http page from planting it.
    return f"__Secure-{name}" if _is_secure(request) else name


def cookie(request: Request, name: str) -> str:
    return request.cookies.get(_cookie_name(request, name), "")


def set_cookie(request: Request, response: Response, name: str, value: str, route: str, seconds: int) -> None:
    """For the pages under `route`; 0 seconds deletes it. Lax, so that a link in a mail brings it along."""
    where, secure = path(request, route), _is_secure(request)
    response.set_cookie(
        _cookie_name(request, name), value, seconds, path=where, secure=secure, httponly=True, samesite="lax"
    )


def is_cross_site(request: Request) -> bool:
    """Whether the browser says that another origin's page made this request.

    Under `Referrer-Policy: no-referrer` our own forms are sent with `Origin: null`, which so proves nothing either
    way; Sec-Fetch-Site does. Older browsers send only that null, so a form that relies on a cookie also carries
    a token that is bound to that cookie.
    """
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    named = request.headers.get("origin", "null")
    return named not in ("null", origin(config_of(request))) and named.partition("://")[2] != request.url.netloc
