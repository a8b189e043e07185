import pytest

from gateway.config.values import ConfigError
from gateway.loading.files import parse
from tests.support import configs

SMTP, IMAP = {"smtp": "smtps://smtp.example"}, {"imap": "imaps://imap.example"}
GOOGLE = {"provider": "google", "client_id": "c", "client_secret": "env:S", "refresh_token": "file:t"}
MAILERA = {"mailera": "mb_1", "key": "env:K"}


@pytest.mark.parametrize(
    ("keys", "problem"),
    [
        ({"send": {}}, "send: needs exactly one of smtp, graph, mailera"),
        ({"send": SMTP | MAILERA}, "send: needs exactly one"),
        ({"send": SMTP | {"user": "u"}}, "user needs password or oauth"),
        ({"send": SMTP | {"password": "hunter2"}}, "send.password: must be .env:NAME"),
        ({"send": SMTP | {"password": "env:P", "oauth": GOOGLE}}, "not both"),
        ({"send": SMTP | {"oauth": {"provider": "google", "client_id": "c"}}}, "Google needs"),
        ({"send": SMTP | {"oauth": GOOGLE | {"provider": "microsoft"}}}, "directory"),
        ({"send": SMTP | {"oauth": GOOGLE | {"token_url": "http://login.example"}}}, "must be https"),
        ({"send": SMTP | {"oauth": GOOGLE | {"clientid": "c"}}}, 'did you mean "client_id"'),
        ({"send": MAILERA | {"dkim": {"selector": "s", "key": "env:K"}}}, "dkim does not go with mailera"),
        ({"send": {"graph": "a@b.example"}}, "graph needs oauth"),
        ({"read": IMAP}, "imap needs password or oauth"),
        ({"read": {"imap": "imaps://imap.example/Archive", "password": "env:P"}}, "only the server"),
        ({"read": {"listen": "127.0.0.1:25"}}, "for the approvals mailbox"),
        ({"read": MAILERA, "send": MAILERA}, "two keys"),
    ],
)
def test_what_cannot_work_is_named(tmp_path, keys, problem):
    document = configs.document("sqlite:///x.db")
    document["mailboxes"]["support"] |= keys
    with pytest.raises(ConfigError, match=problem):
        parse(document, tmp_path)


@pytest.mark.parametrize("side", ["send", "read"])
def test_approvals_cannot_go_through_mailera(tmp_path, side):
    document = configs.document("sqlite:///x.db")
    document["approvals"][side] = MAILERA
    with pytest.raises(ConfigError, match="approvals: cannot use mailera"):
        parse(document, tmp_path)
