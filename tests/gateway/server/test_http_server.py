import asyncio
import socket

import pytest
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse

from gateway.server import http_server

GET = b"GET / HTTP/1.1\r\nHost: x\r\n"
END = b"Connection: close\r\n\r\n"


async def echo(scope, receive, send):
    if scope["type"] == "http":
        request = Request(scope, receive)
        try:
            body = await request.body()
        except ClientDisconnect:
            return
        await asyncio.sleep(float(request.query_params.get("wait", 0)))
        await PlainTextResponse(f"<{request.client and request.client.host} {len(body)}>")(scope, receive, send)


def answer_to(raw, proxies=()):
    async def talk():
        stopping, listening = asyncio.Event(), socket.create_server(("127.0.0.1", 0))
        client = socket.create_connection(listening.getsockname())
        reader, writer = await asyncio.open_connection(sock=client)
        writer.write(raw)
        server = http_server.HttpServer(http_server.Front(echo, proxies))
        serving = asyncio.create_task(server.serve_until(stopping, listening))
        answer = await asyncio.wait_for(reader.read(), 30)
        writer.close()
        stopping.set()
        await serving
        return answer.decode()

    return asyncio.run(talk())


@pytest.mark.parametrize(
    ("proxies", "header", "client"),
    [
        ([], "Accept: */*", "127.0.0.1"),
        ([], "X-Forwarded-For: 10.1.2.3", None),
        ([], "Forwarded: for=10.1.2.3", None),
        (["10.0.0.0/8"], "X-Forwarded-For: 10.1.2.3", None),
        (["127.0.0.1/32"], "X-Real-IP: 10.1.2.3", None),
        (["127.0.0.1/32"], "X-Forwarded-For: 10.1.2.3", "10.1.2.3"),
        (["127.0.0.1/32"], "X-Forwarded-For: 10.1.2.3, 203.0.113.9", "203.0.113.9"),
    ],
)
def test_only_a_named_proxy_says_who_the_client_is(proxies, header, client):
    assert answer_to(GET + header.encode() + b"\r\n" + END, proxies).endswith(f"<{client} 0>")


def test_a_header_past_the_limit_is_refused():
    assert answer_to(GET + b"X: " + b"a" * http_server.MAX_HEADER_BYTES + b"\r\n" + END).startswith("HTTP/1.1 431")


def test_a_body_does_not_count_as_header():
    post = b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 300000\r\n"
    assert answer_to(post + b"\r\n" + bytes(300000) + post + END + bytes(300000)).count(" 300000>") == 2


@pytest.mark.parametrize("raw", [b"", GET, b"POST / HTTP/1.1\r\nContent-Length: 9\r\n\r\nabc"])
def test_a_client_that_stalls_is_dropped(monkeypatch, raw):
    monkeypatch.setattr(http_server, "HEADER_SECONDS", 0.1)
    monkeypatch.setattr(http_server, "IDLE_SECONDS", 0.1)
    assert answer_to(raw).startswith("HTTP/1.1 408")


def test_a_long_poll_is_not_idle(monkeypatch):
    monkeypatch.setattr(http_server, "IDLE_SECONDS", 0.05)
    assert answer_to(b"GET /?wait=0.2 HTTP/1.1\r\n" + END).startswith("HTTP/1.1 200")
