"""What one letter says, before it is laid out as plain text and as HTML."""

import re
from dataclasses import dataclass, field

from outbound.notices.catalogue import Catalogue
from outbound.notices.outcomes import told
from outbound.notices.presentation import Presentation, names, present
from outbound.notices.proposal import Tone
from outbound.notices.subjects import label_of
from outbound.notices.summary import Letter, Summary
from outbound.notices.visible import visible, visible_line
from outbound.notices.ways import Ways, ways_of

_SHOW = "requests show {id}"
_COMMANDS = {
    "manual": [_SHOW, 'requests resolve {id} ask --reason "..."', 'requests resolve {id} cancel --reason "..."'],
    "unknown": [_SHOW, 'requests resolve {id} succeeded --reason "..."', 'requests resolve {id} failed --reason "..."'],
    "failed": [_SHOW, "doctor"],
    "delayed": [_SHOW, "doctor", "requests cancel {id}"],
    "partly-sent": [_SHOW],
    "fail-open": ["findings list", 'findings resolve FINDING --reason "..."', "resume --action {action}"],
    "demoted": ["report", "mode set {action} auto-within-limits"],
    "recovered": ["requests list --queue --action {action}", "reinstate", "resume"],
}
_WITH_WAYS = {"weak-proof", "page-only", "edit-refused", "link-ended", "unverified"}
_TOOK_EFFECT = {"approved", "counted", "rejected", "edited", "reviewed"}
_THEIR_TEXTS = ("left_over", "missing", "remembered")
_LONG_BODY = 1500
_ONE_WORD = re.compile(r"[\w.@+-]{1,40}")


@dataclass(frozen=True)
class Contents:
    title: str
    tone: Tone
    sentences: list[str]
    ways: Ways | None
    footer: list[str]
    view: Presentation | None = None  # All of the version, in a mail that asks.
    details: list[tuple[str | None, str]] = field(default_factory=list)  # Foreign texts, each with any label.
    commands: list[str] = field(default_factory=list)
    about: list[tuple[str, str, bool]] = field(default_factory=list)  # Label, text, and whether that is foreign.

    @property
    def has_brief_fields(self) -> bool:
        """A few amounts and names can stand above the buttons: a word cannot imitate the gateway."""
        fields = self.view.fields if self.view else []
        values = [value for each in fields for value in (each.value, each.before or "-")]
        return 0 < len(fields) <= 5 and all(map(_ONE_WORD.fullmatch, values))

    @property
    def is_long(self) -> bool:
        return bool(self.view and self.view.mail and len(self.view.mail.body) > _LONG_BODY)


def contents_of(letter: Letter, subject: str, words: Catalogue, mail_bytes: int) -> Contents:
    if letter.summary and letter.topic in ("ask", "reminder", "review"):
        return _invitation(letter, letter.summary, subject, words, mail_bytes)
    return _news(letter, subject, words)


def _invitation(letter: Letter, summary: Summary, subject: str, words: Catalogue, mail_bytes: int) -> Contents:
    view = present(summary, letter.reader, letter.kind == "review", mail_bytes)
    stands_in_for = letter.offer and letter.offer.stands_in_for
    intros = {
        "own-edit": letter.facts.get("own_edit"),
        "reminder": letter.kind == "reminder",
        "again": letter.facts.get("again"),
        "next-role": letter.facts.get("next_role"),
        "stands-in": stands_in_for,
    }
    name = names([stands_in_for or ""], words)
    sentences = [words(f"intro.{key}", name=name) for key, applies in intros.items() if applies]
    if letter.facts.get("own_edit") and letter.facts["proof"] != "reply":
        sentences.append(words("footer.not-you"))
    ways = ways_of(letter, subject, words, "proposal" in view.cut)
    return Contents(view.headline, "plain", sentences, ways, _footer(letter, words, ways), view)


def _news(letter: Letter, subject: str, words: Catalogue) -> Contents:
    summary, facts, topic = letter.summary, letter.facts, letter.topic
    news = told(topic, summary, letter.reader, facts, letter.kind)
    sentences = list(news.sentences)
    about = _about(summary, words) if summary else []
    if topic == "passkey-invitation":
        sentences += [words(f"ask.passkey-invitation.{key}") for key in ("first", "second", "warning")]
    if "until" in facts:
        about.append((words("label.expires"), words.time(facts["until"], letter.reader.timezone), False))
    if summary and _can_be_stopped(letter, summary):
        sentences.append(words("footer.stop"))
    if topic in _TOOK_EFFECT and facts.get("proof") != "reply":
        sentences.append(words("footer.not-you"))
    if letter.kind == "alert" and summary and summary.state in ("pending", "manual", "approved"):
        sentences.append(words("footer.alert-stop"))
    if facts.get("last"):
        sentences.append(words("footer.last"))
    ways = ways_of(letter, subject, words) if letter.kind in ("ask", "clarify") or topic in _WITH_WAYS else None
    footer, tone = _footer(letter, words, ways), "plain" if letter.kind == "ask" else news.tone
    if ways and ways.offers_anyway and facts["approves"] and facts["may_stand"]:
        sentences.append(words("clarify.will-remember"))
    theirs = [(words(f"label.{key}"), visible("\n\n".join(facts[key]))) for key in _THEIR_TEXTS if facts.get(key)]
    details = [(None, news.detail)] if news.detail and not theirs else theirs
    return Contents(news.title, tone, sentences, ways, footer, None, [*details], _commands(letter), about)


def _can_be_stopped(letter: Letter, summary: Summary) -> bool:
    """Whether to say so. After an approval, only where there is time to: else it has started before this is read."""
    if letter.topic in ("approved", "counted"):
        waits = summary.state in ("pending", "manual") or (summary.state == "approved" and summary.paused)
    else:
        waits = letter.topic in ("ended", "taken-back") and summary.state == "approved"
    return waits and bool(letter.offer and letter.offer.takes_replies)


def _about(summary: Summary, words: Catalogue) -> list[tuple[str, str, bool]]:
    content = summary.content
    is_mail = content["target"] == "mail"
    rows = [
        (words("label.action"), content["action"], False),
        (words("label.to"), names(content["payload"].get("to", []), words) if is_mail else "", False),
        (words("label.subject" if is_mail else "label.resource"), visible_line(label_of(summary), 200), True),
    ]
    return [row for row in rows if row[1]]


def _commands(letter: Letter) -> list[str]:
    request_id = letter.summary.request_id if letter.summary else "ID"
    commands = _COMMANDS.get(letter.topic, []) if letter.kind == "alert" else []
    if letter.topic == "manual" and letter.summary and letter.summary.held_by_workflow:
        payload = letter.summary.content["payload"]
        is_blank = not (payload["body"] if letter.summary.content["target"] == "mail" else payload)
        commands = [_SHOW, "workflows retry {id}", *commands[2 if is_blank else 1 :]]  # Nobody is asked about a blank.
    return [f"signoff {each.format(id=request_id, action=letter.facts.get('action_name'))}" for each in commands]


def _footer(letter: Letter, words: Catalogue, ways: Ways | None) -> list[str]:
    lines = [words("footer.private")] if ways else []
    if summary := letter.summary:
        lines.append(words("footer.request", id=summary.request_id, version=summary.version, hash=summary.hash[:12]))
    return lines
