"""The table of guards still names code and tests that exist. `make test-guards` removes each guard, which is slow."""

import ast
from pathlib import Path

import pytest

from tests.guards.table import GUARDS

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("guard", GUARDS, ids=lambda guard: guard.name)
def test_a_guard_stands_once_and_can_be_removed(guard):
    source = (ROOT / "gateway" / guard.file).read_text("utf-8")
    assert source.count(guard.code) == 1
    assert ast.dump(ast.parse(source.replace(guard.code, guard.without))) != ast.dump(ast.parse(source))
    assert all((ROOT / "tests/gateway" / path).exists() for path in guard.tests.split())


def test_every_promise_has_guards():
    assert {guard.promise for guard in GUARDS} == set(range(1, 11))
