"""Routes for people: no cross-site POST gets in, and every error is a page with the same headers as any other."""

import logging
from collections.abc import Callable, Coroutine
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import APIRouter, Depends, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from gateway.api.body_limit import MAX_KEYLESS_BYTES
from gateway.refusals import Refusal
from gateway.web import rendering, site

log = logging.getLogger(__name__)

READING = ["GET", "HEAD"]
EVERY_METHOD = [*READING, "POST", "PUT", "PATCH", "DELETE", "OPTIONS"]
_MOST_FIELDS = 500
_ERRORS = {403: "forbidden", 404: "not-found", 413: "too-large", 500: "fault", 503: "unavailable"}


def error_page(request: Request, status: int) -> Response:
    return rendering.message(request, f"error.{_ERRORS.get(status, 'not-understood')}", status)


class PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            if request.method not in READING and site.is_cross_site(request):
                request.app.state.gateway.refusals.add("page.refused", "anonymous", "cross-site")
                return rendering.message(request, "error.cross-site", 403)
            try:
                response = await handle(request)
            except Refusal as refusal:
                return error_page(request, refusal.status)
            except HTTPException as error:
                return error_page(request, error.status_code)
            except (RequestValidationError, ClientDisconnect):
                return error_page(request, 400)
            except (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError):
                log.exception("the database is not available")
                return error_page(request, 503)
            except Exception:
                log.exception("the page %s failed", self.path)  # The pattern: the real path may hold a link.
                return error_page(request, 500)
            for name, value in rendering.HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded


def page_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, route_class=PageRoute, include_in_schema=False)


async def _fields(request: Request) -> dict[str, str]:
    """A field that is sent twice is refused: a form must not say both "approve" and "reject"."""
    async with request.form(max_files=0, max_fields=_MOST_FIELDS, max_part_size=MAX_KEYLESS_BYTES) as form:
        fields = {name: str(value).replace("\0", "").replace("\r\n", "\n") for name, value in form.multi_items()}
        if len(fields) != len(form.multi_items()):
            raise HTTPException(400)
        return fields


Fields = Annotated[dict[str, str], Depends(_fields)]
