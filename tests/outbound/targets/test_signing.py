"""Our signatures, checked by dkimpy."""

import dkim
import pytest
from cryptography.hazmat.primitives.asymmetric import ed25519, rsa
from hypothesis import given
from hypothesis import strategies as st

from outbound.targets.composing import compose
from outbound.targets.signing import key_record, signed
from tests.support.mailboxes import order

ED25519 = ed25519.Ed25519PrivateKey.generate()


def verifies(key, raw):
    return dkim.verify(raw, dnsfunc=lambda name, timeout=0: key_record(key).encode())


@pytest.mark.parametrize("key", [ED25519, rsa.generate_private_key(65537, 2048)], ids=["ed25519", "rsa"])
def test_it_verifies_until_anything_is_changed_or_added(key):
    sent = order({"a.pdf": b"x"}, subject="Đơn hàng " * 20 + "1")
    raw = signed(key, "acme.example", "s1", compose(sent))
    assert verifies(key, raw)
    changed = [raw + b"more\r\n", raw.replace(b"jane@", b"joe@"), raw.replace(sent.request_id.encode(), b"req_other")]
    added = [field + b"\r\n" + raw for field in (b"Subject: other", b"Reply-To: x@evil.example", b"Cc: x@evil.example")]
    assert not any(verifies(key, each) for each in changed + added)


@given(st.lists(st.sampled_from([b" ", b"\t", b"\r\n", b"a", b"."])).map(b"".join))
def test_any_white_space_in_body_and_header_is_signed_as_a_verifier_reads_it(text):
    folded = text.replace(b"\r\n", b"\r\n x")
    header = b"From: a@acme.example\r\nX-Signoff-Kind: 1\r\nX-Signoff-Kind: 2\r\nSubject:" + folded
    assert verifies(ED25519, signed(ED25519, "acme.example", "s1", header + b"\r\n\r\n" + text + b"\r\n"))
