"""The mail inside an opaque S/MIME signature (RFC 8551, 3.5.2). The signature is not checked: DKIM covers it all."""

from asn1crypto import cms

from inbound.mime import parts
from inbound.mime.screening import Screened, Unreadable, screen

MAX_BYTES = 2**20

_TYPES = ("application/pkcs7-mime", "application/x-pkcs7-mime")


def signed_content(mail: Screened) -> Screened | None:
    """None for any other mail, an encrypted one included. May raise Unreadable."""
    described = parts.description(mail)
    if described.get_content_type() not in _TYPES:
        return None
    if len(mail.body) > MAX_BYTES:
        raise Unreadable(f"the S/MIME envelope is larger than {MAX_BYTES >> 20} MB")
    encoded = parts.transfer_decoded(mail.body, described.get("content-transfer-encoding", "").lower())
    try:
        envelope = cms.ContentInfo.load(encoded)
        if envelope["content_type"].native != "signed_data":
            return None
        content = envelope["content"]["encap_content_info"]["content"].native
    except (ValueError, TypeError, RecursionError):
        raise Unreadable("the S/MIME envelope is damaged") from None
    if not isinstance(content, bytes):
        raise Unreadable("the S/MIME envelope holds no mail")
    return screen(content)
