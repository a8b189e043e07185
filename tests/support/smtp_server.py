"""aiosmtpd on loopback, with an answer of the test's choice at any step."""

import asyncio
import base64
import ssl

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import SMTP, AuthResult

from gateway.rehearsal.phone import Mail
from tests.support.live import free_port

HANG_UP, STALL = "hang up", "stall"
PASSWORD = "correct horse"


class SmtpServer:
    """`script` maps a step (MAIL, a recipient, DATA, or END for after the mail) to its next answer."""

    def __init__(self, certificate=None, implicit_tls=False, needs_login=False, sign_in=None):
        self.mails, self.script, self.connections, self.logins, self._sign_in = [], {}, [], [], sign_in
        self.port, outer, tls = free_port(), self, None
        if certificate:
            tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            tls.load_cert_chain(*certificate)

        class Session(SMTP):
            async def smtp_DATA(self, arg):
                answer = await outer._step(self, "DATA")
                await (self.push(answer) if answer else super().smtp_DATA(arg))

        class Scripted(Controller):
            def factory(self):
                options = {"auth_required": needs_login, "auth_require_tls": bool(tls) and not implicit_tls}
                options |= {"tls_context": None if implicit_tls else tls, "authenticator": outer._check_password}
                return Session(outer, hostname="mx.example", **options)

        self._controller = Scripted(self, "127.0.0.1", self.port, ssl_context=tls if implicit_tls else None)
        self._controller.start()

    def table(self, **more):
        return {"smtp": f"smtp://127.0.0.1:{self.port}"} | more

    def drop_connections(self):
        for server in self.connections:
            if server.transport:
                self._controller.loop.call_soon_threadsafe(server.transport.abort)

    async def _step(self, server, name):
        answer = self.script.pop(name, None)
        if answer == HANG_UP:
            server.transport.abort()
        if answer in (HANG_UP, STALL):
            await asyncio.Event().wait()
        return answer

    def _check_password(self, server, session, envelope, mechanism, given):
        self.logins.append(given.login.decode())
        return AuthResult(success=given.password.decode() == PASSWORD, handled=False)

    async def auth_XOAUTH2(self, server, args):
        user, auth = base64.b64decode(args[1]).decode().removesuffix("\1\1").split("\1")
        self.logins.append(user.removeprefix("user="))
        return AuthResult(success=auth.removeprefix("auth=Bearer ") in self._sign_in.access_tokens, handled=False)

    async def handle_MAIL(self, server, session, envelope, address, options):
        if server not in self.connections:
            self.connections.append(server)
        envelope.mail_from = address
        return await self._step(server, "MAIL") or "250 OK"

    async def handle_RCPT(self, server, session, envelope, address, options):
        if refusal := await self._step(server, address):
            return refusal
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        if not self.script.get("END", "").startswith(("4", "5")):
            self.mails.append(Mail(envelope.rcpt_tos, envelope.original_content))
        return await self._step(server, "END") or "250 OK"

    def close(self):
        self._controller.stop()
