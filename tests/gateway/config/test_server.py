import pytest
from pydantic import ValidationError

from gateway.config.server import Server


def server(**keys):
    return Server.model_validate({"secret": "env:SIGNOFF_SECRET"} | keys)


@pytest.mark.parametrize("path", ["/承認", "/x%20y", "/x/../y", "//x", "/x;y", "/v1/", "/a", "/x?", "/x#"])
def test_a_public_url_under_which_links_would_not_open_is_refused(path):
    with pytest.raises(ValidationError, match="public_url"):
        server(public_url=f"https://acme.example{path}")


@pytest.mark.parametrize(
    ("keys", "url"),
    [
        ({"public_url": "https://acme.example/v1/sign-off_2.0/"}, "https://acme.example/v1/sign-off_2.0"),
        ({"http": "0.0.0.0:80"}, "http://127.0.0.1:80"),
        ({"http": "[::]:80"}, "http://[::1]:80"),
    ],
)
def test_where_clients_are_sent(keys, url):
    assert server(**keys).url == url
