from pathlib import Path

import pytest

from gateway.config.values import ConfigError
from gateway.loading import checks
from gateway.loading.files import parse
from tests.support import configs

WORKFLOW = {"mailbox": "support", "action": "send-reply", "owner": "alice"}
WORKFLOW["model"] = {"url": "https://model.example/v1", "name": "m"}


def config_with(**workflows):
    document = configs.document("sqlite:///x.db") | {"workflows": workflows}
    document["mailboxes"]["support"]["read"] = {"maildir": "support"}
    return parse(document, Path())


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"action": "send-repy"}, 'workflows.w.action: .* did you mean "send-reply"'),
        ({"mailbox": "suport"}, 'workflows.w.mailbox: .* did you mean "support"'),
        ({"mailbox": "payroll"}, "has no read"),
        ({"owner": "dan"}, "belongs to the tenant rival"),
        ({"match": {"subjct": ["x"]}}, 'did you mean "subject"'),
        ({"anyone": True, "senders": ["finance"]}, "leave senders out"),
        ({"model": {"url": "http://model.example/v1", "name": "m"}}, "must be https"),
    ],
)
def test_errors_name_the_key(change, problem):
    with pytest.raises(ConfigError, match=problem):
        config_with(w=WORKFLOW | change)


def test_warnings_for_workflows_that_would_never_ask():
    assert list(checks.workflow_warnings(config_with(w=WORKFLOW | {"anyone": True}))) == []
    no_senders, shadowed = checks.workflow_warnings(config_with(w=WORKFLOW, x=WORKFLOW | {"anyone": True}))
    assert "no person holds agent" in no_senders
    assert "workflows.w comes first" in shadowed
