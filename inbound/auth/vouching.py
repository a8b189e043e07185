"""Accepts a trusted server's dkim=pass in place of our own cryptography. The signature must still meet our policy."""

import re
from collections.abc import Callable

from inbound.auth import dkim, dkim_fields
from inbound.auth.dkim_fields import SignatureField
from inbound.auth.dkim_keys import Unfit
from inbound.auth.results import Result
from inbound.mime.screening import Screened

_SYNTAX = re.compile(rb'[()"\\]')


async def vouched(
    mail: Screened, results: list[Result], signers: Callable[[str], bool], lookup: dkim.TextRecords, now: float
) -> dkim.Signature:
    """Returns the signature that the server saw verify. Raises Unfit if there is none that counts."""
    passes = [result for result in results if (result.method, result.verdict) == ("dkim", "pass")]
    if not passes:
        raise Unfit("it reports no dkim=pass")
    fields = _all_fields(mail)
    problem = Unfit("its dkim=pass is not for the sender's domain")
    for result in passes[: dkim.MOST_SIGNATURES_TRIED]:
        # A report may fit several signatures. Any of them may be the one that passed, so all must be fit.
        meant = [field for field in fields if _describes(result, field)]
        if 0 < len(meant) <= dkim.MOST_SIGNATURES_TRIED and all(signers(field.domain) for field in meant):
            try:
                for field in meant:
                    field.check_policy(now)
                    await dkim.key_of(field, lookup)
            except Unfit as unfit:
                problem = Unfit(f"it passed a signature that does not count, as {unfit}")
                continue
            covers = tuple(name for name in meant[0].covers if all(name in field.covers for field in meant))
            return dkim.Signature(domain=meant[0].domain, selector=meant[0].selector, covers=covers)
    raise problem


def _all_fields(mail: Screened) -> list[SignatureField]:
    """Parses every signature, and raises Unfit if one could have forged part of the report.

    Servers copy a signature's tags into their report, so a tag must not hold the report's own syntax.
    """
    try:
        fields = [dkim_fields.parse(field) for field in dkim_fields.fields_of(mail)]
    except Unfit:
        raise Unfit("its report may be about a malformed signature") from None
    for field in fields:
        named = field.tags.get(b"i", b"") + field.tags[b"a"]
        if _SYNTAX.search(named + field.tags[b"b"]) or re.search(rb"\s|=3b", named, re.IGNORECASE):
            raise Unfit("its report may be about a malformed signature")
    return fields


def _describes(result: Result, field: SignatureField) -> bool:
    """Says whether a result may be about this signature. Gmail gives only header.i, and Microsoft 365 only header.d."""
    if "header.d" in result.properties:
        same_domain = result.domain("header.d") == field.domain
    else:
        same_domain = result.domain("header.i") == field.identity_domain
    return (
        same_domain
        and result.properties.get("header.s", field.selector).lower() == field.selector
        and b"".join(field.tags[b"b"].split()).startswith(result.properties.get("header.b", "").encode())
    )
