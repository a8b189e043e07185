"""A DNS server, an SMTP sink and a webhook receiver on loopback, each in a thread of its own."""

import json
import socket
import socketserver
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, TypedDict

import dns.message
import dns.rcode
import dns.rdataclass
import dns.rdatatype
import dns.rrset
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, Envelope, Session
from dns.rdtypes.ANY.TXT import TXT

from gateway.content import Payload
from gateway.rehearsal.phone import Mail

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


class DnsServer(socketserver.UDPServer):
    """`records` gives a name's TXT records, or None for a server failure."""

    def __init__(self, records: Callable[[str], list[bytes] | None]) -> None:
        super().__init__((LOOPBACK, 0), socketserver.BaseRequestHandler)
        self.records, self.port = records, self.server_address[1]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def finish_request(self, request: Any, client_address: Any) -> None:
        query = dns.message.from_wire(request[0])
        answer, question = dns.message.make_response(query), query.question[0]
        found = self.records(question.name.to_text(omit_final_dot=True).lower())
        if not found:
            answer.set_rcode(dns.rcode.SERVFAIL if found is None else dns.rcode.NXDOMAIN)
        elif question.rdtype == dns.rdatatype.TXT:
            pieces = [[record[at : at + 255] for at in range(0, len(record), 255)] for record in found]
            texts = [TXT(dns.rdataclass.IN, dns.rdatatype.TXT, each) for each in pieces]
            answer.answer.append(dns.rrset.from_rdata_list(question.name, 300, texts))
        self.socket.sendto(answer.to_wire(), client_address)

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class Sink:
    """An SMTP server that keeps what it is given."""

    def __init__(self, port: int | None = None) -> None:
        self.mails: list[Mail] = []
        self.port = port or free_port()
        self._controller = Controller(self, LOOPBACK, self.port, server_hostname="sink.example")
        self._controller.start()

    async def handle_DATA(self, server: SMTP, session: Session, envelope: Envelope) -> str:
        self.mails.append(Mail(envelope.rcpt_tos, envelope.original_content or b""))
        return "250 OK"

    def close(self) -> None:
        self._controller.stop()


class WebhookCall(TypedDict):
    """The part of a webhook's JSON that the demo reads."""

    payload: Payload


class Receiver(ThreadingHTTPServer):
    """Takes every webhook call, and keeps its JSON."""

    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), _Call)
        self.calls: list[WebhookCall] = []
        self.port = self.server_port
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Call(BaseHTTPRequestHandler):
    server: Receiver

    def do_POST(self) -> None:
        self.server.calls.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response_only(204)
        self.end_headers()
