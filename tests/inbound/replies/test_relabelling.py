"""The same signed body, under the field that its writer gave it and under one that somebody put in its place."""

import pytest

from inbound.mime.screening import screen
from inbound.replies import reading
from tests.support.mail_apps import plain_reply

SIGNED = ("content-type", "content-transfer-encoding")


@pytest.mark.parametrize(
    ("body", "forged"),
    [
        ("No\n\n--x\n\nApprove\n--x--\n", "Content-Type: multipart/mixed; boundary=x"),
        ("--x\n\nApprove\n--x--\nwas a joke", "Content-Type: multipart/mixed; boundary=x"),
        ("Approve\n<unless it is over 500>", "Content-Type: text/html"),
        ("Approve +ACA-", "Content-Type: text/plain; charset=utf-7"),
        ("(QXBw) > cm92ZQ==", "Content-Transfer-Encoding: base64"),
        ("> | Your parcel has left, and =\nApprove\n", "Content-Transfer-Encoding: 7bit"),
    ],
)
def test_a_body_under_an_unsigned_field_that_does_not_fit_it_approves_nothing(body, forged):
    mail = screen(plain_reply(body, forged))
    assert reading.read(mail, reading.Context()).kind == "unreadable"
    assert reading.read(mail, reading.Context(covers=SIGNED)).kind == "reply"


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (
            "This is a multi-part message in MIME format.\n--x\n\nApprove\n--x--\n",
            "Content-Type: multipart/mixed; boundary=x",
        ),
        ("Approve<br>\n", "Content-Type: text/html"),
        ("Approve", "Content-Type: text/html"),
        ("QXBw\ncm92ZQ==\n", "Content-Transfer-Encoding: base64"),
        ("Approve\n\n> a=\n> b\n", "Content-Transfer-Encoding: 8bit"),
    ],
)
def test_an_honest_body_needs_no_signature_over_its_framing(body, field):
    assert reading.read(screen(plain_reply(body, field)), reading.Context()).answer == "approve"
