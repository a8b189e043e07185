"""The demo's inbox page: every mail that the stand-ins received, and a way to answer or forge."""

import contextlib
import html
import re
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from urllib.parse import parse_qsl, urlencode, urlsplit

import jinja2

from gateway.rehearsal.demo import cast
from gateway.rehearsal.demo.stage import DemoStage, WentOtherwise
from gateway.rehearsal.phone import Mail
from gateway.rehearsal.servers import LOOPBACK
from gateway.store.vocabulary import NoticeKind, State

_LONGEST_FORM = 2**16
_EFFECTS_SECONDS = 0.4  # A POST waits this long, so that the next page already shows the receipt.
_ANSWERABLE = (NoticeKind.ASK, NoticeKind.CLARIFY, NoticeKind.REMINDER, NoticeKind.REVIEW)


class Inbox(ThreadingHTTPServer):
    def __init__(self, stage: DemoStage) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.stage = stage
        # The path is random, because any web page could otherwise post to it.
        self.path = f"/{secrets.token_urlsafe(6)}"
        self.url = f"http://{LOOPBACK}:{self.server_port}{self.path}"
        source = (resources.files(__package__) / "inbox.html").read_text("utf-8")
        self._template: jinja2.Template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def mails(self) -> dict[str, Mail]:
        sinks = {"staff": self.stage.staff, "customers": self.stage.customers}
        return {f"{name}-{at}": mail for name, sink in sinks.items() for at, mail in enumerate(list(sink.mails))}

    def page(self, query: dict[str, str]) -> str:
        mails = self.mails()
        asks = [name for name, mail in mails.items() if mail.header("X-Signoff-Kind") == NoticeKind.ASK]
        name = query["mail"] if query.get("mail") in mails else asks[-1]
        mail = mails[name]
        request_id = mail.header("X-Signoff-Request")
        return self._template.render(
            mails=mails,
            name=name,
            mail=mail,
            document=self._as_in_a_mail_app(name, mail),
            state=self.stage.state(request_id) if request_id else None,
            answerable=mail.header("X-Signoff-Kind") in _ANSWERABLE,
            refunds=self.stage.shop.calls,
            forgeries=cast.FORGERIES,
            query=query,
        )

    def _as_in_a_mail_app(self, name: str, mail: Mail) -> str:
        """Makes the mail's prepared replies fill in this page's form, and its other links open a new tab."""

        def to_form(link: re.Match[str]) -> str:
            text = dict(parse_qsl(urlsplit(html.unescape(link[1])).query)).get("body", "").strip()
            return f'target="_top" href="{html.escape(self.url + "?" + urlencode({"mail": name, "text": text}))}"'

        document = re.sub(r'href="(mailto:[^"]*)"', to_form, mail.text("html"))
        return document and document + '<base target="_blank">'

    def act(self, form: dict[str, str]) -> dict[str, str]:
        """Does what a button asks, and returns the next page's query."""
        if "propose" in form:
            refund = form["propose"] == "refund"
            request = (cast.propose_refund if refund else cast.propose_reply)(self.stage)
            if self.stage.state(request.id) == State.PENDING:
                self.stage.ask(request, "bob" if refund else "alice")
            return {}
        mail, text = self.mails()[form["mail"]], form.get("text", "").replace("\r\n", "\n")
        write = cast.FORGERIES[form["forgery"]] if "forge" in form else type(self.stage.provider).answer
        raw = write(self.stage.provider, mail, text)
        status = self.stage.deliver(raw, mail.recipients[0])
        why = self.stage.why_refused(raw) if status == 550 else ""
        return {"mail": form["mail"], "status": str(status), "why": why}


class _Handler(BaseHTTPRequestHandler):
    server: Inbox

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path != self.server.path:
            self.send_error(404)
        elif url.query == "count":
            self._send(200, str(len(self.server.mails())))
        else:
            self._send(200, self.server.page(dict(parse_qsl(url.query))))

    def do_POST(self) -> None:
        if urlsplit(self.path).path != self.server.path:
            self.send_error(404)
            return
        try:
            length = int(self.headers.get("Content-Length", ""))
            if not 0 <= length <= _LONGEST_FORM:
                raise ValueError("the text is too long")
            query = self.server.act(dict(parse_qsl(self.rfile.read(length).decode())))
        except (LookupError, ValueError, WentOtherwise) as error:
            self.send_error(400, explain=str(error))
            return
        time.sleep(_EFFECTS_SECONDS)
        self._send(303, "", Location=f"{self.server.path}?{urlencode(query)}")

    def _send(self, status: int, text: str, **headers: str) -> None:
        self.send_response(status)
        usual = {"Content-Type": "text/html; charset=utf-8", "Cache-Control": "no-store"}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        with contextlib.suppress(ConnectionError):
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        """Logs nothing, because the terminal shows the story."""
