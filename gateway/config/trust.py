"""The receiving server whose Authentication-Results a mailbox believes."""

import ipaddress
from typing import Annotated, Literal, Self

from pydantic import PlainValidator, model_validator

from gateway.config.values import Closed, Domain

TrustProfile = Literal["gmail", "microsoft365", "fastmail", "postfix"]
_Network = ipaddress.IPv4Network | ipaddress.IPv6Network


def _network(text: object) -> _Network:
    try:
        network = ipaddress.ip_network(text if isinstance(text, str) else "")
    except ValueError:
        raise ValueError('must be an address or a network, such as "10.0.0.5" or "10.0.0.0/24"') from None
    if network.prefixlen < {4: 8, 6: 32}[network.version]:
        raise ValueError("is far wider than one relay: anyone in it could write the header")
    return network


class Trust(Closed):
    profile: TrustProfile
    server: Domain | None = None  # Postfix's myhostname, which is also OpenDKIM's AuthservID.
    networks: list[Annotated[_Network, PlainValidator(_network)]] = []  # That Postfix connects from these.
    internal_domains: list[Domain] = []  # Mail between these domains of one Microsoft 365 tenant is not signed.

    @model_validator(mode="after")
    def _keys_fit_the_profile(self) -> Self:
        if self.profile == "postfix" and self.server is None:
            raise ValueError('the postfix profile needs server, its myhostname, such as "mx.acme.example"')
        if self.profile != "postfix" and (self.server or self.networks):
            raise ValueError("server and networks go with the postfix profile only")
        if self.profile != "microsoft365" and self.internal_domains:
            raise ValueError("internal_domains goes with the microsoft365 profile only")
        return self

    def check_source(self, listens: bool) -> None:
        """Raises ValueError unless all mail that is read this way can be told to have come through the server."""
        if listens and self.profile != "postfix":
            raise ValueError(f"trust in {self.profile} is for mail that is read from its mailbox, not for listen")
        if listens and not self.networks:
            raise ValueError("with listen, trust needs networks: the addresses that the named server connects from")
        if self.networks and not listens:
            raise ValueError("trust.networks goes with listen only")

    def admits(self, peer: str | None) -> bool:
        """Whether a mail came through the trusted server.

        `peer` is the SMTP client's address, or None for mail that was read from the mailbox.
        """
        if peer is None:
            return not self.networks
        address = ipaddress.ip_address(peer)
        address = getattr(address, "ipv4_mapped", None) or address
        return any(address in network for network in self.networks)
