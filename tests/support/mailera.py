"""Stand-ins for Mailera: its MCP endpoint on the real SDK, and its REST API.

Only the paths, the tools' names, data.id, data.mailbox_id, data.body.text and Idempotency-Key are known of the
service. Every other name here is a guess.
"""

import email
import email.policy
import json
import socket
import threading
import time
from datetime import UTC, datetime
from typing import Any

import uvicorn
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from starlette.responses import Response

from tests.support.live import until
from tests.support.stand_in import StandIn

READ_KEY, SEND_KEY = "mailera-read-key", "mailera-send-key"


class MaileraTools:
    def __init__(self):
        self.mails, self.called, tools = [], [], MCPServer("mailera", log_level="ERROR")

        @tools.tool()
        def list_mailboxes() -> dict[str, Any]:
            return {"data": [{"id": "mb_1"}, {"id": "mb_2"}]}

        @tools.tool()
        def list_messages(mailboxId: str, cursor: str | None = None) -> dict[str, Any]:
            ours, start = [mail for mail in self.mails[::-1] if mail["mailbox_id"] == mailboxId], int(cursor or 0)
            following = str(start + 2) if start + 2 < len(ours) else None
            return {"data": ours[start : start + 2], "meta": {"next_cursor": following}}

        @tools.tool(structured_output=False)
        def get_message(id: str) -> str:
            for mail in self.mails:
                if mail["id"] == id:
                    return json.dumps({"data": mail})
            raise ToolError("Message not found")

        @tools.tool()
        def get_latest_otp() -> str:
            self.called.append("get_latest_otp")
            return "123456"

        inner = tools.streamable_http_app(stateless_http=True)

        async def app(scope, receive, send):
            allowed = scope["type"] != "http" or (b"authorization", f"Bearer {READ_KEY}".encode()) in scope["headers"]
            await (inner if allowed else Response(status_code=401))(scope, receive, send)

        listening = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listening.getsockname()[1]}"
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False))
        self._thread = threading.Thread(target=self._server.run, args=([listening],), daemon=True)
        self._thread.start()
        until(lambda: self._server.started, "the MCP stand-in")

    def table(self):
        return {"mailera": "mb_1", "url": self.url, "key": "env:MAILERA_READ_KEY"}

    def add(self, raw, at=None, mailbox="mb_1"):
        message = email.message_from_bytes(raw, policy=email.policy.default)
        mail = {"id": f"msg_{len(self.mails)}", "mailbox_id": mailbox, "body": {"text": message.get_content()}}
        mail |= {"from": str(message["From"]), "subject": str(message["Subject"])}
        self.mails.append(mail | {"received_at": datetime.fromtimestamp(at or time.time(), UTC).isoformat()})
        return mail["id"]

    def close(self):
        self._server.should_exit = True
        self._thread.join()


class MaileraApi(StandIn):
    def __init__(self):
        super().__init__()
        self.sends, self.state = {}, "sent"  # Bodies, by idempotency key.

    def table(self, **fields):
        return {"mailera": "mb_1", "url": self.url, "key": "env:MAILERA_SEND_KEY", "fields": fields}

    def answer(self, call):
        if call.headers["Authorization"] != f"Bearer {SEND_KEY}":
            return 401, {}
        if (call.method, call.path) == ("POST", "/mailboxes/mb_1/send"):
            self.sends.setdefault(key := call.headers["Idempotency-Key"], json.loads(call.body))
            return 202, {"data": {"id": f"send-{key}", "state": self.state}}
        if call.path.removeprefix("/sends/send-") in self.sends:
            return 200, {"data": {"state": self.state}}
        return 404, {}
