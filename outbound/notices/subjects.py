"""A letter's subject. All mails about one grant share it, since some mail apps thread by subject."""

import re
from dataclasses import replace

from outbound.notices.catalogue import Catalogue
from outbound.notices.outcomes import told
from outbound.notices.summary import Letter, Offer, Summary
from outbound.notices.visible import visible_line

_LONGEST_LABEL = 60
# So that the requester's words cannot close the quotation marks around them.
_QUOTES = re.compile('["“”„‟«»″‶ʺ˝ˮ＂〃〝〞〟❝❞「」『』｢｣﹁﹂]')


def subject_of(letter: Letter, words: Catalogue) -> str:
    # An alert raises a question of its own ("was that you?"), and a "yes" to that must approve nothing.
    return subject_with_code(replace(letter, offer=None) if letter.kind == "alert" else letter, words)


def subject_with_code(letter: Letter, words: Catalogue) -> str:
    """Also for the prepared replies."""
    offer, summary = letter.offer, letter.summary
    if offer is None:
        title = told(letter.topic, None, letter.reader, _named(letter), letter.kind).title
        return f"{title}: {_about(summary, words)}" if summary and letter.kind != "alert" else f"Signoff: {title}"
    if summary is None:
        subject = words(f"subject.{offer.purpose}")
    else:
        what = "review" if offer.purpose == "review" else "trial" if summary.mode == "shadow" else "ask"
        subject = f"{words(f'subject.{what}')}: {_about(summary, words)}"
        if summary.version > 1:
            subject = words("subject.version", subject=subject, version=summary.version)
    if letter.kind == "reminder":
        subject = words("subject.reminder", subject=subject)
    elif letter.kind not in ("ask", "review"):
        subject = f"Re: {subject}"
    return f"{subject} {ending_of(letter, offer)}"


def ending_of(letter: Letter, offer: Offer) -> str:
    """The code. Before it, a number tells the replies to this clarify from an earlier "Approve anyway" sent again."""
    round = letter.facts.get("round")
    return f"(#{round}) [{offer.code}]" if round else f"[{offer.code}]"


def _named(letter: Letter) -> dict[str, object]:
    return ({"action_name": letter.summary.content["action"]} if letter.summary else {}) | letter.facts


def label_of(summary: Summary) -> str:
    """The foreign words that tell one request from another."""
    content = summary.content
    label = content["payload"].get("subject") if content["target"] == "mail" else content["resource"]
    return "" if label is None else str(label)


def _about(summary: Summary, words: Catalogue) -> str:
    # Cut again once spelled out, which can make it ten times as long.
    label = visible_line(visible_line(label_of(summary), _LONGEST_LABEL), _LONGEST_LABEL + 1)
    # A mail app that copied "=?" into its reply's subject would make an encoded word of it, which may hold anything.
    label = " ".join(_QUOTES.sub("'", label).replace("=?", "= ?").split())
    action: str = summary.content["action"]
    return words("subject.about", action=action, label=label) if label else action
