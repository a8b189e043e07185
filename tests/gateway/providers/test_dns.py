import asyncio
import contextlib
import socket
from types import SimpleNamespace

import pytest

from gateway.config.values import Endpoint
from gateway.providers import dns
from gateway.rehearsal.servers import DnsServer
from inbound.auth.dkim import TemporaryFailure
from tests.support.signing import run

NAME = "s1._domainkey.acme.example"


@pytest.fixture
def zone(monkeypatch):
    zone = SimpleNamespace(records=[b"k" * 600], asked=0, now=0.0)

    def answer(name):
        zone.asked += 1
        return zone.records

    monkeypatch.setattr(dns, "time", SimpleNamespace(monotonic=lambda: zone.now, time=dns.time.time))
    with contextlib.closing(DnsServer(answer)) as server:
        zone.resolver = dns.Resolver([Endpoint("127.0.0.1", server.port)])
        zone.look_up = lambda name=NAME: run(zone.resolver.text_records(name))
        yield zone


def test_a_record_is_joined_and_kept_for_its_ttl(zone):
    assert zone.look_up() == [b"k" * 600]
    zone.records, zone.now = [b"revoked"], 200
    assert zone.look_up() == [b"k" * 600]
    zone.now = 301
    assert zone.look_up() == [b"revoked"]


def test_an_absent_name_is_soon_asked_again(zone):
    zone.records = []
    assert zone.look_up() == []
    zone.records, zone.now = [b"new"], 31
    assert zone.look_up() == [b"new"]


def test_a_failure_is_temporary_and_not_kept(zone):
    zone.records = None
    with pytest.raises(TemporaryFailure):
        zone.look_up()
    zone.records = [b"back"]
    assert zone.look_up() == [b"back"]


def test_silence_is_temporary(monkeypatch):
    monkeypatch.setattr(dns, "LOOKUP_SECONDS", 0.05)
    with socket.socket(type=socket.SOCK_DGRAM) as deaf, pytest.raises(TemporaryFailure):
        deaf.bind(("127.0.0.1", 0))
        run(dns.Resolver([Endpoint(*deaf.getsockname())]).text_records(NAME))


@pytest.mark.parametrize("name", ["a" * 64 + ".example", "a." * 200 + "example", "a..example"])
def test_a_name_that_cannot_exist_has_no_records(zone, name):
    assert (zone.look_up(name), zone.asked) == ([], 0)


def test_look_ups_at_once_share_a_query_that_outlives_any_one_of_them(zone):
    async def many():
        first, *others = [asyncio.create_task(zone.resolver.text_records(NAME)) for _ in range(20)]
        await asyncio.sleep(0)
        first.cancel()
        return await asyncio.gather(*others)

    assert run(many()) == [zone.records] * 19
    assert zone.asked == 1


def test_the_cache_is_bounded(zone, monkeypatch):
    monkeypatch.setattr(dns, "_MOST_CACHED", 2)
    for name in "abca":
        zone.look_up(f"{name}.example")
    assert zone.asked == 4
