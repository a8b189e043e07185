"""What was proposed, in the form in which it is shown: all that the approver must have seen for a reply to approve."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from outbound.notices.catalogue import Catalogue, catalogue_of
from outbound.notices.quoting import Full, Gauge, Room

ROOM_FOR_PROPOSAL = 42_000
"""Bytes, over both parts of the mail. With the gateway's own text and base 64 on top, that is under Gmail's 102 KB."""

_AROUND_A_MARK = 210
_AROUND_A_ROW = 450
_KEPT_FOR_THE_REST = 4_000

Tone = Literal["plain", "good", "warn", "danger"]


class Badge(NamedTuple):
    text: str
    tone: Tone


class Fact(NamedTuple):
    label: str
    text: str


class Recipient(NamedTuple):
    label: str  # To, Cc or Bcc
    address: str
    marks: list[Badge]


class Attachment(NamedTuple):
    name: str
    content_type: str
    size: str
    sha256: str


class Field(NamedTuple):
    name: str
    value: str
    before: str | None  # What the resource's state has under the same name.
    changed: bool


@dataclass(frozen=True)
class Draft:
    sender: str
    recipients: list[Recipient]
    subject: str
    body: str
    attachments: list[Attachment]


@dataclass(frozen=True)
class Proposal:
    reason: str | None
    mail: Draft | None = None
    fields: list[Field] = field(default_factory=list)
    state: list[Fact] = field(default_factory=list)  # The rest of the resource's state.


def fits_in_mail(content: dict[str, Any], reason: str | None) -> bool:
    """Whether the mail can show all of it. If not, only the page approves."""
    room = Gauge(ROOM_FOR_PROPOSAL)
    try:
        proposal = proposal_of(content, reason, [], catalogue_of("en"), room)
    except Full:
        return False
    return not (room.has_cut or (proposal.mail and proposal.mail.attachments))


def proposal_of(
    content: dict[str, Any], reason: str | None, own_domains: list[str], words: Catalogue, room: Room
) -> Proposal:
    """The room that it takes depends on the content and the reason alone, so it is known before anyone is asked."""
    if content["target"] == "mail":
        mail = _draft(content, own_domains, words, room)
        return Proposal(room.show(reason) if reason else None, mail)
    payload, before = content["payload"], content["before"] or {}
    fields = []
    for name, value in payload.items():
        if room.holds(_AROUND_A_ROW * (1 + (name in before)) + 2 * len(name)):
            now, was = text_of(value), text_of(before[name]) if name in before else None
            shown = room.show(now, _KEPT_FOR_THE_REST)
            fields.append(Field(name, shown, was and room.show(was, _KEPT_FOR_THE_REST), was not in (None, now)))
    shown_reason = room.show(reason, _KEPT_FOR_THE_REST) if reason else None
    state = [
        Fact(room.show(one_line(name)), room.show(one_line(value)))
        for name, value in before.items()
        if name not in payload and room.holds(_AROUND_A_ROW)
    ]
    return Proposal(shown_reason, None, fields, state)


def _draft(content: dict[str, Any], own_domains: list[str], words: Catalogue, room: Room) -> Draft:
    payload, source = content["payload"], content["source"]

    def marks(header: str, address: str) -> list[Badge]:
        found: list[tuple[bool, str, Tone]] = [
            (header == "bcc", "mark.hidden", "danger"),
            (address.rpartition("@")[2].lower() not in own_domains, "mark.outside", "warn"),
            (bool(source) and address.lower() not in source["participants"], "mark.not-in-original", "danger"),
        ]
        return [Badge(words(key), tone) for holds, key, tone in found if holds]

    subject = room.show(payload["subject"])
    attachments = [
        Attachment(room.show(file["filename"]), room.show(file["content_type"]), _size(file["size"]), file["sha256"])
        for file in payload.get("attachments", [])
        if room.holds(_AROUND_A_ROW)
    ]
    # Bcc takes its room first: where a mail is cut, those are the ones to see.
    recipients = {
        header: [
            Recipient(words(f"label.{header}"), room.show(address), marks(header, address))
            for address in payload.get(header, [])
            if room.holds(_AROUND_A_MARK * (1 + bool(source) + (header == "bcc")))
        ]
        for header in ("bcc", "to", "cc")
    }
    body = room.show(payload["body"].removesuffix("\n"), _KEPT_FOR_THE_REST)
    in_order = [*recipients["to"], *recipients["cc"], *recipients["bcc"]]
    return Draft(content["destination"], in_order, subject, body, attachments)


def text_of(value: object) -> str:
    if isinstance(value, list) and value:
        return "\n".join(f"• {one_line(item)}" for item in value)
    return value if isinstance(value, str) and value.strip() else one_line(value)


def one_line(value: object) -> str:
    if isinstance(value, str) and value.strip():
        return value.replace("\n", "[↵]")
    return json.dumps(value, ensure_ascii=False)


def _size(size: int) -> str:
    return f"{size} B" if size < 1000 else f"{size / 1000:.0f} KB" if size < 999_500 else f"{size / 1e6:.1f} MB"
