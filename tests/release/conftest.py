import contextlib
import time

import pytest
import time_machine

from tests.release.frozen import KEPT, Shop, Successor


@pytest.fixture
def successor(tmp_path, new_database):
    """A minute after the freeze, here and in every command. Its database is still empty."""
    then = KEPT["now"] + 60
    offset = then - time.time()
    with time_machine.travel(then), contextlib.closing(Successor(tmp_path, new_database(), offset)) as successor:
        yield successor


@pytest.fixture
def upgraded(successor):
    successor.take_over_database()
    return successor


@pytest.fixture
def restored(successor):
    successor.cli("restore", "old-backup.db")
    return successor


@pytest.fixture
def shop():
    """Name it first among a test's fixtures, so that the server has stopped before the port is given up."""
    with contextlib.closing(Shop.when_free()) as shop:
        yield shop
