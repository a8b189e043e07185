"""Whether approvers' mail servers have reason to believe mail from the approvals domain: SPF, DKIM and DMARC."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from gateway.admin.diagnoses import Diagnosis
from gateway.config.mailboxes import Approvals
from gateway.config.values import domain_of
from inbound.auth.dkim import TemporaryFailure

LookUp = Callable[[str], Awaitable[list[bytes]]]
_MOST_SPF_INCLUDES = 10  # RFC 7208, section 4.6.4.


class _Provider(NamedTuple):
    hosts: str
    spf: str
    selectors: tuple[str, ...]
    dkim_setting: str


# fmt: off
_PROVIDERS = (
    _Provider(r"smtp(-relay)?\.(gmail|googlemail)\.com", "_spf.google.com", ("google",),
              "the Google Admin console, under Gmail, Authenticate email"),
    _Provider(r"graph|smtp\.office365\.com", "spf.protection.outlook.com", ("selector1", "selector2"),
              "the Microsoft Defender portal, under Email authentication settings"),
    _Provider(r"smtp\.fastmail\.com", "spf.messagingengine.com", ("fm1", "fm2", "fm3"),
              "Fastmail's settings, under Domains"),
)
# fmt: on
_PROVIDERS_OWN = re.compile(r"gmail\.com|googlemail\.com|fastmail\.(com|fm)|outlook\.com|.*\.onmicrosoft\.com")


async def diagnose(approvals: Approvals, look_up: LookUp, selectors: Sequence[str]) -> list[Diagnosis]:
    domain, host = domain_of(approvals.address), urlsplit(approvals.send.smtp or "").hostname or approvals.send.way
    if _PROVIDERS_OWN.fullmatch(domain):
        return [Diagnosis("SPF, DKIM, DMARC", "ok", f"not looked up: the provider keeps the records of {domain}")]
    provider = next((each for each in _PROVIDERS if re.fullmatch(each.hosts, host)), None)

    async def texts(name: str, pattern: str) -> list[str]:
        found = (record.decode(errors="replace").strip() for record in await look_up(name))
        return [text for text in found if re.search(pattern, text, re.IGNORECASE)]

    checks = {"SPF": _spf(texts, domain, provider), "DMARC": _dmarc(texts, domain)}
    if selectors or not approvals.send.dkim:  # The mail probes compare Signoff's own key with DNS.
        checks["DKIM"] = _dkim(texts, domain, provider, selectors)
    return await asyncio.gather(*(_with_dns(name, check) for name, check in checks.items()))


_Texts = Callable[[str, str], Awaitable[list[str]]]
_SPF = r"^v=spf1( |$)"


async def _with_dns(name: str, check: Awaitable[Diagnosis]) -> Diagnosis:
    try:
        return await check
    except TemporaryFailure as error:
        mend = "Mend server.dns or the system's resolver. Without DNS no reply can be verified either."
        return Diagnosis(name, "failed", str(error), mend)


async def _spf(texts: _Texts, domain: str, provider: _Provider | None) -> Diagnosis:
    sender = f"include:{provider.spf}" if provider else "ip4:ADDRESS-OF-YOUR-MAIL-SERVER"
    records = await texts(domain, _SPF)
    if not records:
        return Diagnosis("SPF", "warning", f"{domain} has no record", f'Add TXT {domain} "v=spf1 {sender} ~all".')
    if len(records) > 1:
        return Diagnosis("SPF", "failed", f"{domain} has {len(records)} records, which is an error", "Merge them.")
    if {"all", "+all"} & set(records[0].lower().split()):
        return Diagnosis("SPF", "failed", f"anyone may send as {domain}: {records[0]}", "End it with ~all or -all.")
    if provider and not await _includes(texts, records[0], provider.spf):
        return Diagnosis("SPF", "warning", f"it does not name the provider: {records[0]}", f"Add {sender} to it.")
    return Diagnosis("SPF", "ok", records[0])


async def _includes(texts: _Texts, record: str, wanted: str) -> bool:
    def named(text: str) -> list[str]:
        return re.findall(r" (?:\+?include:|redirect=)([\w.-]+)", text.lower())

    names = named(record)
    for _ in range(_MOST_SPF_INCLUDES):
        if not names or wanted in names:
            break
        names += [name for text in await texts(names.pop(0), _SPF) for name in named(text)]
    return wanted in names


async def _dkim(texts: _Texts, domain: str, provider: _Provider | None, given: Sequence[str]) -> Diagnosis:
    own_key = "set approvals.send.dkim and run `signoff dkim approvals`"
    selectors = given or (provider.selectors if provider else ())
    if not selectors:
        mend = f"Give the s= of a mail from this server as --selector. If it does not sign, {own_key}."
        return Diagnosis("DKIM", "warning", "not checked: the server's selector is not known", mend)
    names = [f"{selector}._domainkey.{domain}" for selector in selectors]
    for name in names:
        if await texts(name, r"(^|;)\s*p\s*=\s*[A-Z0-9+/]"):  # An empty p= is a revoked key.
            return Diagnosis("DKIM", "ok", f"there is a key at {name}")
    mend = f"Turn DKIM on in {provider.dkim_setting}" if provider else f"Publish the server's key there, or {own_key}"
    return Diagnosis("DKIM", "failed", f"no key at {' or '.join(names)}", f"{mend}; --selector names another.")


async def _dmarc(texts: _Texts, domain: str) -> Diagnosis:
    labels = domain.split(".")
    for depth in range(len(labels) - 1):  # A subdomain without a record has its parent's.
        name = ".".join(["_dmarc", *labels[depth:]])
        if not (records := await texts(name, r"^v\s*=\s*DMARC1\s*(;|$)")):
            continue
        if len(records) > 1:
            return Diagnosis("DMARC", "failed", f"{name} has {len(records)} records, so none counts", "Keep one.")
        tags = dict(re.findall(r"(\w+)\s*=\s*(\w+)", records[0].lower()))
        tag = "sp" if depth and "sp" in tags else "p"
        if tags.get(tag) in ("quarantine", "reject"):
            return Diagnosis("DMARC", "ok", f"{name}: {records[0]}")
        detail = f"{name} lets mail that only claims to be from Signoff reach approvers: {records[0]}"
        return Diagnosis("DMARC", "warning", detail, f"Once SPF and DKIM pass, set {tag}=reject.")
    return Diagnosis("DMARC", "warning", f"{domain} has no record", f'Add TXT _dmarc.{domain} "v=DMARC1; p=reject".')
