"""What became of an answer or a request, and what happens next."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from outbound.notices.catalogue import Catalogue, catalogue_of
from outbound.notices.presentation import names
from outbound.notices.proposal import Tone
from outbound.notices.summary import Reader, Summary
from outbound.notices.visible import visible

_LONGEST_DETAIL = 600
_GOOD = {"approved", "counted", "edited", "reviewed", "draft", "enrolled", "passkey-added"}
_PLAIN = {"rejected", "spent", "ended", "withdrawn", "overruled", "stopped", "reopened"}
_DANGER = {"too-late", "started", "failed", "unknown", "not-run", "partly-sent", "unverified", "fail-open"}
# These say themselves what became of the request, and the request's detail says why.
_OWN_STATUS = {"lapsed", "withdrawn", "overruled", "not-run", "failed", "unknown", "partly-sent", "manual", "delayed"}
_OWN_STATUS |= {"on-hold", "held-back", "stopped"}
_NO_STATUS = {*_OWN_STATUS, "rejected", "reviewed", "draft", "fail-open", "demoted"}


@dataclass(frozen=True)
class Told:
    title: str
    sentences: list[str]
    tone: Tone
    detail: str | None  # Foreign: a server's answer, or a person's own words.


def told(
    topic: str, summary: Summary | None, reader: Reader, facts: Mapping[str, Any] | None = None, kind: str = "receipt"
) -> Told:
    words, facts, key = catalogue_of(reader.language), facts or {}, f"{kind}.{topic}"
    action = facts.get("action_name") or (summary.content["action"] if summary else "")
    values = {"action": action, "count": facts.get("count")}
    cause = facts.get("cause")
    has_own_words = words.has(f"{key}.cause.{cause}")
    sentences = [words(f"{key}.cause.{cause}" if has_own_words else f"{key}.text", **values)]
    detail = facts.get("detail") or (None if has_own_words else cause)
    if summary and topic in _OWN_STATUS:
        detail = detail or summary.detail
    goes_without_saying = kind == "clarify" and summary and summary.state == "pending" and summary.is_current
    if summary and topic not in _NO_STATUS and not goes_without_saying:
        sentences.append(status(summary, words))
    tone: Tone = "good" if topic in _GOOD else "plain" if topic in _PLAIN else "danger" if topic in _DANGER else "warn"
    return Told(words(f"{key}.title", **values), list(filter(None, sentences)), tone, _brief(detail))


def status(summary: Summary, words: Catalogue) -> str:
    """Where the request stands now."""
    target, state = summary.content["target"], summary.state
    sentences = [] if summary.is_current else [words("status.newer", version=summary.latest_version)]
    if state == "pending" and summary.is_current and summary.approved_by and summary.quorum > 1:
        count = {"count": len(summary.approved_by), "quorum": summary.quorum}
        sentences.append(words("status.quorum", **count, names=names(summary.approved_by, words)))
    elif state == "approved" and summary.is_current:
        sentences.append(words(f"status.next.{_next_step(summary)}"))
    elif state in ("succeeded", "drafted"):
        sentences.append(words(f"status.{state}.{'mail' if target == 'mail' else 'other'}"))
    else:
        sentences.append(words(f"status.{state}"))
    return words("list.between-sentences").join(sentences)


def _next_step(summary: Summary) -> str:
    target: str = summary.content["target"]
    if summary.mode == "shadow":
        return "trial"
    if summary.paused:
        return "paused"
    if summary.mode == "draft-only":
        return "draft-mail" if target == "mail" else "draft-other"
    return target


def _brief(detail: object) -> str | None:
    text = str(detail or "").strip()
    return visible(text[:_LONGEST_DETAIL] + "…" * (len(text) > _LONGEST_DETAIL)) or None
