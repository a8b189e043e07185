"""The overview, the measures, modes, pauses and fail-opens."""

from typing import Any

from fastapi import Response

from gateway.authority import modes, pauses
from gateway.http.console import charts, overview, periods, sessions
from gateway.http.console.operators import Operator
from gateway.http.console.visits import COOKIE, HOME, SIGN_IN, Visit, change, page
from gateway.http.pages import rendering, site
from gateway.measures import measuring
from gateway.reconciler import findings
from gateway.reconciler.rounds import catch_up
from gateway.refusals import Denied, Invalid, NotFound
from gateway.rollout import promotion
from gateway.store import tables
from gateway.store.transaction import Row, Transaction
from shadow.modes import Mode

_MOST_FINDINGS = 100


async def _period(visit: Visit) -> periods.Period:
    today = await visit.gateway.store.read(measuring.today)
    try:
        return periods.period_in(visit.query, today)
    except Invalid as refusal:
        visit.refusal = refusal
        return periods.period_in({}, today)


@page("")
@page("/")
async def home(visit: Visit) -> Response:
    def gather(tx: Transaction, operator: Operator) -> dict[str, Any]:
        period = periods.period_in({}, measuring.today(tx))
        actions = [overview.readiness(tx, operator, name, period) for name in operator.actions(tx.config)]
        return {"actions": actions, "authority": overview.authority(tx, operator)}

    return await visit.show("overview", chart_of=charts.chart, **await visit.read(gather))


@change("/sign-out", home)
async def sign_out(visit: Visit) -> Response:
    if visit.form.get("everywhere"):
        await visit.gateway.store.write(sessions.end_all, visit.operator.name, visit.operator.actor)
    else:
        await visit.gateway.store.write(sessions.end, visit.token, visit.operator.actor)
    response = rendering.redirect(visit.request, f"{SIGN_IN}?done=signed-out")
    site.set_cookie(visit.request, response, COOKIE, "", HOME, 0)
    return response


@page("/measures")
async def measures(visit: Visit) -> Response:
    period = await _period(visit)
    found = await visit.gateway.store.read(measuring.measures, visit.operator.tenant, period.first, period.last)
    return await visit.show("measures", measures=found, period=period, presets=periods.PRESETS)


@page("/actions/{action}")
async def action(visit: Visit) -> Response:
    name, period = visit.named("action"), await _period(visit)

    def gather(tx: Transaction, operator: Operator) -> dict[str, Any]:
        return {
            "it": overview.readiness(tx, operator, name, period),
            "limits": modes.limits_of(tx.config.actions[name]),
            "measures": measuring.measures(tx, operator.tenant, period.first, period.last)[name],
        }

    values = await visit.read(gather)
    return await visit.show("action", chart_of=charts.chart, period=period, presets=periods.PRESETS, **values)


@change("/actions/{action}/mode", action)
async def set_mode(visit: Visit) -> Response:
    name, wanted, force = visit.named("action"), visit.form.get("mode", ""), bool(visit.form.get("force"))
    visit.operator.require_steering(visit.gateway.config, f"action:{name}")
    if wanted not in list(Mode):
        raise Invalid("mode", "choose a mode")
    await promotion.set_mode(visit.gateway, name, Mode(wanted), visit.operator.actor, visit.reason() or None, force)
    return visit.done(f"/actions/{name}", "mode")


@page("/pauses")
async def pause_switches(visit: Visit) -> Response:
    return await visit.show("pauses", scopes=visit.operator.scopes(visit.gateway.config))


@change("/pauses/pause", pause_switches)
async def pause(visit: Visit) -> Response:
    scope, reason = visit.form.get("scope", ""), visit.reason()

    def write(tx: Transaction) -> None:
        visit.operator.require_steering(tx.config, scope)
        if scope not in pauses.paused(tx):  # The first reason stays: it may name a fail-open.
            pauses.pause(tx, scope, visit.operator.actor, reason)

    await visit.gateway.store.write(write)
    return visit.done("/pauses", "paused")


@change("/pauses/resume", pause_switches)
async def resume(visit: Visit) -> Response:
    scope = visit.form.get("scope", "")
    if scope == pauses.ALL:
        raise Denied("scope", "a pause of the whole gateway is lifted with `signoff resume`")
    visit.operator.require_steering(visit.gateway.config, scope)
    await visit.gateway.store.write(pauses.resume, scope, visit.operator.actor)
    return visit.done("/pauses", "resumed")


@page("/findings")
async def fail_opens(visit: Visit) -> Response:
    def gather(tx: Transaction, operator: Operator) -> dict[str, Any]:
        unresolved = findings.newest(tx, operator.tenant, most=_MOST_FINDINGS)
        resolved = [row for row in findings.newest(tx, operator.tenant, True, _MOST_FINDINGS) if row.resolved_at]
        by_id: dict[str, list[Row]] = {}
        for row in (*unresolved, *resolved):
            if _concerns(tx, operator, row):
                by_id.setdefault(row.id, []).append(row)
        return {"findings": list(by_id.values()), "authority": overview.authority(tx, operator)}

    return await visit.show("findings", **await visit.read(gather))


def _concerns(tx: Transaction, operator: Operator, finding: Row) -> bool:
    if operator.person.mailboxes is None:
        return True
    return operator.holds_for(finding.mailbox) and (
        not finding.request_id or operator.sees_request(tx, finding.request_id)
    )


@change("/findings/{finding}/resolve", fail_opens)
async def resolve_finding(visit: Visit) -> Response:
    finding, operator, reason = visit.named("finding"), visit.operator, visit.reason()

    def write(tx: Transaction) -> None:
        rows = tx.rows(tables.findings, id=finding) if finding.isprintable() else []
        if not all(_concerns(tx, operator, row) for row in rows):
            raise NotFound("not-found", "there is no such finding")
        findings.resolve(tx, finding, operator.actor, reason, operator.tenant)

    await visit.gateway.store.write(write)
    return visit.done("/findings", "finding")


@change("/findings/check", fail_opens)
async def check_now(visit: Visit) -> Response:

    # What it could not check may name other tenants' mailboxes. The page reads this tenant's gaps from the store.
    await catch_up(visit.gateway)
    return visit.done("/findings", "reconciled")
