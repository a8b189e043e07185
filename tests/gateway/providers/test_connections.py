"""The tables that lead from the config to a provider, and what each provider says about itself."""

import subprocess
import sys

import pytest
import tomli_w

from gateway.config.mailboxes import Read, Send, Way
from gateway.providers import connections
from gateway.providers.interface import Account, Context, SendingProvider
from gateway.targets.known import TARGET_KINDS
from tests.support import configs

GOOGLE = {"provider": "google", "client_id": "c", "client_secret": "env:S", "refresh_token": "env:T"}
APPLICATION = {"provider": "microsoft", "directory": "acme.example", "client_id": "c", "client_secret": "env:S"}
PERSON = APPLICATION | {"refresh_token": "env:T"}
SMTP, IMAP = {"smtp": "smtp://127.0.0.1"}, {"imap": "imap://127.0.0.1"}
GRAPH = {"graph": "support@acme.example", "oauth": PERSON}
MAILERA = {"mailera": "mb_1", "key": "env:K", "url": "http://127.0.0.1"}
SEND = {Way.SMTP: SMTP, Way.GRAPH: GRAPH, Way.MAILERA: MAILERA}
READ = {Way.MAILDIR: {"maildir": "m"}, Way.IMAP: IMAP | {"password": "env:P"}, Way.GRAPH: GRAPH, Way.MAILERA: MAILERA}


def provider_of(table, mailbox="support"):
    find = connections.sending_provider if isinstance(table, Send) else connections.reading_provider
    account = Account(key="KEY", mailbox=mailbox, address="support@acme.example", table=table)
    return find(table)(account, Context(store=None, http=None))


def test_every_way_and_every_kind_that_signoff_runs_has_a_row():
    assert connections.SENDING.keys() == Send.WAYS.keys()
    assert connections.READING.keys() == Read.WAYS.keys() - {Way.LISTEN}
    others = {name for name, kind in TARGET_KINDS.items() if not (kind.sends_mail or kind.is_run_by_requester)}
    assert connections.TARGET_BUILDERS.keys() == others


@pytest.mark.parametrize("way", connections.READING)
def test_the_config_knows_which_ways_have_folders(way):
    read = Read.model_validate(READ[way])
    assert read.writes_folders == (provider_of(read).folder("Drafts") is not None)


@pytest.mark.parametrize("way", connections.SENDING)
def test_the_config_knows_which_ways_can_send_notices(way):
    send = Send.model_validate(SEND[way])
    assert send.carries_whole_mails == (connections.sending_provider(send).transport is not SendingProvider.transport)


@pytest.mark.parametrize(
    ("model", "table", "mailbox", "scopes"),
    [
        (Send, SMTP | {"oauth": GOOGLE}, "support", "https://mail.google.com/"),
        (Read, IMAP | {"oauth": GOOGLE}, "support", "https://mail.google.com/"),
        (Send, SMTP | {"oauth": PERSON}, "support", "https://outlook.office.com/SMTP.Send offline_access"),
        (Read, IMAP | {"oauth": PERSON}, "support", "https://outlook.office.com/IMAP.AccessAsUser.All offline_access"),
        (Read, IMAP | {"oauth": APPLICATION}, "support", "https://outlook.office365.com/.default"),
        (Read, IMAP | {"oauth": PERSON | {"scope": "one two"}}, "support", "one two"),
        (Read, GRAPH, "support", "https://graph.microsoft.com/Mail.Read offline_access"),
        (Send, GRAPH, None, "https://graph.microsoft.com/Mail.Send offline_access"),
        (Send, GRAPH | {"oauth": APPLICATION}, "support", "https://graph.microsoft.com/.default"),
    ],
)
def test_each_account_asks_for_the_fewest_scopes(model, table, mailbox, scopes):
    provider = provider_of(model.model_validate(table), mailbox)
    assert provider.oauth_scopes(provider.account, provider.account.table.oauth) == scopes.split()


@pytest.mark.parametrize(
    ("table", "files_itself"),
    [
        (SMTP, False),
        (SMTP | {"file_sent": False}, True),
        ({"smtp": "smtps://smtp.gmail.com"}, True),
        ({"smtp": "smtps://smtp.gmail.com", "file_sent": True}, False),
        ({"smtp": "smtps://smtp-relay.gmail.com"}, False),
        ({"smtp": "smtp://smtp.office365.com"}, True),
        ({"smtp": "smtps://smtp.fastmail.com"}, False),
        (GRAPH, True),
        (MAILERA, True),
    ],
)
def test_who_files_sent_mail(table, files_itself):
    send = Send.model_validate(table)
    assert connections.sending_provider(send).files_sent_itself(send) == files_itself


def test_advice_names_no_key_that_the_way_does_not_take():
    cause = "certificate verify failed"
    assert "KEY.ca" in provider_of(Send.model_validate(SMTP)).mend("KEY", cause)
    assert "KEY.ca" not in provider_of(Send.model_validate(GRAPH)).mend("KEY", cause)


def modules_after(code, *arguments):
    program = f"import sys; {code}; print(*sys.modules)"
    return subprocess.run([sys.executable, "-c", program, *arguments], capture_output=True, check=True).stdout.split()


@pytest.mark.parametrize(("send", "imports_sdk"), [(SMTP, False), (MAILERA, True)])
def test_only_a_config_with_mailera_imports_the_mcp_sdk(tmp_path, send, imports_sdk):
    document = configs.document("sqlite:///x.db")
    document["mailboxes"]["support"]["send"] = send
    (tmp_path / "signoff.toml").write_text(tomli_w.dumps(document))
    code = (
        "from pathlib import Path; from gateway.loading.files import load; "
        "from gateway.providers.connections import import_providers; import_providers(load(Path(sys.argv[1])))"
    )
    assert (b"mcp" in modules_after(code, tmp_path / "signoff.toml")) == imports_sdk


def test_check_and_init_import_no_database_and_no_mail_library():
    modules = modules_after("import gateway.cli.setup, gateway.cli.init")
    assert {b"sqlalchemy", b"httpx", b"aiosmtplib", b"imapclient", b"mcp"}.isdisjoint(modules)
