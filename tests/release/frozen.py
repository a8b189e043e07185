"""What release 0.1 left in tests/fixtures/release_0_1, and today's `signoff` command in its place."""

import contextlib
import json
import os
import shutil
import tarfile
import tomllib
from pathlib import Path

import httpx
import sqlalchemy as sa
from alembic import command, config
from cryptography.hazmat.primitives.serialization import load_der_private_key

from gateway.rehearsal.phone import Mail
from tests.support.authenticator import Authenticator
from tests.support.graph import Graph
from tests.support.live import Live, until
from tests.support.models import ScriptedModel
from tests.support.receiver import Receiver
from tests.support.sign_in_service import SignInService

ROOT = Path(__file__).parents[2]
FIXTURE = ROOT / "tests/fixtures/release_0_1"
(FIRST_MIGRATION,) = ROOT.glob("gateway/**/versions/0001_*.py")

KEPT = json.loads((FIXTURE / "kept.json").read_text("utf-8"))
REQUESTS = KEPT["requests"]
with tarfile.open(FIXTURE / "stored.tar.xz") as _archive:
    STORED = {entry.name: _archive.extractfile(entry).read() for entry in _archive}


def old_mail(name, to="alice"):
    """A mail that release 0.1 sent, with its code, link and check number."""
    return Mail([f"{to}@acme.example"], STORED[f"mails/{name}.eml"])


def old_passkey(person):
    device, kept = Authenticator("http://localhost:8025"), KEPT["passkeys"][person]
    device.raw_id, device.key = bytes.fromhex(kept["id"]), load_der_private_key(bytes.fromhex(kept["key"]), None)
    return device


@contextlib.contextmanager
def connected(url):
    engine = sa.create_engine(url.replace("postgresql://", "postgresql+psycopg://"), poolclass=sa.NullPool)
    with engine.begin() as connection:
        yield connection


def tables_of(connection):
    """As the database describes them, parents first. The gateway's own definitions play no part."""
    schema = sa.MetaData()
    schema.reflect(connection)
    return [table for table in schema.sorted_tables if table.name != "alembic_version"]


def all_rows(url):
    with connected(url) as connection:
        return {
            table.name: [dict(row) for row in connection.execute(table.select()).mappings()]
            for table in tables_of(connection)
        }


class Shop(Receiver):
    """The receiver of the old webhooks. Its port is fixed, because a version's hash covers the URL."""

    def server_bind(self):
        self.server_address = ("127.0.0.1", 24801)
        super().server_bind()

    @classmethod
    def when_free(cls):
        """Tests that run side by side take turns."""

        def bound():
            with contextlib.suppress(OSError):
                return cls()

        return until(bound, "the port 24801 to be free", 300)


class Successor(Live):
    """Today's gateway with the old config, secrets and Maildir. Only the addresses of the servers around it differ."""

    def __init__(self, folder, database, clock_offset):
        super().__init__(folder, database)
        self.database, self.keys = database, dict(KEPT["keys"])
        search_path = [str(Path(__file__).with_name("clock")), str(ROOT)]
        self.env |= {"PYTHONPATH": os.pathsep.join(search_path), "SIGNOFF_TEST_CLOCK_OFFSET": str(clock_offset)}
        self.callbacks, self.orders, self.model, self.sign_in = Receiver(), Receiver(), ScriptedModel(), SignInService()
        self.sign_in.refresh_tokens = {KEPT["refresh_token"]}
        self.graph = Graph(self.sign_in, "billing@acme.example")
        self._clients = []
        self.config = self._old_config(self.config)
        self._put_files()

    def _old_config(self, local):
        old = tomllib.loads((FIXTURE / "signoff.toml").read_text("utf-8"))
        old["server"] |= {key: local["server"][key] for key in ("database", "http", "dns")}
        old["approvals"] |= {key: local["approvals"][key] for key in ("send", "read")}
        old["mailboxes"]["support"]["send"] = local["mailboxes"]["support"]["send"]
        billing = old["mailboxes"]["billing"]["send"]
        billing["url"] = f"{self.graph.url}/v1.0"
        billing["oauth"] |= {key: url for key, url in self.sign_in.table().items() if key.endswith("_url")}
        old["agents"]["shop"]["callback"]["url"] = f"{self.callbacks.url}/changes"
        old["actions"]["refund"]["state"]["url"] = f"{self.orders.url}/orders/{{resource}}"
        old["workflows"]["answers"]["model"] = self.model.settings
        return old

    def _put_files(self):
        for secret in FIXTURE.glob("*.secret"):
            shutil.copy(secret, self.folder)
        for name in ("signoff.db", "backup.db"):
            (self.folder / f"old-{name}").write_bytes(STORED[name])
        for folder in ("support", "support/.Sent", "support/.Drafts"):
            for part in ("new", "cur", "tmp"):
                (self.folder / folder / part).mkdir(parents=True)
        for name, mail in KEPT["maildir"].items():
            (self.folder / name).write_bytes(mail["raw"].encode())
            os.utime(self.folder / name, (mail["at"], mail["at"]))

    def old_rows(self, name):
        return all_rows(f"sqlite:///{self.folder}/old-{name}")

    def take_over_database(self):
        """The database is left at schema 0001, for the first command to migrate."""
        if self.database.startswith("sqlite:///"):
            Path(self.database.removeprefix("sqlite:///")).write_bytes(STORED["signoff.db"])
            return
        rows = self.old_rows("signoff.db")
        with connected(self.database) as connection:
            settings = config.Config(attributes={"connection": connection})
            settings.set_main_option("script_location", str(FIRST_MIGRATION.parents[1]))
            command.upgrade(settings, "0001")
            for table in tables_of(connection):
                for row in rows[table.name]:  # An explicit None would become JSON's null.
                    connection.execute(table.insert(), {key: value for key, value in row.items() if value is not None})

    def serve(self):
        return self.start(mode=None)

    def client(self):
        """For `Browser`. Like a proxy, it passes the old `public_url` on to the port that the server has now."""

        def pass_on(request):
            request.url = request.url.copy_with(host="127.0.0.1", port=httpx.URL(self.url).port)

        hooks = {"request": [pass_on]}
        client = httpx.Client(base_url=self.url, event_hooks=hooks, follow_redirects=True, trust_env=False, timeout=30)
        self._clients.append(client)
        return client

    def select(self, query, **values):
        with connected(self.database) as connection:
            return [tuple(row) for row in connection.execute(sa.text(query), values)]

    def states(self):
        """By the names in the fixture."""
        listed = {each["id"]: each["state"] for each in self.cli("requests", "list", "--json")["requests"]}
        return {name: listed[request["id"]] for name, request in REQUESTS.items()}

    def close(self):
        super().close()
        for part in (self.callbacks, self.orders, self.model, self.sign_in, self.graph, *self._clients):
            part.close()
