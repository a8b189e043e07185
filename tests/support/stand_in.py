"""An HTTP server on loopback for stand-ins of outside services."""

import json
import socket
import threading
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

HANG_UP = object()


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode()))


class StandIn:
    """`answer(call)` gives a status, a body and optionally headers; or HANG_UP."""

    def __init__(self):
        self.calls, self._faults, outer = [], [], self

        class Handler(BaseHTTPRequestHandler):
            def serve(self):
                url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
                answer = outer._answer(
                    Call(self.command, unquote(url.path), dict(parse_qsl(url.query)), self.headers, body)
                )
                if answer is HANG_UP:
                    self.connection.shutdown(socket.SHUT_RDWR)
                    return
                status, content, headers = (*answer, {})[:3]
                content = content if isinstance(content, bytes) else json.dumps(content).encode()
                self.send_response(status)
                for name, value in (
                    {"Content-Length": len(content), "Content-Type": "application/json"} | headers
                ).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_PUT = do_DELETE = serve

            def log_message(self, *args):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # A client may leave before the end of an answer.
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def fail(self, path_end, answer, after_acting=False):
        """The next call to such a path gets this answer."""
        self._faults.append((path_end, answer, after_acting))

    def _answer(self, call):
        self.calls.append(call)
        for fault in self._faults:
            if call.path.endswith(fault[0]):
                self._faults.remove(fault)
                if fault[2]:
                    self.answer(call)
                return fault[1]
        return self.answer(call)

    def answer(self, call):
        return 404, {}

    def close(self):
        self._server.shutdown()
        self._server.server_close()
