import asyncio
import hashlib
import itertools
from unittest import mock

import dkim as dkimpy
import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from dkim.canonicalization import Relaxed, Simple
from hypothesis import given, settings
from hypothesis import strategies as st

from inbound.auth import dkim
from inbound.mime.screening import Unreadable, screen
from tests.support.signing import MAIL, NOW, Zone, record, run, signature, signed, signed_with_tags

# RFC 8463, appendix A.
RFC_KEYS = {
    "brisbane": [b"v=DKIM1; k=ed25519; p=11qYAYKxCrfVS/7TyWQHOg7hcvPapiMlrwIaaPcHURo="],
    "test": [
        b"v=DKIM1; k=rsa; p=MIGfMA0GCSqGSIb3DQEBAQUAA4GNADCBiQKBgQDkHlOQoBTzWR"
        b"iGs5V6NpP3idY6Wk08a5qhdR6wy5bdOKb2jLQiY/J16JYi0Qvx/byYzCNb3W91y3FutAC"
        b"DfzwQ/BC/e/8uBsCR+yz1Lxj+PL6lHvqMKrM3rG4hstT5QjvHO9PzoxZyVYLzBfO2EeC3"
        b"Ip3G+2kryOTIKT+l/K4w3QIDAQAB"
    ],
}
RFC_MAIL = b"""\
DKIM-Signature: v=1; a=ed25519-sha256; c=relaxed/relaxed;
 d=football.example.com; i=@football.example.com;
 q=dns/txt; s=brisbane; t=1528637909; h=from : to :
 subject : date : message-id : from : subject : date;
 bh=2jUSOH9NhtVGCQWNr9BrIAPreKQjO6Sn7XIkfJVOzv8=;
 b=/gCrinpcQOoIfuHNQIbq4pgh9kyIK3AQUdt9OdqQehSwhEIug4D11Bus
 Fa3bT3FY5OsU7ZbnKELq+eXdp1Q1Dw==
DKIM-Signature: v=1; a=rsa-sha256; c=relaxed/relaxed;
 d=football.example.com; i=@football.example.com;
 q=dns/txt; s=test; t=1528637909; h=from : to : subject :
 date : message-id : from : subject : date;
 bh=2jUSOH9NhtVGCQWNr9BrIAPreKQjO6Sn7XIkfJVOzv8=;
 b=F45dVWDfMbQDGHJFlXUNB2HKfbCeLRyhDXgFpEL8GwpsRe0IeIixNTe3
 DhCVlUrSjV4BwcVcOF6+FF3Zo9Rpo1tFOeS9mPYQTnGdaSGsgeefOsk2Jz
 dA+L10TeYt9BgDfQNZtKdN1WO//KgIqXP7OdEFE4LjFYNcUxZQ4FADY+8=
From: Joe SixPack <joe@football.example.com>
To: Suzie Q <suzie@shopping.example.net>
Subject: Is dinner ready?
Date: Fri, 11 Jul 2003 21:00:37 -0700 (PDT)
Message-ID: <20030712040037.46341.5F8J@football.example.com>

Hi.

We lost the game.  Are you hungry yet?

Joe.

"""


def check(raw, zone=None, domain="acme.example"):
    return run(dkim.check(screen(raw), domain.__eq__, zone or Zone(), NOW))


@pytest.mark.parametrize("selector", RFC_KEYS)
def test_each_signature_of_the_rfc_8463_example_verifies(selector):
    zone = Zone(**dict.fromkeys(RFC_KEYS, ()) | {selector: RFC_KEYS[selector]})
    found = dkim.first_passing(check(RFC_MAIL, zone, "football.example.com"))
    assert (found.selector, found.key_record) == (selector, RFC_KEYS[selector][0].decode())
    assert not dkim.first_passing(check(RFC_MAIL.replace(b"dinner", b"supper"), zone, "football.example.com"))


