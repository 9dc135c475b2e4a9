"""The checks of Host and Origin, against servers on loopback that these tests start."""

import asyncio
import shutil
from contextlib import suppress
from dataclasses import replace

import httpx
import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route
from support import FIXTURES, quick_cli

from arena import InputError
from arena.web.server import Listener, listening

SECRET = "the run's contents"
APP = Starlette(routes=[Route("/", lambda _: PlainTextResponse(SECRET), methods=["GET", "POST"])])


def ask(requests, *, names=(), as_if_bound_to="127.0.0.1"):
    """Each request is a method and headers, in which PORT stands for the server's."""

    async def exchange():
        with listening("127.0.0.1", 0, names) as listener:
            port = str(listener.socket.getsockname()[1])
            server = asyncio.create_task(replace(listener, host=as_if_bound_to).serve(APP))
            async with httpx.AsyncClient(trust_env=False, verify=False) as client:
                replies = [
                    await client.request(
                        method,
                        listener.url,
                        headers={name: text.replace("PORT", port) for name, text in sent.items()},
                    )
                    for method, sent in requests
                ]
            server.cancel()
            with suppress(asyncio.CancelledError):
                await server
        return replies

    return asyncio.run(exchange())


def served(requests, **options):
    replies = ask(requests, **options)
    assert all((r.status_code, r.text == SECRET) in ((200, True), (403, False)) for r in replies)
    return [reply.status_code == 200 for reply in replies]


def hosts(*names):
    return [("GET", {"host": name}) for name in names]


def test_only_this_machines_names_are_served():
    own = hosts("127.0.0.1:PORT", "localhost:PORT", "LOCALHOST", "[::1]:PORT")
    others = hosts(
        "other.example:PORT", "localhost.other.example", "127.0.0.1.other.example", "192.0.2.1", "["
    )
    assert served(own + others) == [True] * len(own) + [False] * len(others)


def test_a_name_can_be_allowed():
    requests = [
        *hosts("Lab.example:PORT", "sub.lab.example"),
        ("POST", {"origin": "https://lab.example"}),
        ("POST", {"origin": "https://lab.example.other.example"}),
    ]
    assert served(requests, names=["lab.example"]) == [True, False, True, False]


def test_a_public_server_takes_any_address_but_no_unknown_name():
    requests = hosts("192.0.2.1:PORT", "other.example:PORT")
    assert served(requests, as_if_bound_to="0.0.0.0") == [True, False]


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_other_origins_are_refused(method):
    origins = ["http://127.0.0.1:PORT", "http://other.example", "http://127.0.0.1:1", "null"]
    assert served([(method, {"origin": each}) for each in origins]) == [True, False, False, False]


def test_another_site_may_link_but_not_post():
    headers = {"sec-fetch-site": "cross-site"}
    assert served([("GET", headers), ("POST", headers)]) == [True, False]


def test_pages_and_refusals_forbid_framing_and_foreign_scripts():
    for reply in ask(hosts("localhost", "other.example")):
        policy = reply.headers["content-security-policy"]
        assert "frame-ancestors 'none'" in policy and "script-src 'self';" in policy
        assert reply.headers["x-content-type-options"] == "nosniff"


def test_the_viewer_listens_on_loopback_and_warns_when_others_can_reach_it(monkeypatch):
    bound = []

    async def note(listener, app):
        bound.append(listener.socket.getsockname()[0])

    monkeypatch.setattr(Listener, "serve", note)
    run = shutil.copytree(FIXTURES / "runs/format-4", "run")
    assert "Anyone" not in quick_cli("view", run, "--port", 0).stderr
    assert "Anyone" in quick_cli("view", run, "--port", 0, "--allow-host", "lab.example").stderr
    assert bound == ["127.0.0.1"] * 2


def test_a_taken_port_and_a_malformed_name_are_explained():
    with listening("", 0) as listener:
        address, port = listener.socket.getsockname()
        assert address == "127.0.0.1"
        with pytest.raises(InputError, match="another --port"), listening(address, port):
            pass
    with (
        pytest.raises(InputError, match="bare name"),
        listening(address, 0, ["http://lab.example"]),
    ):
        pass
