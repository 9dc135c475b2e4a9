"""A study behind nginx, and clients that send too much."""

import socket
from collections import Counter
from urllib.parse import urlsplit

import httpx
import pytest
from proxying import NGINX, https_proxy
from studying import Person, listed, study
from support import replies_of

import arena

needs_nginx = pytest.mark.skipif(not NGINX, reason="needs nginx")


def from_address(number, trust):
    return {"transport": httpx.HTTPTransport(local_address=f"127.0.0.{number}", verify=trust)}


@needs_nginx
@pytest.mark.parametrize("path", ["/", "/lab/study-1/"])
def test_it_works_behind_an_https_proxy(path):
    with study(["wagering", "revision"], each=2) as own, https_proxy(own, path) as (url, trust):
        ann = Person(url, "ann", verify=trust, headers={"Origin": url.removesuffix(path)})
        pages = ann.join().finish().pages
        assert all(str(page.url).startswith(url) for page in pages)
        assert [cookie.secure for cookie in ann.client.cookies.jar] == [True]
        assert ann.client.get(f"{url}drafts.js").status_code == 200
        assert ann.client.post(url, headers={"Origin": "https://other.example"}).status_code == 403
    assert listed()["ann"]["code"] in pages[-1].text and len(replies_of(arena.load("run"))) == 8


@needs_nginx
def test_a_flood_is_refused_and_others_go_on(monkeypatch):
    monkeypatch.setattr("arena.web.limits.monotonic", lambda: 0)
    with study("wagering", each=40, limit=40) as own, https_proxy(own) as (url, trust):
        # These two share an address with the visitor who floods.
        ann, eve = (Person(url, name, **from_address(2, trust)).join() for name in ("ann", "eve"))
        with httpx.Client(trust_env=False, **from_address(2, trust)) as visitor:
            disguises = ({"X-Forwarded-For": f"192.0.2.{n % 250}"} for n in range(1100))
            statuses = Counter(visitor.get(url, headers=each).status_code for each in disguises)
            assert 990 < statuses[200] < 1000 and statuses.keys() == {200, 429}
        reloads = [eve.client.get(url) for _ in range(100)]
        assert Counter(each.status_code for each in reloads)[429] >= 40
        assert reloads[-1].headers["retry-after"] and "Wait ten seconds" in reloads[-1].text

        ann.finish()
        Person(url, "bob", **from_address(3, trust)).join().finish()
        monkeypatch.setattr("arena.web.limits.monotonic", lambda: 10)
        assert eve.answer().pages[-1].heading == "Question 2 of 40"
    counts = replies_of(arena.load("run")).groupby("participant").size().to_dict()
    assert counts == {"ann": 40, "bob": 40, "eve": 1}


def test_one_address_cannot_join_without_end(monkeypatch):
    monkeypatch.setattr("arena.web.limits.monotonic", lambda: 0)
    with study("wagering", each=1, limit=1) as url, httpx.Client(trust_env=False) as client:
        bot = Person(url, "bot")
        consent = bot.get(participant="bot").hidden | {"_action": "consent"}
        (cookie,) = bot.client.cookies
        joins = [
            client.post(
                f"{url}?participant=b{n}", data=consent, headers={"Cookie": f"{cookie}={n}"}
            )
            for n in range(305)
        ]
    assert Counter(each.status_code for each in joins) == {303: 300, 429: 5}


@pytest.mark.parametrize(
    "rest",
    [
        b"Content-Length: 1000000000\r\n\r\n",
        b"Transfer-Encoding: chunked\r\n\r\n" + (b"4000\r\n" + b"x" * 0x4000 + b"\r\n") * 7,
        b"Content-Length: 1200\r\n\r\n" + b"a=1&" * 300,
    ],
    ids=["declared", "chunked", "fields"],
)
def test_an_oversized_body_is_refused_before_its_end(rest):
    with study("wagering", each=1, limit=1) as url:
        with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=20) as client:
            client.sendall(b"POST / HTTP/1.1\r\nHost: 127.0.0.1\r\n" + rest)
            assert client.recv(12) == b"HTTP/1.1 413"
        ann = Person(url, "ann")
        assert ann.client.get(url, params={"participant": "x", "a": "y" * 2000}).status_code == 414
        assert "finished" in ann.join().finish().pages[-1].heading
