"""A notice's headers and parts, as the bytes of a mail."""

from outbound import mime
from outbound.notices.summary import Letter

_LONGEST_NAME = 60


def as_mail(letter: Letter, subject: str, plain: str, html: str) -> bytes:
    body = mime.multipart("alternative", [mime.text_part(plain), mime.text_part(html, "html")])
    if letter.draft:
        body = mime.multipart("mixed", [body, mime.mail_part(letter.draft, filename="draft.eml")])
    return mime.write(_headers(letter, subject), body)


def _headers(letter: Letter, subject: str) -> dict[str, str | None]:
    summary, domain = letter.summary, letter.sender_address.rpartition("@")[2]
    references = [f"<{letter.thread}@{domain}>"] if letter.thread else []
    if answered := mime.MESSAGE_ID.search(letter.facts.get("in_reply_to") or ""):
        references.append(answered[0])
    return {
        "From": mime.named_address(letter.sender_name[:_LONGEST_NAME], letter.sender_address),
        "To": mime.named_address(letter.reader.name[:_LONGEST_NAME], letter.reader.address),
        # The code can be found in the raw header, also in a bounce that quotes the header without decoding it.
        "Subject": mime.subject(subject, never_encoded=f"[{letter.offer.code}]" if letter.offer else None),
        "Date": mime.date(letter.at),
        "Message-ID": f"<{letter.id}@{domain}>",
        "In-Reply-To": references[-1] if references else None,
        "References": mime.id_list(references),
        "Auto-Submitted": "auto-replied" if answered else "auto-generated",
        "X-Auto-Response-Suppress": "OOF, AutoReply, RN, NRN",  # Not "All", which would hold back bounces too.
        "x-ms-reactions": "disallow",
        "X-Signoff-Kind": letter.kind,
        "X-Signoff-Request": summary.request_id if summary else None,
        "X-Signoff-Version": str(summary.version) if summary else None,
        "Content-Language": letter.reader.language,
    }
