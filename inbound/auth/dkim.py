"""Which DKIM signatures (RFC 6376, 8301, 8463) vouch for a mail. Stricter than dkimpy, whose parts it uses."""

import base64
import hashlib
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from dkim import hash_headers
from dkim.canonicalization import CanonicalizationPolicy, InvalidCanonicalizationPolicyError
from dkim.util import InvalidTagValueList, parse_tag_value

from inbound.auth.dkim_keys import Key, Unfit, parse_key
from inbound.mime.screening import Screened

MOST_SIGNATURES_TRIED = 5
_LONGEST_SIGNATURE = 8192
_ALGORITHMS = {b"rsa-sha256": "rsa", b"ed25519-sha256": "ed25519"}
_DNS_NAME = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")

TextRecords = Callable[[str], Awaitable[list[bytes]]]
"""The TXT records of a name: none if it does not exist. Raises TemporaryFailure when DNS gives no answer."""


class TemporaryFailure(Exception):
    """No verdict can be given yet."""


@dataclass(frozen=True)
class Signature:
    domain: str
    selector: str = ""
    covers: tuple[str, ...] = ()
    key_record: str | None = None
    problem: str | None = None  # None when it meets every condition.


async def check(mail: Screened, signers: Callable[[str], bool], lookup: TextRecords, now: float) -> list[Signature]:
    """What was found of each signature, ending with the first that meets every condition."""
    found: list[Signature] = []
    body_hashes: dict[bytes, bytes] = {}
    postponed, tried = None, 0
    for field in (field for field in mail.fields if field[0].lower() == b"dkim-signature"):
        signature = Signature("")
        try:
            tags = _tags(field[1])
            signature = Signature(_name(tags[b"d"]), _name(tags[b"s"]), _covered(tags))
            if not signers(signature.domain):
                raise Unfit("it is by another domain")
            if (tried := tried + 1) > MOST_SIGNATURES_TRIED:
                break
            _check_policy(signature, tags, now)
            digest = _digest(mail, field, tags, body_hashes)
            key = _key(await lookup(f"{signature.selector}._domainkey.{signature.domain}"), signature, tags)
            key.verify(_decoded(tags[b"b"]), digest)
        except Unfit as unfit:
            found.append(replace(signature, problem=str(unfit)))
        except TemporaryFailure as failure:
            postponed = failure  # Another signature may do.
        else:
            return [*found, replace(signature, key_record=key.record)]
    if postponed:
        raise postponed
    return found


def passing(signatures: list[Signature]) -> Signature | None:
    return next((signature for signature in signatures if signature.problem is None), None)


def _tags(value: bytes) -> dict[bytes, bytes]:
    if len(value) > _LONGEST_SIGNATURE:
        raise Unfit("it is too long")
    try:
        tags: dict[bytes, bytes] = parse_tag_value(value)
    except InvalidTagValueList:
        raise Unfit("it is malformed") from None
    if tags.get(b"v") != b"1" or not tags.keys() >= {b"a", b"b", b"bh", b"d", b"h", b"s"}:
        raise Unfit("it lacks a required tag")
    return tags


def _name(value: bytes) -> str:
    name = value.decode("ascii", "replace").lower()
    if len(name) > 200 or not _DNS_NAME.fullmatch(name):
        raise Unfit("its domain or selector is malformed")
    return name


def _covered(tags: dict[bytes, bytes]) -> tuple[str, ...]:
    return tuple(name.strip().decode("ascii", "replace") for name in tags[b"h"].lower().split(b":"))


def _decoded(value: bytes) -> bytes:
    try:
        return base64.b64decode(b"".join(value.split()), validate=True)
    except ValueError:
        raise Unfit("it is malformed") from None


def _identity_domain(tags: dict[bytes, bytes]) -> str:
    return _name(tags.get(b"i", tags[b"d"]).rpartition(b"@")[2])


def _check_policy(signature: Signature, tags: dict[bytes, bytes], now: float) -> None:
    if tags[b"a"].lower() not in _ALGORITHMS:
        raise Unfit("it does not use SHA-256 with RSA or Ed25519")
    if b"l" in tags:
        raise Unfit("it has l=, which lets anyone append text")
    if not {"from", "subject"} <= set(signature.covers):
        raise Unfit("it does not cover both From and Subject")
    if b"x" in tags and not (re.fullmatch(rb"[0-9]{1,12}", tags[b"x"]) and int(tags[b"x"]) >= now):
        raise Unfit("it has expired")
    if not f".{_identity_domain(tags)}".endswith(f".{signature.domain}"):
        raise Unfit("its i= is outside its domain")


def _digest(mail: Screened, field: tuple[bytes, bytes], tags: dict[bytes, bytes], hashes: dict[bytes, bytes]) -> bytes:
    """What the key must have signed, if the body is as it was."""
    try:
        policy = CanonicalizationPolicy.from_c_value(tags.get(b"c", b"simple/simple").lower())
    except InvalidCanonicalizationPolicyError:
        raise Unfit("its c= is unknown") from None
    form = policy.body_algorithm.name
    if form not in hashes:
        hashes[form] = hashlib.sha256(canonical_body(mail.body, relaxed=form == b"relaxed")).digest()
    if hashes[form] != _decoded(tags[b"bh"]):
        raise Unfit("the body was changed after signing")
    names = [name.strip() for name in tags[b"h"].lower().split(b":")]
    signed = policy.canonicalize_headers([each for each in mail.fields if each[0].lower() in names and each != field])
    # b= is emptied here because dkimpy's pattern for it backtracks on white space.
    emptied = re.sub(rb"((?:^|;)[ \t\r\n]*b[ \t\r\n]*=)[^;]*", rb"\1", field[1])
    hasher = hashlib.sha256()
    hash_headers(hasher, policy, signed, names, (field[0], emptied), tags)
    return hasher.digest()


def canonical_body(body: bytes, relaxed: bool) -> bytes:
    """RFC 6376, 3.4.3 and 3.4.4, in linear time: dkimpy's is quadratic in a run of white space."""
    if relaxed:
        body = body.replace(b"\t", b" ")
        while b"  " in body:
            body = body.replace(b"  ", b" ")
        body = (body + b"\r\n").replace(b" \r\n", b"\r\n")
    text = body.rstrip(b"\r\n")
    ending = body[len(text) :].replace(b"\r\n", b"\n").rstrip(b"\n").replace(b"\n", b"\r\n")  # Keeps a bare CR.
    return text + ending + b"\r\n" if text or ending or not relaxed else b""


def _key(records: list[bytes], signature: Signature, tags: dict[bytes, bytes]) -> Key:
    keys = [record for record in records if b"p=" in record.replace(b" ", b"")]
    if len(keys) != 1:
        count = "more than one key" if keys else "no key"
        raise Unfit(f"DNS has {count} at {signature.selector}._domainkey.{signature.domain}")
    key = parse_key(keys[0])
    if key.kind != _ALGORITHMS[tags[b"a"].lower()]:
        raise Unfit("its key is of another type")
    if key.strict and _identity_domain(tags) != signature.domain:
        raise Unfit("its key does not allow a subdomain in i=")
    return key
