"""The first signoff.toml and its secret files, from a few answers."""

import json
import re
import secrets
import tomllib
from dataclasses import dataclass
from pathlib import Path

from gateway.admin import private_files
from gateway.config.values import domain_of
from gateway.loading.files import parse
from gateway.refusals import Conflict

SECRETS = "secrets"
_HOSTS = {
    "gmail": ("smtps://smtp.gmail.com", "imaps://imap.gmail.com"),
    "fastmail": ("smtps://smtp.fastmail.com", "imaps://imap.fastmail.com"),
}

_TEMPLATE = """\
# `signoff check` validates this file, and `signoff doctor` tries every connection in it.

[server]
database = "sqlite:///signoff.db"
secret = "file:secrets/server"
http = "127.0.0.1:8025"
{public_url}

# The gateway's own mailbox. It holds every approval code, so no agent and no other program may read it.
[approvals]
address = {approvals}
send = {approvals_send}
read = {approvals_read}

[people.{person}]
name = {name}
email = {approver}
roles = ["approver", "operator"]

[agents.assistant]
roles = ["agent"]
mailboxes = ["{box}"]

# The mailbox that the agent reads, and that approved replies leave from.
[mailboxes.{box}]
address = {mailbox}
send = {mailbox_send}
read = {mailbox_read}

# A new action starts in shadow mode, where nothing is sent; `signoff mode set` changes that.
[actions.send-reply]
target = "mail"
owner = "{person}"
risk = "medium"
requesters = ["agent"]
approvers = ["approver"]
ttl = "24h"
# What may run unasked, once the action has earned auto-within-limits: replies to a verified sender alone.
auto = {{ reply_only = true, per_hour = 20 }}
"""

_Table = dict[str, object]


@dataclass(frozen=True)
class Answers:
    provider: str  # gmail, microsoft365, fastmail, imap or local
    approvals: str
    mailbox: str
    approver: str
    name: str
    public_url: str | None = None
    smtp: str | None = None
    imap: str | None = None
    directory: str | None = None
    client_id: str | None = None

    @property
    def box(self) -> str:
        name = _key(self.mailbox)
        return "mail" if name == "approvals" else name  # In commands, `approvals` names the gateway's own.

    @property
    def person(self) -> str:
        return _key(self.approver)

    def wanted_secrets(self) -> dict[str, str]:
        """What each file under secrets/ is to hold."""
        if self.client_id:
            return {"client-secret": "the OAuth client's secret"}
        kind = "password" if self.provider == "imap" else "app password"
        accounts = {} if self.provider == "local" else {"approvals": self.approvals, "mailbox": self.mailbox}
        return {f"{account}-password": f"the {kind} of {address}" for account, address in accounts.items()}


def _key(address: str) -> str:
    return "-".join(re.findall("[a-z0-9]+", address.partition("@")[0].lower()))[:40] or "main"


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(inner)}" for key, inner in value.items()) + " }"
    return json.dumps(value, ensure_ascii=False)  # JSON's strings and lists are TOML's too.


def _connections(answers: Answers, account: str, address: str) -> tuple[_Table, _Table]:
    client = {"client_id": answers.client_id, "client_secret": f"file:{SECRETS}/client-secret"}
    if answers.provider == "local":
        read: _Table = {"listen": "127.0.0.1:2525"} if account == "approvals" else {"maildir": f"mail/{answers.box}"}
        return {"smtp": answers.smtp or "smtp://127.0.0.1:1025"}, read
    if answers.provider == "microsoft365":
        graph: _Table = {"graph": address, "oauth": {"provider": "microsoft", "directory": answers.directory, **client}}
        # Mail inside one tenant has no DKIM signature, so only Microsoft's own word can vouch for it.
        own = sorted({domain_of(answers.approvals), domain_of(answers.mailbox)})
        return graph, graph | {"trust": {"profile": "microsoft365", "internal_domains": own}}
    smtp, imap = _HOSTS.get(answers.provider, (answers.smtp, answers.imap))
    login: _Table = {"password": f"file:{SECRETS}/{account}-password"}
    if answers.client_id:
        login = {"oauth": {"provider": "google", **client, "refresh_token": f"file:{SECRETS}/{account}-token"}}
    return {"smtp": smtp} | login, {"imap": imap} | login


def config_text(answers: Answers) -> str:
    values: _Table = {name: getattr(answers, name) for name in ("approvals", "mailbox", "approver", "name")}
    for account, address in (("approvals", answers.approvals), ("mailbox", answers.mailbox)):
        values[f"{account}_send"], values[f"{account}_read"] = _connections(answers, account, address)
    public_url = '# public_url = "https://signoff.example.com"  # Without it, approvers answer by reply alone.'
    return _TEMPLATE.format(
        public_url=f"public_url = {_toml(answers.public_url)}" if answers.public_url else public_url,
        person=answers.person,
        box=answers.box,
        **{name: _toml(value) for name, value in values.items()},
    )


def require_absent(path: Path) -> None:
    if path.exists() or path.is_symlink():
        raise Conflict("init", f"{path} exists, and init replaces nothing; edit it, or name another with --config")


def write(path: Path, answers: Answers, given: dict[str, str]) -> list[Path]:
    """`given` has the wanted secrets; an empty one makes an empty file. Gives the files that were there, and stay."""
    text, folder = config_text(answers), path.parent / SECRETS
    parse(tomllib.loads(text), path.parent)
    contents = {"server": secrets.token_hex(32), **given}
    kept = [folder / name for name in contents if (folder / name).exists()]
    if clashing := [file for file in kept if given.get(file.name)]:
        raise Conflict("init", f"{clashing[0]} exists, and init replaces nothing; move it away, or give no new value")
    folder.mkdir(0o700, parents=True, exist_ok=True)
    for name, value in (contents | {".gitignore": "*"}).items():
        if not (folder / name).exists():
            private_files.create(folder / name, value and f"{value}\n")
    if answers.provider == "local":
        for part in ("cur", "new", "tmp"):
            (path.parent / "mail" / answers.box / part).mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(text)
    return kept
