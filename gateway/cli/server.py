"""Wires one process: its listeners, its pumps and its recurring jobs."""

import asyncio
import contextlib
import logging
import signal
import ssl
from collections.abc import Awaitable, Callable
from functools import partial

import uvicorn

from gateway.api.app import create_app
from gateway.approvals import timers
from gateway.connections import jobs as connections
from gateway.core import Gateway
from gateway.evidence import jobs as evidence
from gateway.execution.courier import Courier
from gateway.execution.sender import Sender
from gateway.mailroom import jobs as mailroom
from gateway.replies import handler
from gateway.rollout import jobs as rollout
from gateway.store.bell import POLL_SECONDS
from inbound.sources.listener import Delivery, Listener

log = logging.getLogger(__name__)


async def every(gateway: Gateway, seconds: float, job: Callable[[], Awaitable[object]]) -> None:
    """Runs the job now and then again and again, until the gateway stops. A failure waits for the next round."""
    while not gateway.stopping.is_set():
        try:
            await job()
        except Exception:
            log.exception("a recurring job failed")
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(gateway.stopping.wait(), seconds)


async def _listen_for_mail(gateway: Gateway) -> asyncio.Server | None:
    read = gateway.config.approvals.read
    if read is None or read.listen is None:
        return None
    tls = None
    if read.certificate:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(read.certificate, read.private_key)

    async def accept(delivery: Delivery) -> bool:
        return await handler.handle(gateway, delivery.raw, delivery.envelope_sender)

    return await Listener(gateway.config.approvals.address, accept, tls).start(*read.listen)


async def serve(gateway: Gateway) -> None:
    gateway.store.keyring()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, gateway.stopping.set)
    smtp = await _listen_for_mail(gateway)
    host, port = gateway.config.server.http
    http = uvicorn.Server(uvicorn.Config(create_app(gateway), host, port, access_log=False, log_config=None))
    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(Sender(gateway).run())
        tasks.create_task(Courier(gateway).run())
        tasks.create_task(every(gateway, POLL_SECONDS, lambda: timers.run_due(gateway.store)))
        tasks.create_task(every(gateway, 2, gateway.refusals.flush))
        jobs = [*connections.JOBS, *mailroom.JOBS, *rollout.JOBS, *evidence.JOBS]
        background = [tasks.create_task(every(gateway, job.pause, partial(job.run, gateway))) for job in jobs]
        tasks.create_task(http.serve())
        await gateway.stopping.wait()
        for task in background:
            task.cancel()
        http.should_exit = True
        if smtp:
            smtp.close()
