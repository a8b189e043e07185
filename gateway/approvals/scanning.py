"""Reads a long payload before its transaction, which every other writer, and so every approval, waits for."""

import asyncio
from concurrent.futures import ThreadPoolExecutor

from gateway.approvals import borrowing
from gateway.policy import escalation
from gateway.policy.case import Case, Scan
from gateway.store.records import Version
from gateway.store.store import Store

LONGEST_READ_IN_PASSING = 2000  # Characters. Up to here, another thread costs about as much as the reading.
_reader = ThreadPoolExecutor(1, "scanner")  # Long payloads wait for each other, and nothing else waits for them.


async def beforehand(store: Store, case: Case) -> Scan | None:
    def scan() -> Scan:
        sensitive = escalation.sensitive_content(case)
        with store.reading() as tx:
            return Scan(sensitive, borrowing.lenders(tx, case))

    if sum(map(len, escalation.texts(case.action, case.payload))) <= LONGEST_READ_IN_PASSING:
        return None
    return await asyncio.get_running_loop().run_in_executor(_reader, scan)


def recorded(version: Version) -> Scan | None:
    """What was found when the version was made. Policy stops before the text when it holds a request."""
    if version.verdict == "manual":
        return None
    found = {reason["rule"]: reason["detail"] for reason in version.reasons}
    return Scan(found.get("sensitive-content", ""), [*filter(None, [found.get("borrowed-content")])])
