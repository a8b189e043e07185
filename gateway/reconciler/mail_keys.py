"""What ties a mail in a Sent folder to a request when the mail does not name it."""

from collections.abc import Iterable

from gateway.keyring import digest
from gateway.store.records import Version


def envelope(mailbox: str, to: Iterable[str], subject: str) -> str:
    return digest([mailbox, sorted({address.lower() for address in to}), subject.split()])


def thread(mailbox: str, answered_message_id: str) -> str:
    return digest([mailbox, answered_message_id.strip("<>")])


def thread_of(version: Version) -> str | None:
    answered = version.source.internet_id if version.source else None
    return thread(version.mailbox, answered) if version.mailbox and answered else None


def of_version(version: Version | None) -> dict[str, str | None]:
    if version is None or version.mailbox is None:
        return {}
    addressed = envelope(version.mailbox, version.payload["to"], version.payload["subject"])
    return {"envelope": addressed, "thread": thread_of(version)}
