"""Takes a posted form to `decisions.decide`, once a remembered browser or the check number shows who sent it."""

import re
import unicodedata
from dataclasses import dataclass
from enum import StrEnum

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


class FormProblem(StrEnum):
    """Why a posted form decided nothing. Each is also a key under `page.problem` in the language files."""

    # The sender has not shown that they hold the grant.
    CHECK_MISSING = "check-missing"
    CHECK_WRONG = "check-wrong"
    LINK_ENDED = "link-ended"  # This one has no such key, because an ended link shows a page of its own.
    PASSKEY = "passkey"
    # The form is not a clear answer.
    NO_DECISION = "no-decision"
    CONDITION = "condition"  # An approval came with a comment.
    LONG_REASON = "long-reason"
    NOT_SAVED = "not-saved"
    NO_CHANGE = "no-change"
    # The kernel refused the answer with the `Outcome` of the same name, and the person can try again.
    WEAK_PROOF = "weak-proof"
    EDIT_REFUSED = "edit-refused"


_UNPROVED = (FormProblem.CHECK_MISSING, FormProblem.CHECK_WRONG, FormProblem.LINK_ENDED, FormProblem.PASSKEY)


@dataclass(frozen=True)
class Attempt:
    """What came of a posted form."""

    problem: FormProblem | None = None  # Why it did not reach the kernel.
    decision: Decision | None = None
    browser: Browser | None = None  # The browser that has proved itself, and is to be remembered.

    @property
    def took_effect(self) -> bool:
        return self.decision is not None and self.decision.outcome in TOOK_EFFECT

    @property
    def status(self) -> int:
        """The HTTP status of the page that says why the answer did not take effect."""
        if self.decision:
            return 409
        return 403 if self.problem in _UNPROVED else 422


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
    """A form with no check number, such as a link scanner sends, is refused without a write, and is not a guess."""
    grant = link.grant
    browser, number = browsers.recognised(gateway, request, grant), None
    if browser is None or not browser.owns_form_token(gateway.store.keyring(), grant, fields.get("browser", "")):
        browser, number = browsers.new(gateway), check_number_in(fields.get("check", ""))
        if number is None or grant.link_ended:
            problem = FormProblem.LINK_ENDED if grant.link_ended else FormProblem.CHECK_MISSING
            gateway.refusals.add("page.refused", "anonymous", problem, link.version.tenant)
            return Attempt(problem)
    result = await gateway.store.write(_apply, grant.id, number, answer, assertion)
    return Attempt(result) if isinstance(result, FormProblem) else Attempt(decision=result, browser=browser)


def _apply(
    tx: Transaction, grant_id: str, number: str | None, answer: Answer, assertion: Assertion | None
) -> Decision | FormProblem:
    """`number` is None for a remembered browser. The grant is read again, so that guesses sent at once all count."""
    grant = tx.get(Grant, id=grant_id)
    if grant.link_ended:
        return FormProblem.LINK_ENDED
    if number is not None and not grants.check_number_fits(tx, grant, number):
        _note_wrong_number(tx, grant)
        return FormProblem.CHECK_WRONG
    if assertion and not credentials.note_use(tx, assertion.passkey, assertion.sign_count):
        return FormProblem.PASSKEY
    return decisions.decide(tx, grant.id, answer)


def _note_wrong_number(tx: Transaction, grant: Grant) -> None:
    request = lifecycle.find(tx, grant.request_id or "")
    tx.audit("link.wrong-check", "anonymous", request, grant=grant.id, person=grant.person, nth=grant.wrong_checks)
    if grant.link_ended:
        tx.audit("link.ended", lifecycle.SYSTEM, request, grant=grant.id, person=grant.person, cause=grant.link_ended)
        notify.queue(tx, NoticeKind.RECEIPT, Topic.LINK_ENDED, grant.person, request, grant, cause=grant.link_ended)
        reach.link_ended(tx, grant)
