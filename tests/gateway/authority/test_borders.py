"""A reviewer who has read the kernel has read every place that can do these things. import-linter holds the rest."""

import ast
import re
from pathlib import Path

import pytest

import gateway
from gateway.authority import events
from gateway.store.transaction import Event

ROOT = Path(gateway.__file__).parent
SOURCES = {str(file.relative_to(ROOT)): file.read_text("utf-8") for file in ROOT.rglob("*.py")}


def functions_that_call(name):
    return {
        f"{path}:{function.name}"
        for path, source in SOURCES.items()
        if name.rpartition(".")[2] in source
        for function in ast.walk(ast.parse(source))
        if isinstance(function, ast.FunctionDef | ast.AsyncFunctionDef)
        for call in ast.walk(function)
        if isinstance(call, ast.Call) and ast.unparse(call.func) == name
    }


@pytest.mark.parametrize(
    ("made", "maker"),
    [
        ("Version", "authority/versions.py:judge"),
        ("Grant", "authority/grants.py:issue"),
        ("ApprovalRecord", "authority/decisions.py:_record"),
        ("Execution", "authority/claiming.py:_note_execution"),
        ("Claim", "authority/claiming.py:_start"),
        ("Passkey", "authority/credentials.py:add"),
        ("Store", "wiring.py:new_store"),
    ],
)
def test_each_of_these_has_one_maker(made, maker):
    assert functions_that_call(made) == {maker}


def test_only_the_kernel_moves_a_request():
    assert {place.partition("/")[0] for place in functions_that_call("lifecycle.move")} == {"authority"}


def test_only_the_sender_runs_a_target():
    assert functions_that_call("target.run") == {"delivery/sender.py:_run"}


def test_no_code_compares_the_name_of_a_kind_of_target():
    comparison = re.compile(r"""target(?:["']\])? (?:[=!]= |(?:not )?in [(\[{])["'](?:mail|webhook|caller)["']""")
    packages = [ROOT, ROOT.parent / "outbound"]
    files = [file for package in packages for kind in ("py", "html", "txt") for file in package.rglob(f"*.{kind}")]
    assert comparison.search('content["target"] == "mail"')
    assert [str(file) for file in files if comparison.search(file.read_text("utf-8"))] == []


def test_every_event_is_emitted_by_the_kernel_and_heard_by_a_listener():
    kinds = [each for each in vars(events).values() if isinstance(each, type) and issubclass(each, Event)]
    listeners = SOURCES["notices/listening.py"] + SOURCES["measures/listening.py"]
    for name in (kind.__name__ for kind in kinds if not kind.__subclasses__()):
        assert {place.partition("/")[0] for place in functions_that_call(f"events.{name}")} == {"authority"}
        assert f"case events.{name}(" in listeners
