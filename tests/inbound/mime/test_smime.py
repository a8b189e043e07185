"""Envelopes that OpenSSL makes."""

import subprocess

import pytest

from inbound.mime.screening import screen
from inbound.replies import reading
from tests.support.certificates import write_certificate
from tests.support.programs import program


@pytest.fixture
def enveloped(tmp_path):
    certificate, key = write_certificate(tmp_path)

    def make(text, verb, *options):
        keys = ["-signer", certificate, "-inkey", key] if verb == "-sign" else [certificate]
        entity = f"Content-Type: text/plain; charset=utf-8\r\n\r\n{text}\r\n".encode()
        command = [program("openssl"), "cms", verb, *options, *keys]
        return (
            b"From: alice@acme.example\n"
            + subprocess.run(command, input=entity, capture_output=True, check=True).stdout
        )

    return make


def read(raw):
    return reading.read(screen(raw), reading.Context())


@pytest.mark.parametrize("options", [["-nodetach"], ["-nodetach", "-stream"]], ids=["DER", "BER"])
@pytest.mark.parametrize(("text", "answer"), [("Approve", "approve"), ("却下します", "reject")])
def test_a_reply_inside_an_opaque_signature_is_read(enveloped, options, text, answer):
    assert read(enveloped(text, "-sign", *options)).answer == answer


def test_an_encrypted_or_damaged_one_is_unreadable(enveloped):
    assert read(enveloped("Approve", "-encrypt", "-aes256")).cause == "the text is encrypted with S/MIME"
    header, body = enveloped("Approve", "-sign", "-nodetach").split(b"\n\n", 1)
    assert read(header + b"\n\n" + body[:130]).cause == "the S/MIME envelope is damaged"
