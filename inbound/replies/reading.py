"""What a mail is, what its writer wrote, and what that answers."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from inbound.mime import headers, html_text, parts
from inbound.mime.screening import Screened, Unreadable
from inbound.replies import boilerplate, framing, kinds, quotes, signatures, unaided
from inbound.replies.grammar import Meaning, meaning_of
from inbound.replies.kinds import Kind
from inbound.replies.names import names_of
from inbound.replies.originals import Original, added_to

_ANY_TEXT = re.compile(r">\s*+(?!&nbsp;)[^<]|\A\s*+[^<]")
_CLEARSIGNED = re.compile(
    r"\s*+-----BEGIN PGP SIGNED MESSAGE-----\n(?:Hash: [\w,]++\n)*+\n((?:(?!-----BEGIN PGP).*+\n)*+)"
    r"-----BEGIN PGP SIGNATURE-----\n(?:(?:Version|Comment): .*+\n)*+\n[A-Za-z0-9+/=\n]*+-----END PGP SIGNATURE-----"
)
_NOT_BODY = re.compile(r"<style\b.*?(?:</style>|\Z)", re.DOTALL | re.IGNORECASE)


@dataclass(frozen=True)
class Context:
    """What the gateway knows about a reply. With none of it, a mail is read as well as it can be alone."""

    names: tuple[str, ...] = ()  # The writer's, beside the one in From.
    signatures: Collection[str] = ()  # Their known ones, as text.
    originals: Sequence[Original] | None = None  # The notices that it may quote.
    covers: Collection[str] = ()  # The header fields that are vouched for.
    wording: tuple[str, ...] = ()  # In place of `originals`: the sentences that notices are made of.


@dataclass(frozen=True)
class Reading:
    kind: Kind
    answer: str | None = None  # approve, reject, edit or unclear; None unless it is a reply.
    text: str = ""  # The writer's own words.
    cause: str = ""  # Why it is unclear or unreadable.
    detail: str = ""  # A rejection's reason, an edit's new text, or the words that were not understood.
    signatures: tuple[str, ...] = ()  # With the cause "signature": what is to be learned, as each part spells it.
    agreed_text: str = ""  # The own lines that every part has.


@dataclass(frozen=True)
class _Part:
    own: list[str]
    added: list[str]  # Typed into the quote.
    meaning: Meaning
    blocks: tuple[str, ...] = ()  # With the cause "signature": all that is to be learned.


def read(mail: Screened, context: Context) -> Reading:
    """For a mail whose header is a reply's: see kinds.kind_of. Never raises."""
    try:
        reading = _read(mail, context)
        relabelled = framing.as_quoted_printable(mail, context.covers) if reading.answer else None
        if relabelled and _read(relabelled, context).answer != reading.answer:
            raise Unreadable("the body reads in two ways, and its Content-Transfer-Encoding is not signed")
    except Unreadable as problem:
        return Reading(Kind.UNREADABLE, cause=str(problem))
    return reading


def _read(mail: Screened, context: Context) -> Reading:
    contents = parts.contents(mail)
    if (kind := kinds.kind_by_parts(mail, contents)) != Kind.REPLY:
        return Reading(kind)
    layouts = [quotes.layout_of(text, wraps) for text, wraps in _texts(contents, context)]
    if any(layout.is_forward for layout in layouts):
        return Reading(Kind.FORWARD)
    if any(kinds.tells_of_reaction(layout.own) for layout in layouts):
        return Reading(Kind.REACTION)
    local_part = (headers.sole_sender(mail) or "").partition("@")[0]
    names = (*context.names, headers.display_name(mail), local_part)
    reading = _agreed([_part(layout, names, context) for layout in layouts])
    decides = reading.answer != "unclear" or reading.cause == "signature"
    if decides and (cause := framing.misfit(mail, contents, context.covers)):
        raise Unreadable(cause)
    return reading