FORGERIES = {
    "another domain": (lambda: signed(domain="other.example"), "another domain"),
    "a parent domain": (lambda: signed(domain="example"), "another domain"),
    "a subdomain": (lambda: signed(domain="news.acme.example"), "another domain"),
    "an unpublished key": (lambda: signed(key="other"), "does not verify"),
    "From changed": (lambda: signed().replace(b"<alice@", b"<bob@"), "does not verify"),
    "Subject changed": (lambda: signed().replace(b"Re: A", b"Re: a"), "does not verify"),
    "a field added that was signed as absent": (lambda: b"Cc: x\r\n" + signed(covers="from subject cc"), "not verify"),
    "a tag changed": (lambda: signed().replace(b"q=dns/txt", b"q=dns/TXT"), "does not verify"),
    "body changed": (lambda: signed().replace(b"\nApprove", b"\nReject"), "body was changed"),
    "text appended": (lambda: signed() + b"twice\r\n", "body was changed"),
    "a bare CR appended": (lambda: signed() + b"\r\r\n", "body was changed"),
    "l=": (lambda: signed(length=True), "l="),
    "SHA-1": (lambda: signed(signature_algorithm=b"rsa-sha1"), "SHA-256"),
    "Subject not signed": (lambda: signed(covers="from to"), "From and Subject"),
    "From not signed": (lambda: signed_with_tags({}, covers=(b"to", b"subject")), "From and Subject"),
    "expired by a second": (lambda: signed_with_tags({b"x": b"%d" % (NOW - 1)}), "expired"),
    "x= is no number": (lambda: signed_with_tags({b"x": b"never"}), "expired"),
    "i= elsewhere": (lambda: signed_with_tags({b"i": b"@notacme.example"}), "i="),
    "another version": (lambda: signed_with_tags({b"v": b"2"}), "required tag"),
    "a tag twice": (lambda: signed().replace(b"v=1;", b"v=1; d=acme.example;"), "malformed"),
    "an unknown c=": (lambda: signed_with_tags({b"c": b"loose"}), "c="),
    "too long": (lambda: signed_with_tags({b"z": b"x" * 9000}), "too long"),
}


@pytest.mark.parametrize("name", FORGERIES)
def test_one_change_from_a_valid_mail_is_refused_for_that_change(name):
    forge, cause = FORGERIES[name]
    [found] = check(forge())
    assert cause in found.problem


@pytest.mark.parametrize("tags", [{}, {b"x": b"%d" % NOW}, {b"i": b"alice@mail.acme.example"}, {b"d": b"ACME.example"}])
def test_what_the_rfc_allows_passes(tags):
    assert dkim.first_passing(check(signed_with_tags(tags)))


KEYS = {
    "no key": lambda: [b"v=spf1 -all"],
    "more than one key": lambda: [record(), record(more="k=rsa; ")],
    "revoked": lambda: [b"v=DKIM1; p="],
    "t=y": lambda: [record(more="t=s:y; ")],
    "not for SHA-256": lambda: [record(more="h=sha1; ")],
    "on mail": lambda: [record(more="s=tlsrpt; ")],
    "another type": lambda: RFC_KEYS["brisbane"],
    "1024 to": lambda: [record(rsa.RSAPublicNumbers(65537, 2**511 + 1).public_key())],
    "not RSA": lambda: [record(ec.generate_private_key(ec.SECP256R1()).public_key())],
    "key is malformed": lambda: [b"v=DKIM1; p=AAAA"],
    "record is malformed": lambda: [b"p=AAAA; p=AAAA"],
}


@pytest.mark.parametrize("cause", KEYS)
def test_an_unfit_key_is_refused(cause):
    assert cause in check(signed(), Zone(s1=KEYS[cause]()))[0].problem


def test_a_strict_key_allows_no_subdomain():
    zone = Zone(s1=[record(more="t=s; ")])
    assert dkim.first_passing(check(signed(), zone))
    assert "subdomain" in check(signed(identity=b"@mail.acme.example"), zone)[0].problem


def test_a_bare_rsa_key_beside_another_record_is_found():
    assert dkim.first_passing(check(signed(), Zone(s1=[b"hello", record(layout=serialization.PublicFormat.PKCS1)])))


def test_conditions_cannot_be_shared_between_two_signatures():
    assert not dkim.first_passing(check(signature(key="other") + signed(length=True)))


def test_a_dns_failure_is_no_verdict_unless_another_signature_passes():
    with pytest.raises(dkim.TemporaryFailure):
        check(signed(), Zone(s1=None))
    assert dkim.first_passing(check(signature() + signed(selector="s2"), Zone(s1=None))).selector == "s2"


