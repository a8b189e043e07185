"""The [server] table."""

import ipaddress
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, PlainValidator, ValidationInfo

from gateway.config.values import Closed, Endpoint, HostPort, Secret, WebUrl, beside_config


def _database(url: str, info: ValidationInfo) -> str:
    if url.startswith("sqlite:///") and url.removeprefix("sqlite:///") not in ("", ":memory:"):
        return f"sqlite:///{beside_config(url.removeprefix('sqlite:///'), info)}"
    if url.startswith(("postgresql://", "postgres://")) and urlsplit(url).port != 0:
        return "postgresql+psycopg://" + url.partition("://")[2]
    raise ValueError('must be "sqlite:///FILE" or "postgresql://HOST/NAME"')


def _base_url(url: str) -> str:
    if urlsplit(url).query or urlsplit(url).fragment:
        raise ValueError("must not have a query or a fragment")
    return url.rstrip("/")


def _numeric(server: Endpoint) -> Endpoint:
    ipaddress.ip_address(server.host)
    return server


def _network(text: object) -> str:
    try:
        network = ipaddress.ip_network(text if isinstance(text, str) else "")
    except ValueError:
        raise ValueError('must be an address or a network, such as "127.0.0.1" or "10.0.0.0/24"') from None
    if network.prefixlen == 0:
        raise ValueError("would let every caller choose their own address; name the proxy's")
    return str(network)


class Server(Closed):
    database: Annotated[str, AfterValidator(_database), Field(validate_default=True)] = "sqlite:///signoff.db"
    secret: Secret
    previous_secrets: list[Secret] = []
    http: HostPort = Endpoint("127.0.0.1", 8025)
    public_url: Annotated[WebUrl, AfterValidator(_base_url)] | None = None
    trusted_proxies: list[Annotated[str, PlainValidator(_network)]] = []  # Whose X-Forwarded-For is believed.
    metrics: HostPort | None = None
    dns: list[Annotated[HostPort, AfterValidator(_numeric)]] = []
