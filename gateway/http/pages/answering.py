"""The way from a posted form to `decisions.decide`: a remembered browser or the check number, then the answer."""

import re
import unicodedata
from dataclasses import dataclass

from starlette.requests import Request

from gateway.authority import credentials, decisions, grants, lifecycle
from gateway.authority.answers import Answer, Decision
from gateway.core import Gateway
from gateway.http.pages import browsers
from gateway.http.pages.browsers import Browser
from gateway.http.pages.links import Link
from gateway.notices import notify, reach
from gateway.passkeys.ceremonies import Assertion
from gateway.store.records import Grant
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import TOOK_EFFECT, NoticeKind, Topic

MOST_TYPED_CHARACTERS = 40


@dataclass(frozen=True)
class Attempt:
    """What came of a posted form."""

    problem: str | None = None  # A key under `page.problem`: why it did not reach a decision.
    decision: Decision | None = None
    browser: Browser | None = None  # To remember.

    @property
    def took_effect(self) -> bool:
        return self.decision is not None and self.decision.outcome in TOOK_EFFECT

    @property
    def status(self) -> int:
        if self.decision:
            return 409
        return 403 if self.problem in ("check-missing", "check-wrong", "link-ended", "passkey") else 422


def check_number_in(typed: str) -> str | None:
    """Full-width digits and the spaces or marks that come with pasting are as good as plain ones."""
    plain = unicodedata.normalize("NFKC", typed[:MOST_TYPED_CHARACTERS])
    digits = "".join(each for each in plain if not each.isspace() and unicodedata.category(each) != "Cf")
    return digits if len(typed) <= MOST_TYPED_CHARACTERS and re.fullmatch("[0-9]{4}", digits) else None


async def submit(
    gateway: Gateway,
    request: Request,
    link: Link,
    fields: dict[str, str],
    answer: Answer,
    assertion: Assertion | None = None,
) -> Attempt:
    """What a scanner sends, an empty number or no number, never reaches the writer."""
    grant = link.grant
    browser, number = browsers.recognised(gateway, request, grant), None
    if browser is None or not browser.sent(gateway.store.keyring(), grant, fields.get("browser", "")):
        browser, number = browsers.new(gateway), check_number_in(fields.get("check", ""))
        if number is None or grant.link_ended:
            problem = "link-ended" if grant.link_ended else "check-missing"
            gateway.refusals.add("page.refused", "anonymous", problem, link.version.tenant)
            return Attempt(problem)
    result = await gateway.store.write(_apply, grant.id, number, answer, assertion)
    return Attempt(result) if isinstance(result, str) else Attempt(decision=result, browser=browser)


def _apply(
    tx: Transaction, grant_id: str, number: str | None, answer: Answer, assertion: Assertion | None
) -> Decision | str:
    """`number` is None for a remembered browser. The grant is read again, so that guesses sent at once all count."""
    grant = tx.get(Grant, id=grant_id)
    if grant.link_ended:
        return "link-ended"
    if number is not None and not grants.check_number_fits(tx, grant, number):
        _note_wrong_number(tx, grant)
        return "check-wrong"
    if assertion and not credentials.note_use(tx, assertion.passkey, assertion.sign_count):
        return "passkey"
    return decisions.decide(tx, grant.id, answer)


def _note_wrong_number(tx: Transaction, grant: Grant) -> None:
    request = lifecycle.find(tx, grant.request_id or "")
    tx.audit("link.wrong-check", "anonymous", request, grant=grant.id, person=grant.person, nth=grant.wrong_checks)
    if grant.link_ended:
        tx.audit("link.ended", lifecycle.SYSTEM, request, grant=grant.id, person=grant.person, cause=grant.link_ended)
        notify.queue(tx, NoticeKind.RECEIPT, Topic.LINK_ENDED, grant.person, request, grant, cause=grant.link_ended)
        reach.link_ended(tx, grant)
