"""What every command has in common: the list in `--help`, and errors without a traceback."""

import os
import subprocess

import pytest
import typer
from typer.testing import CliRunner

from gateway.cli.commands import SECTIONS, declared_in
from gateway.cli.main import app
from tests.support.live import SIGNOFF


@pytest.fixture
def signoff(tmp_path):
    def run(*words, **variables):
        env = os.environ | {"SIGNOFF_CONFIG": str(tmp_path / "signoff.toml"), "PYTHONUTF8": "1"} | variables
        done = subprocess.run([SIGNOFF, *words], cwd=tmp_path, env=env, capture_output=True, encoding="latin-1")
        return done.returncode, done.stdout + done.stderr

    assert (
        CliRunner().invoke(app, ["init", "--name", "田中", "--config", str(tmp_path / "signoff.toml")]).exit_code == 0
    )
    return run


def test_help_lists_every_command_once_and_on_one_line():
    listed = [(name, each.summary) for commands in SECTIONS.values() for name, each in commands.items()]
    assert sorted(name for name, _ in listed) == sorted(typer.main.get_command(app).commands)
    shown = [line.split(None, 1) for line in CliRunner().invoke(app, ["--help"]).stdout.splitlines()]
    assert all(list(row) in shown for row in listed)


def test_what_the_terminal_cannot_show_is_spelled_out(signoff):
    assert signoff("pause", "--reason", "返金")[0] == 0
    status, text = signoff("mode", "show", PYTHONIOENCODING="latin-1")
    assert status == 0
    assert r"\u8fd4\u91d1" in text


def test_an_argument_in_another_encoding_is_named(signoff):
    status, text = signoff("pause", "--reason", b"caf\xe9")
    assert status == 2
    assert "is not utf-8 text" in text


def test_a_file_that_cannot_be_written_is_named(signoff):
    assert signoff("secret", "new", "secrets/server") == (1, "signoff: secrets/server: File exists\n")


def test_a_database_that_is_none_is_named(signoff, tmp_path):
    (tmp_path / "signoff.db").write_text("Dear diary, " * 20)
    status, text = signoff("pause")
    assert status == 1
    assert "server.database" in text
    assert "not a database" in text


def test_a_password_in_a_broken_database_url_is_not_repeated(signoff, tmp_path):
    config = tmp_path / "signoff.toml"
    config.write_text(config.read_text().replace("sqlite:///signoff.db", "postgresql://me:hunter2/x@127.0.0.1/db"))
    status, text = signoff("check")
    assert status == 2
    assert "server.database" in text
    assert "hunter2" not in text


def test_no_new_database_is_made_over_the_log_of_one_that_is_away(signoff, tmp_path):
    (tmp_path / "signoff.db-wal").write_text("the newest commits")
    status, text = signoff("mode", "show")
    assert status == 2
    assert "is gone" in text
    assert not (tmp_path / "signoff.db").exists()


@pytest.mark.parametrize("name", ["requests", "mode", "audit"])
def test_a_group_in_several_modules_offers_all_that_they_declare(name):
    (entry,) = [section[name] for section in SECTIONS.values() if name in section]
    declared = list(declared_in(entry.module)[name].commands)
    for module in set(entry.subcommands.values()) - {entry.module}:
        declared += declared_in(module)
    offered = typer.main.get_command(app).commands[name].commands
    assert sorted(command.name for command in offered.values()) == sorted(declared)
    assert "No such command" in CliRunner().invoke(app, [name, "absent"]).stderr
