"""Maildirs for a desk or a live gateway, mail to put into them, and MCP calls to read them with."""

import itertools
import mailbox
import os
import time
from email.message import EmailMessage
from email.policy import SMTP

_serial = itertools.count(1)


def mail(text="Where is my parcel?", html=None, attachments=(), **headers):
    """Header names are written with underscores; None leaves one out. An attachment is a name and its bytes."""
    number, message = next(_serial), EmailMessage(SMTP)
    fields = {
        "From": "Jane Doe <jane@customer.example>",
        "To": "support@acme.example",
        "Subject": "My parcel",
        "Date": f"Mon, 04 Jan 2027 09:{number // 60 % 60:02}:{number % 60:02} +0000",
        "Message-ID": f"<{number}@customer.example>",
    }
    for name, value in (fields | {name.replace("_", "-"): value for name, value in headers.items()}).items():
        if value is not None:
            message[name] = value
    message.set_content(text)
    if html:
        message.add_alternative(html, subtype="html")
    for name, content in attachments:
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


class Inbox:
    def __init__(self, rig, name="support"):
        self.name, self.path = name, rig.folder / name
        self.maildir = mailbox.Maildir(self.path)
        rig.config["mailboxes"][name]["read"] = {"maildir": name}

    def add(self, raw):
        """Each is newer than the last, however coarse the file system's clock."""
        file = self.path / "new" / self.maildir.add(raw)
        os.utime(file, ns=(time.time_ns(),) * 2)
        return file


class Refused(Exception):
    pass


class Mcp:
    """JSON-RPC over the HTTP client of a desk."""

    def __init__(self, client, path="/mcp"):
        self.client, self.path = client, path

    def post(self, method, params=None, **headers):
        call = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
        return self.client.post(self.path, json=call, headers={"Accept": "application/json"} | headers)

    def tools(self):
        return {tool["name"]: tool for tool in self.post("tools/list").json()["result"]["tools"]}

    def __call__(self, tool, **arguments):
        answer = self.post("tools/call", {"name": tool, "arguments": arguments}).json()
        if "error" in answer:
            raise Refused(answer["error"]["message"])
        if answer["result"].get("isError"):
            raise Refused(answer["result"]["content"][0]["text"])
        return answer["result"]["structuredContent"]

    def refusal(self, tool, **arguments):
        try:
            result = self(tool, **arguments)
        except Refused as refused:
            return str(refused)
        raise AssertionError(f"{tool} gave {result}")

    def listed(self, mailbox="support", **more):
        return self("list_messages", mailbox=mailbox, **more)["messages"]

    def newest(self, mailbox="support"):
        """As `source` and `get_message` take it."""
        return {"mailbox": mailbox, "message_id": self.listed(mailbox)[0]["message_id"]}
