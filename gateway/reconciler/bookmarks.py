"""How far each of the reconciler's passes has come."""

from typing import Any

from gateway.store.tables import bookmarks
from gateway.store.transaction import Transaction

RECORDS = "records"


def of_mailbox(mailbox: str) -> str:
    return f"sent:{mailbox}"


def get(tx: Transaction, name: str) -> dict[str, Any]:
    row = tx.row(bookmarks, name=name)
    return dict(row.value) if row else {}


def move(tx: Transaction, name: str, /, **values: Any) -> None:
    tx.put(bookmarks, {"name": name}, value=get(tx, name) | values)
