"""Ends a command with a plain message where the fault is not Signoff's own."""

from sqlalchemy.exc import DBAPIError

from gateway.cli.common import REFUSED, WRONG_CALL, fail
from gateway.config.values import ConfigError
from gateway.refusals import Refusal


def report(error: Exception) -> None:
    """Returns only for an error that deserves a traceback."""
    if isinstance(error, DBAPIError):
        fail(f"the database (server.database) cannot be used: {str(error.orig).strip()}")
    if isinstance(error, OSError) and error.strerror:
        fail(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
    if isinstance(error, ConfigError | Refusal | OSError):
        fail(str(error), WRONG_CALL if isinstance(error, ConfigError) else REFUSED)