def _texts(contents: parts.Contents, context: Context) -> list[tuple[str, bool]]:
    """Each way in which the mail shows itself, and whether its lines may have been wrapped."""
    plain = _less_armour(contents.plain)
    for original in context.originals or ():
        plain = original.shortened_plain(plain)
    texts = [(plain, True)] if contents.plain.strip() else []
    if source := contents.html:
        for original in context.originals or ():
            source = original.shortened(source)
        shown = html_text.shown(source)
        # HTML in which everything is hidden is not empty: the plain part may be that same text, laid bare.
        if shown.text or _ANY_TEXT.search(_NOT_BODY.sub("", source)):
            texts += [(text, False) for text in dict.fromkeys([shown.text, shown.at_most])]
    return texts or [("", False)]


def _less_armour(plain: str) -> str:
    """The text inside an inline PGP signature (RFC 4880, 7), which is not checked."""
    signed = _CLEARSIGNED.match(plain)
    return re.sub(r"(?m)^- ", "", signed[1]) + plain[signed.end() :] if signed else plain


def _part(layout: quotes.Layout, names: tuple[str, ...], context: Context) -> _Part:
    known = {signatures.key(text) for text in context.signatures}
    layout = boilerplate.less_known(replace(layout, own=[signatures.less_stock(line) for line in layout.own]), known)
    part = _as_it_stands(layout, names, known, context)
    if part.meaning.answer != "unclear" or part.blocks:
        return part
    rest, blocks = boilerplate.less_likely(layout)
    without = _as_it_stands(rest, names, known, context) if blocks else part
    if without.meaning.answer == "approve" or without.blocks:
        learnable = (*without.blocks, *blocks)
        return replace(part, meaning=Meaning("unclear", "signature", "\n\n".join(learnable)), blocks=learnable)
    return without if without.meaning.answer == "reject" else part


def _as_it_stands(layout: quotes.Layout, names: tuple[str, ...], known: Collection[str], context: Context) -> _Part:
    own = layout.own
    meaning = meaning_of(own, names_of(*names), known)
    if meaning.answer == "reject":  # Nothing in the quote can stand in the way of a "stop".
        return _Part(own, [], meaning)
    added = _added(layout, context)
    # Words in the quote never decide, since an agent wrote part of it. They can only make an answer unclear.
    if added and (meaning.answer != "unclear" or meaning.cause in ("signature", "empty")):
        meaning = Meaning("unclear", "not-understood" if meaning.cause == "empty" else "extra-text", "\n".join(added))
    return _Part(own, added, meaning, (meaning.text,) if meaning.cause == "signature" else ())


def _added(layout: quotes.Layout, context: Context) -> list[str]:
    if context.originals is None:
        return unaided.added_to(layout, context.wording)
    return added_to(layout.quote, context.originals)


def _agreed(found: list[_Part]) -> Reading:
    first, last = found[0], found[-1]
    # Samsung's plain part is its HTML with the line breaks left out.
    if first.meaning.answer == "unclear" and not first.added and _unspaced(first.own) == _unspaced(last.own):
        found = [replace(first, meaning=last.meaning, blocks=last.blocks), *found[1:]]
    text = re.sub(r"\n{3,}", "\n\n", "\n".join(map(str.rstrip, first.own + first.added))).strip()
    meanings = [part.meaning for part in found]
    meaning = next((each for each in meanings if each.cause == "signature"), meanings[0])
    if len({_gist(each) for each in meanings}) > 1:
        meaning = Meaning("unclear", "parts-differ")
    blocks = tuple(dict.fromkeys(block for part in found for block in part.blocks if meaning.cause == "signature"))
    shared = set.intersection(*({line.strip() for line in part.own} for part in found))
    agreed_text = "\n".join(line for line in first.own if line.strip() in shared).strip()
    return Reading(Kind.REPLY, meaning.answer, text, meaning.cause, meaning.text, blocks, agreed_text)


def _unspaced(lines: list[str]) -> str:
    return "".join("".join(lines).split())


def _gist(meaning: Meaning) -> tuple[str, str]:
    """What two parts must share. One may show a signature where the other has only a picture of it."""
    answer = "approve" if meaning.cause == "signature" else meaning.answer
    return answer, signatures.key(meaning.text) if answer == "edit" else ""
