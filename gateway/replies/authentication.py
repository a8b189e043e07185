"""Whether a mail's From domain vouches for it: by our own DKIM check, or on the word of a named receiving server."""

from dataclasses import asdict, dataclass
from typing import Any

from gateway.config.trust import Trust
from gateway.config.values import domain_of
from inbound.auth import dkim
from inbound.mime.screening import Screened


@dataclass(frozen=True)
class Authentication:
    passed: bool
    cause: str  # Why it passed or failed, in a sentence for an operator.
    covers: tuple[str, ...]  # The header fields that are vouched for, in lower case.
    facts: dict[str, Any]  # For the approval record; `key_record` is the DKIM key, if our own check passed.


async def authenticate(
    mail: Screened,
    sender: str,
    signers: list[str],
    trust: Trust | None,
    lookup: dkim.TextRecords,
    now: float,
    peer: str | None = None,
) -> Authentication:
    """`sender` is the sole From address, `signers` the domains pinned for it. May raise dkim.TemporaryFailure."""
    found = await dkim.check(mail, {domain_of(sender), *signers}.__contains__, lookup, now)
    if signature := dkim.passing(found):
        return Authentication(True, f"{signature.domain} signed it", signature.covers, asdict(signature))
    problems = "; ".join(f"{each.domain}: {each.problem}" for each in found)
    return Authentication(False, problems or "it has no DKIM signature", (), {})
