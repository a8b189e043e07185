"""A command that is run with the wrong secret."""

import json

import pytest

WRONG = "w" * 64


@pytest.fixture
def run(live):
    def run(*words, secret=None):
        usual, live.env = live.env, live.env | ({"SIGNOFF_SECRET": secret} if secret else {})
        done, live.env = live.run(*words), usual
        return done

    return run


def test_it_can_pause_but_seals_and_signs_nothing(run):
    assert run("key", "create", "helpdesk").returncode == 0
    assert run("pause", secret=WRONG).returncode == 0
    for words in (("console", "alice"), ("serve",)):
        refused = run(*words, secret=WRONG)
        assert refused.returncode == 2
        assert "depends on another secret" in refused.stderr
    listed = json.loads(run("secret", "status", "--json", secret=WRONG).stdout)["secrets"]
    assert [(each["current"], each["in_use"]) for each in listed] == [(True, False), (False, True)]
    assert json.loads(run("audit", "verify", "--json").stdout)["valid"]
