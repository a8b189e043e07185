"""The page behind a grant's link. GET and HEAD change nothing."""

from typing import Annotated

from fastapi import APIRouter, Form
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader

from gateway.api.access import TheGateway
from gateway.approvals import decisions, grants, lifecycle, summaries
from gateway.approvals.decisions import Answer
from gateway.store.transaction import Transaction

router = APIRouter(include_in_schema=False)
_templates = Environment(loader=PackageLoader("gateway.web"), autoescape=True)


@router.api_route("/a/{token}", methods=["GET", "HEAD"])
async def show(gateway: TheGateway, token: str) -> HTMLResponse:
    return await gateway.store.read(_page, token)


@router.post("/a/{token}")
async def answer(
    gateway: TheGateway, token: str, decision: Annotated[str, Form()] = "", check: Annotated[str, Form()] = ""
) -> HTMLResponse:
    def decide(tx: Transaction) -> HTMLResponse:
        grant = grants.by_token(tx, token)
        if (
            grant
            and not grant.link_ended
            and decision in ("approve", "reject")
            and grants.check_number_fits(tx, grant, check)
        ):
            decisions.decide(tx, grant.id, Answer(decision, "link"))
        return _page(tx, token)

    return await gateway.store.write(decide)


def _page(tx: Transaction, token: str) -> HTMLResponse:
    grant = grants.by_token(tx, token)
    if grant is None or grant.request_id is None or grant.version is None:
        return HTMLResponse("This link is not valid.", 404)
    summary = summaries.summary_of(tx, lifecycle.find(tx, grant.request_id), grant.version, grant)
    return HTMLResponse(_templates.get_template("approval.html").render(summary=summary))
