"""Connections to SQLite or PostgreSQL, and the lock that every writer takes."""

import sqlite3
from pathlib import Path

import sqlalchemy as sa

from gateway.config.values import ConfigError

LOCK_WAIT_SECONDS = 5
_WRITER_LOCK = 0x5167_0FF  # Any number that nothing else in the database uses.


def connect(url: str) -> sa.Engine:
    # Parameters are hidden because they would put payloads into error messages, and so into logs.
    if not url.startswith("sqlite"):
        options = {"connect_timeout": LOCK_WAIT_SECONDS}
        return sa.create_engine(url, hide_parameters=True, pool_pre_ping=True, connect_args=options)
    file = Path(url.removeprefix("sqlite:///"))
    try:
        # Not `touch`: closing any handle to an open SQLite file drops this process's locks on it.
        if not file.exists():
            file.touch(0o600)
    except OSError as error:
        raise ConfigError(f"server.database: {file} cannot be created: {error.strerror}") from None
    engine = sa.create_engine(url, hide_parameters=True, connect_args={"timeout": LOCK_WAIT_SECONDS})
    sa.event.listen(engine, "connect", _prepare_sqlite)
    return engine


def _prepare_sqlite(connection: sqlite3.Connection, _: object) -> None:
    connection.isolation_level = None  # Transactions start in begin_writing, not when the driver guesses.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}")


def begin_writing(connection: sa.Connection) -> None:
    """The audit chain needs one writer at a time anyway; with it, limits and claims are exact across processes."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        connection.exec_driver_sql(f"SET LOCAL lock_timeout = '{LOCK_WAIT_SECONDS}s'")
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_WRITER_LOCK})")
