"""Answers every error with an RFC 9457 problem document."""

import logging
from http import HTTPStatus

import sqlalchemy as sa
from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from gateway.refusals import Denied, Invalid, NotFound, Refusal, TooMany, Unauthorized, Unavailable, problems_of

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "10"}, 503: {"Retry-After": "2"}}


def status_of(refusal: Refusal) -> int:
    statuses = {Unauthorized: 401, Denied: 403, NotFound: 404, Invalid: 422, TooMany: 429, Unavailable: 503}
    return next((status for kind, status in statuses.items() if isinstance(refusal, kind)), 409)


class FieldError(BaseModel):
    field: str
    detail: str


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    rule: str | None = Field(None, description="The rule that refused the call.")
    errors: list[FieldError] | None = Field(None, description="What is wrong, by field.")


def response(refusal: Refusal, status: int | None = None) -> JSONResponse:
    status = status or status_of(refusal)
    errors = [FieldError(field=problem.field, detail=problem.message) for problem in refusal.fields]
    detail = refusal.detail.encode(errors="replace").decode()
    problem = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=detail, rule=refusal.rule, errors=errors or None
    )
    return JSONResponse(problem.model_dump(exclude_none=True), status, _HEADERS.get(status), MEDIA_TYPE)


def install(app: FastAPI) -> None:
    @app.exception_handler(Refusal)
    async def refused(_: Request, refusal: Refusal) -> JSONResponse:
        return response(refusal)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        app.state.gateway.refusals.add("call.refused", "anonymous", "malformed")
        errors = list(error.errors())
        if errors[0]["type"] == "json_invalid":
            return response(Invalid("json", f"the body is not valid JSON: {errors[0]['ctx']['error']}"))
        if isinstance(errors[0].get("input"), bytes):
            return response(Invalid("json", "send the body as JSON, with Content-Type: application/json"))
        problems = problems_of([each | {"loc": each["loc"][1:] or each["loc"]} for each in errors])
        return response(Invalid("call", "; ".join(f"{each.field}: {each.message}" for each in problems), problems))

    @app.exception_handler(HTTPException)
    async def plain(_: Request, error: HTTPException) -> JSONResponse:
        if isinstance(error.__cause__, ValueError | RecursionError):
            return response(Invalid("json", "the body is not UTF-8 JSON of ordinary depth and number length"))
        answer = response(Refusal("http", error.detail), error.status_code)
        answer.headers.update(error.headers or {})
        return answer

    @app.exception_handler(sa.exc.OperationalError)
    @app.exception_handler(sa.exc.InterfaceError)
    @app.exception_handler(sa.exc.TimeoutError)
    async def no_database(_: Request, error: Exception) -> JSONResponse:
        log.error("the database is not available", exc_info=error)
        return response(Unavailable("database", "the database is not available; try again"))

    @app.exception_handler(Exception)
    async def fault(_: Request, error: Exception) -> JSONResponse:
        return response(Refusal("fault", "Signoff failed; its log has the cause"), 500)
