"""The HTTP API for operators: what people really decided, and the measures.

The names and docstrings of its models and routes appear in the OpenAPI document.
"""

from datetime import date
from typing import Literal, Self

from fastapi import APIRouter
from pydantic import BaseModel, Field, model_validator

from gateway.authority import lifecycle, proposals
from gateway.content import Payload
from gateway.http import problems
from gateway.http.access import KeyedRoute, Operator, TheGateway
from gateway.http.api.requests import Closed, Text
from gateway.measures import judgements, outcomes, records
from gateway.refusals import Denied
from gateway.rollout import reporting
from gateway.store.records import Request
from gateway.store.transaction import Transaction
from gateway.store.vocabulary import Word

router = APIRouter(
    prefix="/v1",
    tags=["operators"],
    route_class=KeyedRoute,
    responses={"4XX": {"model": problems.Problem, "description": "Refused, as application/problem+json."}},
)


class Outcome(Closed):
    decision: Literal["approve", "reject", "edit"] = Field(description="People did the same, nothing, or otherwise.")
    reason: Text | None = None
    payload: Payload | None = Field(None, description="With edit: the fields that people filled otherwise.")

    @model_validator(mode="after")
    def _payload_goes_with_edit(self) -> Self:
        if self.payload is not None and self.decision != "edit":
            raise ValueError('payload goes with the decision "edit"')
        return self


class Flag(Closed):
    reason: Text = Field(min_length=1)


class Judgement(BaseModel):
    id: str
    would_run: bool = Field(description="Whether policy would have run it unasked.")
    wrong: bool
    sample: bool = Field(description="Whether it counts in the false-action rate.")


def _find_for(tx: Transaction, operator: str, request_id: str) -> Request:
    """The request, if it is of the operator's tenant and their roles hold for its mailboxes."""
    person = tx.config.people[operator]
    request = lifecycle.find(tx, request_id, person.tenant)
    version = lifecycle.current(tx, request)
    for mailbox in sorted(version.mailboxes):
        if person.mailboxes is not None and mailbox not in person.mailboxes:
            raise Denied("mailbox", f"your roles do not hold for the mailbox {mailbox}")
    return request


def _judgement(tx: Transaction, request_id: str) -> Judgement:
    stored = tx.get(records.Judgement, request_id=request_id)
    return Judgement(id=request_id, would_run=stored.would_run, wrong=stored.wrong, sample=stored.is_sample)


@router.post("/requests/{request_id}/outcome")
async def report_outcome(gateway: TheGateway, operator: Operator, request_id: str, outcome: Outcome) -> Judgement:
    """Say what people really decided about a silent trial."""
    request = await gateway.store.read(_find_for, operator, request_id)
    instead = None
    if outcome.payload and (action := gateway.config.actions.get(request.action)):
        # The fields are checked as part of the whole payload, which also puts them in their stored form.
        proposed = (await gateway.store.read(lifecycle.current, request)).payload
        kept = {name: value for name, value in proposed.items() if name != "attachments"}
        whole, _ = proposals.checked(action, kept | outcome.payload)
        instead = {name: whole.get(name) for name in outcome.payload}

    def record(tx: Transaction) -> Judgement:
        outcomes.report(tx, lifecycle.load(tx, request_id), operator, Word(outcome.decision), outcome.reason, instead)
        return _judgement(tx, request_id)

    return await gateway.store.write(record)


@router.post("/requests/{request_id}/flag")
async def flag_request(gateway: TheGateway, operator: Operator, request_id: str, flag: Flag) -> Judgement:
    """Say afterwards that a request was wrong."""

    def record(tx: Transaction) -> Judgement:
        _find_for(tx, operator, request_id)
        judgements.flag(tx, lifecycle.load(tx, request_id), f"operator:{operator}", flag.reason)
        return _judgement(tx, request_id)

    return await gateway.store.write(record)


@router.get("/report")
async def report(
    gateway: TheGateway, operator: Operator, since: date | None = None, until: date | None = None
) -> dict[str, object]:
    """The measures of the operator's tenant, as `signoff report --json` gives them."""
    actions = gateway.config.actions
    names = [name for name, action in actions.items() if action.tenant == gateway.config.people[operator].tenant]
    return (await gateway.store.read(reporting.report, names, since, until)).as_json()
