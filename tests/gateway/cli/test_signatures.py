import json

import pytest
import tomli_w
from typer.testing import CliRunner

from gateway.cli.main import app
from gateway.refusals import Invalid
from gateway.replies import standing_text

BLOCK = "田中アリス\n株式会社アクメ サポート部\nTEL: 03-1234-5678"


def test_an_operator_can_add_a_signature_and_forget_it(desk):
    def signatures(*options):
        words = ["signatures", "alice", "--json", "--config", str(desk.folder / "signoff.toml"), *options]
        return json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)["signatures"]

    def state_after(text):
        request = desk.propose()
        for _ in range(2):
            desk.answer(desk.ask(request), text)
        return desk.state(request)

    (desk.start().folder / "signoff.toml").write_text(tomli_w.dumps(desk.config))
    (desk.folder / "block.txt").write_text(f"{BLOCK}\n", "utf-8-sig", newline="\r\n")
    assert state_after(f"承認します。\n\n{BLOCK}") == "pending"
    assert signatures("--add", str(desk.folder / "block.txt")) == [BLOCK]
    assert state_after(f"承認します。\n\n{BLOCK}") == "succeeded"
    assert state_after(f"承認します。\nただし明日以降\n\n{BLOCK}") == "pending"
    assert signatures("--forget") == []
    assert state_after(f"承認します。\n\n{BLOCK}") == "pending"


@pytest.mark.parametrize(("text", "cause"), [(" \n--\n", "text of 1 to"), ("Acme\0", "NUL")])
def test_what_is_no_text_is_refused(desk, text, cause):
    with pytest.raises(Invalid, match=cause):
        desk.start().write(standing_text.vouch_for, "alice", text, "operator:test")
