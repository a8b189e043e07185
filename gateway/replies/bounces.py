"""A returned approval mail. No bounce is authenticated, so the most that one can do is bring in more people."""

import re

from gateway.authority import grants
from gateway.core import Gateway
from gateway.notices import reach
from gateway.store.records import Grant, Notice
from gateway.store.transaction import Transaction
from inbound.mime.screening import Screened
from inbound.replies import bounces
from inbound.replies.bounces import Bounce

_NOTICE_ID = re.compile(r"<(notice_[0-9a-v]{24})@")
_OTHER_KIND = re.compile(r"(?i)x-signoff-kind:[ \t]*+(?!ask)\w")


async def take(gateway: Gateway, mail: Screened) -> None:
    bounce = bounces.read(mail)
    if not bounce.failed or not (grants.CODE.search(bounce.text) or any(map(_NOTICE_ID.match, bounce.message_ids))):
        return
    if grant_id := await gateway.store.read(_unreached, bounce):
        cause = f"it came back with the status {bounce.status}" if bounce.status else "it came back"
        await gateway.store.write(lambda tx: reach.undeliverable(tx, tx.get(Grant, id=grant_id), cause))


def _unreached(tx: Transaction, bounce: Bounce) -> str | None:
    """The grant whose approval mail this returns, unless that is known already."""
    grant = _grant_of(tx, bounce)
    if grant is None or (grant.purpose, grant.state) != ("ask", "live"):
        return None
    asked = tx.all(Notice, request_id=grant.request_id, grant_id=grant.id, kind="ask")
    return grant.id if any(notice.state != "failed" for notice in asked) else None


def _grant_of(tx: Transaction, bounce: Bounce) -> Grant | None:
    for named in filter(None, map(_NOTICE_ID.match, bounce.message_ids)):
        if notice := tx.find(Notice, id=named[1]):
            return tx.find(Grant, id=notice.grant_id) if notice.kind == "ask" else None
    # Some providers give a mail a Message-ID of their own.
    code = grants.CODE.search(bounce.text)
    return grants.by_code(tx, grants.codes_in(code[0]).pop()) if code and not _OTHER_KIND.search(bounce.text) else None
