"""Whether a mail's From domain vouches for it: by our own DKIM check, or on the word of a named receiving server."""

from dataclasses import dataclass
from typing import Any

from gateway.config.trust import Trust
from gateway.config.values import domain_of
from gateway.store.records import ProofFacts
from inbound.auth import dkim, receivers, vouching
from inbound.auth.dkim_keys import Unfit
from inbound.auth.results import Report
from inbound.mime.screening import Screened

_MOST_NAMED = 30  # Of the fields that a signature covers, in the record.
# Exchange itself writes these for whoever has logged in.
_FROM_A_LOGIN = ("from", "to", "cc", "subject", "date", "message-id", "in-reply-to", "references", "content-type")
_NAMES_THE_DOMAIN = {"spf": ("smtp.mailfrom", "smtp.mail", "smtp.helo"), "dkim": ("header.d", "header.i")}


@dataclass(frozen=True)
class Authentication:
    passed: bool
    cause: str  # Why it passed or failed, in a sentence for an operator.
    covers: tuple[str, ...]  # The header fields that are vouched for, in lower case.
    facts: ProofFacts  # For the approval record; `key_record` is the DKIM key, if our own check passed.
    signatures: tuple[dkim.Signature, ...] = ()  # What our own check found of each.


async def authenticate(
    mail: Screened,
    sender: str,
    signers: list[str],
    trust: Trust | None,
    lookup: dkim.TextRecords,
    now: float,
    peer: str | None = None,
) -> Authentication:
    """`sender` is the sole From address, `signers` the domains pinned for it. May raise dkim.TemporaryFailure.

    `peer` is the address of the SMTP client that brought the mail, and None for mail that was read from a mailbox.
    """
    domain = domain_of(sender)
    may_sign = {domain, *signers}.__contains__
    reports = _trusted_reports(trust, mail) if trust and trust.admits(peer) else []
    found = await dkim.check(mail, may_sign, lookup, now)
    own = dkim.first_passing(found)
    facts: ProofFacts = {
        "dkim": "pass" if own else "fail" if found else "none",
        "reported": _reported(reports or receivers.untrusted_reports(mail), domain, trusted=bool(reports)),
    }

    def passed(by: str, signature: dkim.Signature, cause: str) -> Authentication:
        signed: ProofFacts = {
            "domain": signature.domain,
            "selector": signature.selector,
            "key_record": signature.key_record,
        }
        covers = list(dict.fromkeys(signature.covers))[:_MOST_NAMED]
        proof: ProofFacts = {"by": by, "aligned": signature.domain == domain, "covers": covers}
        return Authentication(True, cause, signature.covers, facts | signed | proof, tuple(found))

    if own:
        return passed("dkim", own, f"{own.domain} signed it")
    problems = [f"the signature of {each.domain or 'someone'} does not count, as {each.problem}" for each in found]
    problems = problems[: dkim.MOST_SIGNATURES_TRIED] or ["it has no DKIM signature"]
    if trust:
        name = trust.server or trust.profile
        if not trust.admits(peer):
            problems.append(f"it did not come from the networks of {name}")
        elif domain in trust.internal_domains and receivers.is_from_microsoft_login(mail, sender):
            login = dkim.Signature(domain, covers=_FROM_A_LOGIN)
            return passed("tenant", login, "it was written by a login of this Microsoft 365 tenant")
        elif not reports:
            problems.append(f"it has no Authentication-Results where {name} writes them")
        else:
            try:
                results = [result for report in reports for result in report.results]
                seen = await vouching.vouched(mail, results, may_sign, lookup, now)
                return passed("server", seen, f"{name} saw the signature of {seen.domain} verify")
            except Unfit as unfit:
                problems.append(f"{name} does not vouch for it: {unfit}")
    return Authentication(False, "; ".join(problems), (), facts | {"by": None, "aligned": False}, tuple(found))


def _trusted_reports(trust: Trust, mail: Screened) -> list[Report]:
    return receivers.postfix(mail, trust.server) if trust.server else receivers.HOSTED[trust.profile](mail)


def _reported(reports: list[Report], domain: str, trusted: bool) -> dict[str, Any]:
    """Each verdict is None where no server gave one. Aligned means a pass for exactly the From domain."""
    reported: dict[str, Any] = {"trusted": trusted, "server": reports[0].server if reports else None}
    for method in ("spf", "dkim", "dmarc"):
        by_report = ([result for result in report.results if result.method == method] for report in reports)
        results = next(filter(None, by_report), [])
        passes = [result for result in results if result.verdict == "pass"]
        reported[method] = (passes or results)[0].verdict if results else None
        if method in _NAMES_THE_DOMAIN:
            reported[f"{method}_aligned"] = any(each.domain(*_NAMES_THE_DOMAIN[method]) == domain for each in passes)
    return reported
