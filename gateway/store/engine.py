"""Connections to SQLite or PostgreSQL, and the lock that every writer takes."""

from pathlib import Path

import sqlalchemy as sa

from gateway.config.values import ConfigError
from gateway.store.sqlite_file import SqliteFile

LOCK_WAIT_SECONDS = 5
_WRITER_LOCK = 0x5167_0FF  # Any number that nothing else in the database uses.
_TAKE_WRITER_LOCK = (
    f"SELECT set_config('lock_timeout', '{LOCK_WAIT_SECONDS}s', true),"
    # A machine that freezes or is cut off while it holds the lock must not stop the others for long.
    " set_config('idle_in_transaction_session_timeout', '30s', true),"
    f" pg_advisory_xact_lock({_WRITER_LOCK})"
)
_POSTGRESQL_OPTIONS = {
    "application_name": "signoff",
    "client_encoding": "utf8",
    "connect_timeout": LOCK_WAIT_SECONDS,
    "target_session_attrs": "read-write",
    # A server that vanishes without a word is noticed in seconds, not after TCP's quarter of an hour.
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}


def sqlite_path(url: str) -> Path | None:
    return Path(url.removeprefix("sqlite:///")) if url.startswith("sqlite:///") else None


def connect(url: str) -> sa.Engine:
    """Parameters are hidden because they would put payloads into error messages."""
    if (file := sqlite_path(url)) is None:
        options = {name: value for name, value in _POSTGRESQL_OPTIONS.items() if name not in sa.make_url(url).query}
        # Under a stricter isolation a writer would read the database as it was before it had the lock.
        return sa.create_engine(
            url, hide_parameters=True, pool_pre_ping=True, isolation_level="READ COMMITTED", connect_args=options
        )
    try:
        # Not `touch` alone: closing any handle to an open SQLite file drops this process's locks on it.
        if not file.exists():
            if Path(f"{file}-wal").exists():  # It may hold the newest commits, and a new database would erase it.
                advice = f"put it back, or `signoff restore` a backup; to start anew, delete {file.name}-wal"
                raise ConfigError(f"server.database: {file} is gone, but its log is still there; {advice}")
            file.touch(0o600)
    except OSError as error:
        raise ConfigError(f"server.database: {file} cannot be created: {error.strerror}") from None
    return SqliteFile(file, LOCK_WAIT_SECONDS).engine()


def begin_writing(connection: sa.Connection) -> None:
    """The audit chain needs one writer at a time anyway; with it, limits and claims are exact across processes."""
    connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.dialect.name == "sqlite" else _TAKE_WRITER_LOCK)
