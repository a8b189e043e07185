"""A passkey in software, written from the WebAuthn specification. Chromium's own is used in test_in_chromium.py."""

import base64
import hashlib
import json
import os
import re

import cbor2
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec

from gateway.passkeys import invitations
from tests.support.browser import Browser

PRESENT, VERIFIED, HAS_CREDENTIAL = 0x01, 0x04, 0x40


def encoded(raw):
    return base64.urlsafe_b64encode(raw).decode().rstrip("=")


class Authenticator:
    """`create` and `get` take a page's options, and give the form's `passkey` field."""

    def __init__(self, origin="https://signoff.example", step=0):
        self.origin, self.flags = origin, PRESENT | VERIFIED
        self.count, self.step = 0, step  # A synced passkey does not count its signatures.
        self.raw_id, self.key = os.urandom(16), ec.generate_private_key(ec.SECP256R1())

    @property
    def id(self):
        return encoded(self.raw_id)

    def create(self, options):
        options, point = json.loads(options), self.key.public_key().public_numbers()
        cose = {1: 2, 3: -7, -1: 1, -2: point.x.to_bytes(32), -3: point.y.to_bytes(32)}
        credential = bytes(16) + len(self.raw_id).to_bytes(2) + self.raw_id + cbor2.dumps(cose)
        data = self._data(options["rp"]["id"], HAS_CREDENTIAL) + credential
        attestation = cbor2.dumps({"fmt": "none", "attStmt": {}, "authData": data})
        return self._response(clientDataJSON=self._client("create", options), attestationObject=attestation)

    def get(self, options):
        options = json.loads(options)
        client, data = self._client("get", options), self._data(options["rpId"])
        signature = self.key.sign(data + hashlib.sha256(client).digest(), ec.ECDSA(hashes.SHA256()))
        return self._response(clientDataJSON=client, authenticatorData=data, signature=signature)

    def _client(self, ceremony, options):
        client = {"type": f"webauthn.{ceremony}", "challenge": options["challenge"], "origin": self.origin}
        return json.dumps(client).encode()

    def _data(self, relying_party, flags=0):
        self.count += self.step
        return hashlib.sha256(relying_party.encode()).digest() + bytes([self.flags | flags]) + self.count.to_bytes(4)

    def _response(self, **parts):
        response = {name: encoded(part) for name, part in parts.items()}
        return json.dumps({"id": self.id, "rawId": self.id, "type": "public-key", "response": response})


def invite(desk, person):
    """The invitation's mail and its link."""
    desk.write(invitations.invite, person, "operator:test", 3600)
    mail = desk.notices(kind="ask", to=person)[-1]
    return mail, re.search(r"https?://\S+/p/[\w.-]+", mail.text())[0]


def confirmation_in(text):
    return re.search(r"PK(-[0-9A-Z]{4}){2}", text)[0]


def register(desk, link, device):
    """The page that follows."""
    browser = Browser(desk)
    return browser.submit(passkey=device.create(browser.open(link).passkey_options))


def enrol(desk, person, device=None):
    """The whole way: invitation, page and verified reply."""
    device = device or Authenticator(re.match(r"https?://[^/]+", desk.config["server"]["public_url"])[0])
    mail, link = invite(desk, person)
    assert desk.answer(mail, confirmation_in(register(desk, link, device).text))
    return device
