"""The ways to answer that can really work for one reader."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import quote

from outbound.notices.catalogue import Catalogue
from outbound.notices.subjects import ending_of
from outbound.notices.summary import Letter, Offer, Summary
from outbound.notices.visible import visible_line


class Reply(NamedTuple):
    """A prepared reply."""

    answer: str  # approve or reject
    label: str
    url: str
    short_url: str  # With the code alone as its subject, for the plain part.


@dataclass(frozen=True)
class Ways:
    first: list[str] = field(default_factory=list)  # Why a usual way is closed.
    replies: list[Reply] = field(default_factory=list)
    typed: str | None = None  # How to answer without the buttons.
    link: str | None = None
    link_label: str = ""
    link_leads: bool = False
    check: str | None = None
    about_page: str | None = None  # What it takes to approve there, if the link is not enough.
    edit: str | None = None
    offers_anyway: bool = False


def ways_of(letter: Letter, subject: str, words: Catalogue, is_cut: bool = False) -> Ways | None:
    offer, summary = letter.offer, letter.summary
    if offer is None or not letter.can_answer or letter.topic in ("maker", "not-eligible"):
        return None

    asks_to_confirm = bool(letter.facts.get("offers_anyway"))

    def reply(answer: str, label: str) -> Reply:
        body = words("answer.anyway" if answer == "approve" and asks_to_confirm else f"answer.{answer}")

        def url(subject: str) -> str:
            fields = f"subject={quote(subject, safe='')}&body={quote(body)}"
            return f"mailto:{quote(letter.sender_address, safe='@')}?{fields}"

        # Roundcube decodes the link twice, and so would end the subject at an "&", before the code.
        full = " ".join(re.sub("[&%+]", " ", f"Re: {subject.removeprefix('Re: ')}").split())
        return Reply(answer, words(f"ways.{label}"), url(full), url(ending_of(letter, offer)))

    if offer.purpose == "passkey":
        return Ways(link=offer.link, link_label=words("ways.passkey-page"), link_leads=True)
    if summary is None:
        return None  # A prepared reply would quote nothing, and so teach nothing of the banners that a quote has.

    is_review = offer.purpose == "review"
    reply_approves = offer.takes_replies and "reply" in offer.proofs and (is_review or not is_cut)
    # A reply that failed to verify or to be read would most likely fail again.
    replies_work = offer.takes_replies and not (letter.topic in ("unverified", "unreadable") and _page_approves(offer))
    approve = "right" if is_review else "anyway" if asks_to_confirm else "approve"
    replies = [reply("approve", approve)] * (reply_approves and replies_work)
    replies += [reply("reject", "wrong" if is_review else "reject")] * replies_work
    typed = "ways.reply-reject" if not reply_approves else "ways.reply-review" if is_review else "ways.reply-both"
    typed = "ways.reply-anyway" if asks_to_confirm and reply_approves else typed
    about_page = "ways.passkey" if "passkey" in offer.proofs else "ways.page-cannot"
    has_code = letter.kind != "alert"
    can_edit = reply_approves and replies_work and has_code and not is_review
    return Ways(
        first=[] if reply_approves or letter.topic == "page-only" else _why_no_reply(offer, summary, words),
        replies=replies,
        typed=words(typed) if replies_work and has_code else None,
        link=offer.link,
        link_label=words("ways.review-page" if is_review else "ways.page"),
        link_leads=not (reply_approves and replies_work),
        check=offer.check if offer.link else None,
        about_page=words(about_page) if offer.link and "link" not in offer.proofs else None,
        edit=_how_to_edit(summary, words) if can_edit else None,
        offers_anyway=asks_to_confirm and reply_approves,
    )


def _how_to_edit(summary: Summary, words: Catalogue) -> str | None:
    content = summary.content
    if content["target"] == "mail":
        return words("ways.edit")
    # The field that names the resource cannot be changed, so it makes a poor example.
    fields = [name for name, value in content["payload"].items() if str(value) != content["resource"]]
    return words("ways.edit-fields", field=visible_line(fields[0], 40)) if fields else None


def _page_approves(offer: Offer) -> bool:
    return bool(offer.link) and not {"link", "passkey"}.isdisjoint(offer.proofs)


def _why_no_reply(offer: Offer, summary: Summary, words: Catalogue) -> list[str]:
    if not _page_approves(offer):
        return [words("ways.none")]
    if summary.page_only:
        has_files = summary.content["target"] == "mail" and "attachments" in summary.content["payload"]
        return [words("ways.attachments" if has_files else "ways.too-long")]
    return [words("ways.page-only")] if offer.takes_replies else []
