"""A no with its cause, for whoever called: HTTP, MCP and the command each show it in their own way."""

from collections.abc import Sequence

from gateway.policy.payloads import FieldProblem


class Refusal(Exception):
    status = 409

    def __init__(self, rule: str, detail: str, fields: Sequence[FieldProblem] = ()) -> None:
        super().__init__(detail)
        self.rule, self.detail, self.fields = rule, detail, fields


class Unauthorized(Refusal):
    status = 401


class Denied(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Invalid(Refusal):
    status = 422


class TooMany(Refusal):
    status = 429


class Unavailable(Refusal):
    status = 503
