"""A summary in its reader's words. Mails and pages both draw from this, so they cannot tell different stories.

Foreign text in it has been through `visible`, and still has to be set off and escaped.
"""

from dataclasses import dataclass
from typing import NamedTuple

from outbound.notices.catalogue import Catalogue, catalogue_of
from outbound.notices.changes import Change, changes_of, target_of
from outbound.notices.proposal import ROOM_FOR_PROPOSAL, Badge, Draft, Fact, Field, proposal_of
from outbound.notices.quoting import Room
from outbound.notices.summary import Reader, Summary
from outbound.notices.visible import visible_line

_MOST_NAMES = 6
_AROUND_A_NOTE = 400
_LONGEST_DETAIL_IN_MAIL = 300
_RULES_WITH_NO_DETAIL = {"high-risk", "no-limits", "irreversible", "once-asked"}


class Note(NamedTuple):
    text: str
    detail: str | None  # Foreign.


@dataclass(frozen=True)
class Original:
    sender: str
    subject: str
    date: str
    text: str
    verified: bool
    badge: Badge


@dataclass(frozen=True)
class Presentation:
    headline: str
    effect: str  # What approving will do in this mode.
    trial: bool
    badges: list[Badge]
    facts: list[Fact]
    warnings: list[Note]
    limits: list[Note]  # Why it did not run unasked.
    reason: str | None
    mail: Draft | None
    fields: list[Field]
    descriptions: dict[str, str]  # Of the fields, from the config.
    state: list[Fact]
    original: Original | None
    changes_title: str | None
    changes: list[Change]
    legend: list[str]
    cut: set[str]  # Of proposal, changes and original, those that a mail had no room for.


