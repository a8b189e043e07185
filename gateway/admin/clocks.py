"""Compares this machine's clock with others."""

import asyncio
import contextlib
import subprocess
import time
from email.utils import parsedate_to_datetime
from urllib.parse import urlsplit

import httpx
import sqlalchemy as sa

from gateway.admin.diagnoses import Diagnosis, failed, ok, warning
from gateway.config.values import is_loopback
from gateway.core import Gateway

MOST_DRIFT_SECONDS = 5  # This is half a lease. With more, one machine could take another's send for dead.
_WAIT_SECONDS = 10
_DATABASE = "the database"
_DATABASE_TIME = sa.text("SELECT extract(epoch FROM clock_timestamp())")


def _ahead_of(theirs: float, asked_at: float) -> float:
    """The least by which our clock is ahead, given that theirs was read at some moment since we asked."""
    return min(max(theirs, asked_at), time.time()) - theirs


async def _drifts(gateway: Gateway, url: str | None) -> dict[str, float]:
    """How far our clock is ahead of each other one. Servers on this machine are left out, since they share it."""
    found, server = {}, gateway.config.server
    if (host := gateway.store.engine.url.host) and not is_loopback(host):
        with contextlib.suppress(sa.exc.DBAPIError):
            asked_at = time.time()
            theirs = await gateway.store.read(lambda tx: tx.execute(_DATABASE_TIME).scalar_one())
            found[_DATABASE] = _ahead_of(float(theirs), asked_at)
    if url is None and server.public_url and not is_loopback(urlsplit(server.public_url).hostname):
        url = f"{server.public_url}/healthz"
    if url:
        with contextlib.suppress(httpx.HTTPError, httpx.InvalidURL, ValueError):
            asked_at = time.time()
            answer = await gateway.http.head(url, timeout=_WAIT_SECONDS)
            date = parsedate_to_datetime(answer.headers.get("date", ""))
            found[answer.url.host] = _ahead_of(date.timestamp(), asked_at)
    return found


def _is_kept_by_ntp() -> bool:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        command = ["timedatectl", "show", "--property=NTPSynchronized", "--value"]
        return subprocess.run(command, capture_output=True, timeout=_WAIT_SECONDS).stdout.strip() == b"yes"
    return False


async def diagnose(gateway: Gateway, url: str | None) -> Diagnosis:
    drifts = await _drifts(gateway, url)
    for source, seconds in drifts.items():
        if abs(seconds) > MOST_DRIFT_SECONDS:
            mend = "Keep both by NTP (`timedatectl set-ntp true`): deadlines, leases and signatures depend on it."
            return failed("clock", f"{abs(seconds):.0f} s {'ahead of' if seconds > 0 else 'behind'} {source}", mend)
    if url and set(drifts) <= {_DATABASE}:
        return warning("clock", f"not checked: {url} gave no Date", "Give --clock-url a whole URL that answers.")
    if drifts:
        return ok("clock", f"agrees with {' and '.join(drifts)}")
    if await asyncio.to_thread(_is_kept_by_ntp):
        return ok("clock", "the system keeps it by NTP")
    mend = "Give --clock-url a site that this machine can reach."
    return warning("clock", "not checked: there is no other clock to compare it with", mend)