def test_look_ups_are_few_and_only_for_the_senders_domain():
    zone, foreign = Zone(), signature(domain="other.example")
    assert dkim.first_passing(check(foreign * 50 + signed(), zone))
    assert zone.asked == ["s1._domainkey.acme.example"]
    assert not dkim.first_passing(check(signature(key="other") * 50 + signed(), zone := Zone()))
    assert len(zone.asked) == dkim.MOST_SIGNATURES_TRIED


bodies = st.lists(st.sampled_from([b" ", b"\t", b"\r\n", b"\r\n", b"\r", b"a", b".", b"\xc3\xa9"]), max_size=30)
values = st.lists(st.sampled_from([b" ", b"\t", b"\r\n x", b"\r\n\ty", b"a", b":", b"\xc3\xa9"]), max_size=6)
fields = st.lists(st.tuples(st.sampled_from([b"X-A", b"x-a", b"X-B", b"Date"]), values.map(b"".join)), max_size=5)
forms = st.sampled_from([b"simple", b"relaxed"])


@settings(max_examples=400)
@given(bodies.map(b"".join), st.integers(1, 9))
def test_the_body_is_hashed_as_dkimpy_does_wherever_it_is_cut(body, piece):
    async def both():
        return [await dkim.body_hash(body, relaxed) for relaxed in (False, True)]

    # dkimpy keeps white space at the end of an unended last line, against RFC 6376, 3.4.4.
    expected = [Simple.canonicalize_body(body), Relaxed.canonicalize_body(body + b"\r\n")]
    with mock.patch.object(dkim, "_PIECE_BYTES", piece):
        assert run(both()) == [hashlib.sha256(each).digest() for each in expected]


@given(fields, st.lists(st.sampled_from(["x-a", "x-b", "date"]), max_size=5), bodies, forms, forms, st.data())
def test_it_agrees_with_dkimpy_on_signed_mail_and_on_each_change_to_it(more, names, body, header, body_form, data):
    raw = b"".join(b"%s:%s\r\n" % field for field in more) + MAIL + b"".join(body) + b"\r\n"
    head = signature(raw, covers=" ".join(["from", "subject", *names]), canonicalize=(header, body_form))
    assert dkim.first_passing(check(head + raw))

    at = data.draw(st.integers(0, len(raw) - 3))
    changed = head + raw[:at] + data.draw(st.sampled_from([b" ", b"\t", b"z", b"\r\n"])) + raw[at:]
    try:
        ours = bool(dkim.first_passing(check(changed)))
        theirs = dkimpy.verify(screen(changed).raw, dnsfunc=lambda name, timeout: record())
    except (Unreadable, dkimpy.DKIMException):
        return
    assert ours == theirs


edits = st.lists(st.tuples(st.integers(0, 600), st.integers(0, 30), st.binary(max_size=4)), max_size=4)


def edited(text, changes):
    for at, length, new in changes:
        at %= len(text) + 1
        text = text[:at] + new.translate(None, b"\0\r\n") + text[at + length :]
    return text


@settings(max_examples=300)
@given(edits, edits)
def test_no_signature_or_key_record_makes_it_raise(in_signature, in_record):
    value = edited(b" ".join(signature().split()[1:]), in_signature)
    [found] = check(b"DKIM-Signature: " + value + b"\r\n" + MAIL, Zone(s1=[edited(record(), in_record)]))
    assert (found.problem is None) == (found.key_record is not None)


@pytest.mark.parametrize("filler", [b" ", b"\r\n", b" \r\n"])
def test_a_huge_body_of_white_space_is_hashed_with_turns_for_others(filler):
    """A quadratic method would not end."""
    mail, turns = screen(signed() + filler * (4_000_000 // len(filler))), itertools.count()

    async def beside_other_work():
        checking = asyncio.create_task(dkim.check(mail, "acme.example".__eq__, Zone(), NOW))
        while not checking.done():
            await asyncio.sleep(0, next(turns))
        return checking.result()

    assert dkim.first_passing(run(beside_other_work()))
    assert next(turns) > 50