def present(summary: Summary, reader: Reader, review: bool = False, mail_bytes: int | None = None) -> Presentation:
    """`mail_bytes` is the room for all foreign text in a mail. The proposal has first call on it."""
    words, content = catalogue_of(reader.language), summary.content
    first = Room(None if mail_bytes is None else ROOM_FOR_PROPOSAL)
    proposal = proposal_of(content, summary.reason, summary.own_domains, words, first)
    rest = Room(None if mail_bytes is None else max(mail_bytes - ROOM_FOR_PROPOSAL + (first.left or 0), 0))
    warnings = [_note(reason, words, rest) for reason in summary.warnings]
    # In the lower modes everything is asked, so the limits are not why.
    outside = summary.outside_limits if summary.mode == "auto-within-limits" else []
    limits = [_note(reason, words, rest) for reason in outside if rest.holds(_AROUND_A_NOTE)]
    descriptions = {
        name: visible_line(text) for name, text in summary.field_descriptions.items() if rest.holds(8 * len(text))
    }
    for_changes = Room(rest.left and rest.left // (2 if summary.original else 1))
    share = for_changes.left or 0
    changes = changes_of(summary.previous, content, words, for_changes) if summary.previous else []
    last = Room(rest.left and rest.left - share + (for_changes.left or 0))
    original = _original(summary, words, last)
    legend = {
        "legend.revealed": first.has_revealed or last.has_revealed,
        "legend.defused": first.has_defused or last.has_defused,
    }
    edited = "changes.edited" if summary.edited_by else "changes.revised"
    title = words(edited, name=names([summary.edited_by or ""], words), previous=summary.version - 1)
    return Presentation(
        headline=headline(summary, words, review),
        effect=words("effect.review") if review else _effect(summary, words),
        trial=summary.mode == "shadow" and not review,
        badges=_badges(summary, words, review),
        facts=_facts(summary, reader, words, review),
        warnings=warnings,
        limits=limits,
        reason=proposal.reason,
        mail=proposal.mail,
        fields=proposal.fields,
        descriptions=descriptions,
        state=proposal.state,
        original=original,
        changes_title=title if changes or for_changes.has_cut else None,
        changes=changes,
        legend=[words(key) for key, applies in legend.items() if applies],
        cut={
            name for name, room in (("proposal", first), ("changes", for_changes), ("original", last)) if room.has_cut
        },
    )


def headline(summary: Summary, words: Catalogue, review: bool = False) -> str:
    what = "mail" if summary.content["target"] == "mail" else "other"
    key = f"headline.{'review' if review else 'ask'}.{what}"
    return words(key, requester=visible_line(summary.requester), action=summary.content["action"])


def names(people: list[str], words: Catalogue) -> str:
    shown = [visible_line(name, 60) for name in people[:_MOST_NAMES]]
    return words("list.separator").join(shown + ["…"] * (len(people) > _MOST_NAMES))


def _effect(summary: Summary, words: Catalogue) -> str:
    target = summary.content["target"]
    key = {"shadow": "trial", "draft-only": "draft-mail" if target == "mail" else "draft-other"}.get(
        summary.mode, target
    )
    sentences = [words(f"effect.{key}")]
    if key == target and summary.quorum - len(summary.approved_by) > 1:
        sentences = [words(f"effect.{key}-with-others", quorum=summary.quorum)]
    if summary.paused:
        sentences.append(words("effect.paused"))
    return words("list.between-sentences").join(sentences)


def _badges(summary: Summary, words: Catalogue, review: bool) -> list[Badge]:
    found = [
        (summary.mode == "shadow" and not review, Badge(words("badge.trial"), "warn")),
        (summary.mode == "draft-only" and not review, Badge(words("badge.draft"), "plain")),
        (summary.risk == "high", Badge(words("badge.high-risk"), "danger")),
        (summary.version > 1, Badge(words("badge.version", version=summary.version), "plain")),
    ]
    return [badge for applies, badge in found if applies]


def _facts(summary: Summary, reader: Reader, words: Catalogue, review: bool) -> list[Fact]:
    content = summary.content
    is_mail = content["target"] == "mail"
    requester = words(f"requester.{summary.requester_kind}", name=summary.requester)
    if summary.acts_for:
        requester = words("requester.acts-for", requester=requester, person=names([summary.acts_for], words))
    undo = words("undo.by", action=summary.undo) if summary.undo else None if is_mail else words("undo.none")
    quorum = words("quorum.needed", quorum=summary.quorum)
    if summary.approved_by:
        quorum = words("quorum.so-far", quorum=summary.quorum, names=names(summary.approved_by, words))
    facts = {
        "target": None if is_mail else target_of(content, words),
        "requester": requester,
        "action": summary.description or (content["action"] if is_mail else None),
        "undoes": summary.undoes,
        "consequences": summary.consequences,
        "undo": undo,
        "quorum": quorum if summary.quorum > 1 and not review else None,
        "expires": words.time(summary.expires_at, reader.timezone),
    }
    return [Fact(words(f"label.{key}"), visible_line(text, 400)) for key, text in facts.items() if text]


def _note(reason: dict[str, str], words: Catalogue, room: Room) -> Note:
    rule, detail = reason["rule"], reason["detail"]
    if rule == "sensitive-content":
        kinds = [words(f"sensitive.{k}") if words.has(f"sensitive.{k}") else k for k in detail.split(", ")]
        detail = words("list.separator").join(kinds)
    sentence = words(f"rule.{rule}", detail=visible_line(detail, 200))
    # Only what the gateway itself counted or named stands inside a sentence.
    if rule in _RULES_WITH_NO_DETAIL or "{detail}" in words.strings[f"rule.{rule}"]:
        return Note(sentence, None)
    return Note(sentence, room.show(visible_line(detail, None if room.left is None else _LONGEST_DETAIL_IN_MAIL)))


def _original(summary: Summary, words: Catalogue, room: Room) -> Original | None:
    source = summary.content["source"]
    if not source:
        return None
    shown = summary.original or {"text": words("original.gone")}
    # The address first: a display name can be anything, another address included.
    sender = visible_line(source["sender"] or "?", 300)
    if shown.get("name"):
        sender += f" ({visible_line(shown['name'], 100)})"
    verified = source["verified"]
    return Original(
        sender=room.show(sender),
        subject=room.show(visible_line(shown.get("subject") or "", 500)),
        date=room.show(visible_line(shown.get("date") or "", 60)),
        text=room.show((shown.get("text") or "").strip("\n")),
        verified=verified,
        badge=Badge(words("original.verified"), "good") if verified else Badge(words("original.unverified"), "danger"),
    )
