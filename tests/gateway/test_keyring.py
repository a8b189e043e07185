import string

import pytest

from gateway.config.values import ConfigError
from gateway.keyring import Keyring

OLD, ROTATED, NEW = Keyring(["old"]), Keyring(["new", "old"]), Keyring(["new"])


def test_a_token_has_one_spelling_and_one_purpose():
    token = NEW.token("link", "value")
    spellings = [token[:-1] + last for last in string.printable] + [f"{token}=", f"{token[:-5]} {token[-5:]}"]
    assert [each for each in spellings if NEW.read_token("link", each)] == [token]
    assert NEW.read_token("cookie", token) is None


def test_an_earlier_secret_verifies_and_opens_only_while_it_is_listed():
    signature, token, sealed = OLD.sign("verdict", [1]), OLD.token("link", 1), OLD.seal(b"mail")
    assert [ring.verifies("verdict", [1], signature) for ring in (ROTATED, NEW)] == [True, False]
    assert [ring.read_token("link", token) for ring in (ROTATED, NEW)] == [1, None]
    assert ROTATED.unseal(sealed) == b"mail"
    with pytest.raises(ConfigError):
        NEW.unseal(sealed)
