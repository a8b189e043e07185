"""Makes pages. Styles and scripts are inline, and the Content-Security-Policy allows each by its hash alone."""

import base64
import functools
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from typing import Any, Literal

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from gateway.http.pages import site
from outbound.notices.catalogue import LANGUAGES, Catalogue, catalogue_of
from outbound.notices.visible import marked, visible

Tone = Literal["good", "bad", "warn", "plain"]
"""The colour of a banner, as the stylesheet names it."""

_POLICY = "default-src 'none'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "no-referrer",
    "X-Frame-Options": "DENY",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Robots-Tag": "noindex, nofollow",
}

templates = Environment(
    loader=PackageLoader("gateway.http.pages"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
templates.filters["marked"] = marked
templates.filters["foreign"] = lambda text: marked(visible(str(text)))


@functools.cache
def _asset(name: str) -> tuple[Markup, str]:
    """Returns the asset's text, and the hash by which the Content-Security-Policy allows it."""
    text = (files("gateway.http.pages") / "assets" / name).read_text("utf-8")
    return Markup(text), f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def words_in(language: str) -> Catalogue:
    return catalogue_of(language, "gateway.http.pages")


def browser_language(request: Request) -> str:
    """Chooses the language for a reader who is not known. Browsers list their languages best first."""
    asked = (each.strip()[:2].lower() for each in request.headers.get("accept-language", "").split(","))
    return next((language for language in asked if language in LANGUAGES), "en")


def page(
    request: Request,
    template: str,
    /,
    *,
    status: int = 200,
    language: str | None = None,
    styles: Sequence[str] = (),
    scripts: Sequence[str] = (),
    **values: Any,
) -> HTMLResponse:
    """`styles` and `scripts` name files in assets/. Call this outside any write, and in a thread if the page is big."""
    sheets, programs = [_asset(name) for name in ("base.css", *styles)], [_asset(name) for name in scripts]
    policy = f"{_POLICY}; img-src data:; style-src {' '.join(source for _, source in sheets)}"
    if programs:
        policy += f"; script-src {' '.join(source for _, source in programs)}"
    html = templates.get_template(template).render(
        words=words_in(language or browser_language(request)),
        path=functools.partial(site.path, request),
        site_name=site.config_of(request).approvals.name,
        styles=[text for text, _ in sheets],
        scripts=[text for text, _ in programs],
        **values,
    )
    return HTMLResponse(html, status, HEADERS | {"Content-Security-Policy": policy})


def message(request: Request, key: str, status: int, language: str | None = None, tone: Tone = "warn") -> HTMLResponse:
    """Makes a page that says one thing, with the texts `page.KEY.title` and `page.KEY.text`."""
    return page(request, "message.html", status=status, language=language, key=key, tone=tone)


def redirect(request: Request, route: str) -> Response:
    return Response(status_code=303, headers=HEADERS | {"Location": site.path(request, route)})
