import json
import logging

import pytest

from gateway.server.logs import JsonLines


def line(name, message, *args, error=None, **extra):
    exc_info = error and (type(error), error, error.__traceback__)
    record = logging.getLogger(name).makeRecord(name, logging.ERROR, "f.py", 1, message, args, exc_info, extra=extra)
    return JsonLines().format(record)


@pytest.mark.parametrize("library", ["httpx", "mail.log", "uvicorn.error", "asyncio", "mcp.server"])
def test_a_librarys_words_are_left_out(library):
    assert "Plum" not in line(library, "Plum jam: %s", "Plum jam", detail="Plum jam")


def test_an_exception_gives_its_kind_and_place_and_not_its_text():
    try:
        try:
            int("Plum jam")
        except ValueError as error:
            raise RuntimeError("Plum jam") from error
    except RuntimeError as error:
        text = line("gateway.x", "failed", error=error, request_id="req_1")
    assert "Plum" not in text
    assert [each["type"] for each in json.loads(text)["errors"]] == ["RuntimeError", "ValueError"]
    assert "test_logs.py" in text
    assert json.loads(text)["request_id"] == "req_1"


@pytest.mark.parametrize(
    "secret", ["so-k7q2-m9xd-4tpa-w3hc", "sok_0a1b_ffee", "whsec_MDEy", "https://x.example/a/Imd.yYW", "Bearer abc"]
)
def test_what_another_server_quotes_back_is_hidden(secret):
    text = line("gateway.x", "delayed: %s", f"451 blocked {secret} today\nsecond line")
    assert secret not in text
    assert "\n" not in text
    assert json.loads(text)["message"].endswith("[hidden] today\nsecond line")
