"""A study in a thread of the test's process, and participants who take it over HTTP."""

import asyncio
import csv
import random
import threading
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path

import httpx
import uvicorn

from arena.options import gather_options
from arena.study.design import design_study
from arena.study.session import open_study
from arena.study.site import study_app
from arena.web.server import Guard, listening


@contextmanager
def study(task, out="run", *, each=None, code=None, **options):
    """Gives its address. It saves the seconds that the command takes to start."""
    design = design_study(gather_options(None, tasks=[task], out=out, **options), each, None, code)
    servers, ready = [], threading.Event()

    async def serve(socket):
        try:
            async with open_study(design) as running:
                app = Guard(study_app(running), "127.0.0.1", ())
                servers.append(uvicorn.Server(uvicorn.Config(app, log_level="error", ws="none")))
                ready.set()
                await servers[0].serve([socket])
        finally:
            ready.set()

    with listening("127.0.0.1", 0) as listener:
        thread = threading.Thread(target=asyncio.run, args=[serve(listener.socket)])
        thread.start()
        ready.wait()
        try:
            yield listener.url
        finally:
            servers[0].should_exit = True
            thread.join()


def listed(folder="run"):
    with Path(folder, "participants.csv").open(newline="") as file:
        return {row["participant"]: row for row in csv.DictReader(file)}


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200, response.text
        self.html, self.text, self.tags = response.text, "", set()
        self.hidden, self.choices, self.typed = {}, {}, {}
        self._name = None
        self.feed(self.html.partition("<body>")[2])

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        given = dict(attributes)
        if given.get("type") == "hidden":
            self.hidden[given["name"]] = given["value"]
        elif given.get("type") == "radio":
            self.choices.setdefault(given["name"], {})[given["value"]] = ""
            self._name = given["name"], given["value"]
        elif tag in ("input", "textarea"):
            self.typed[given["name"]] = given

    def handle_data(self, data):
        self.text += data
        if self._name:
            self.choices[self._name[0]][self._name[1]], self._name = data, None

    @property
    def is_question(self):
        return "_page" in self.hidden


class Person:
    """Answers at random, unless `policy(page)` gives some of the values."""

    def __init__(self, url, name, policy=lambda page: {}):
        self.url, self.name, self.policy = url, name, policy
        self.client = httpx.Client(follow_redirects=True, trust_env=False, verify=False)
        self.client.headers["Connection"] = "close"
        self.pages, self._draws = [], random.Random(name)

    def get(self, **query):
        self.pages.append(Page(self.client.get(self.url, params=query)))
        return self.pages[-1]

    def post(self, **values):
        self.pages.append(Page(self.client.post(self.url, data=values)))
        return self.pages[-1]

    def join(self):
        self.post(_action="consent", **self.get(participant=self.name).hidden)
        return self

    def values(self, page):
        chosen = {n: self._draws.choice([c for c in each if c]) for n, each in page.choices.items()}
        typed = {
            name: self._draws.randrange(101) if "pattern" in attributes else "Step 1: I recall it."
            for name, attributes in page.typed.items()
        }
        return page.hidden | chosen | typed | self.policy(page)

    def answer(self, times=1):
        for _ in range(times):
            self.post(**self.values(self.pages[-1]))
        return self

    def finish(self):
        for _ in range(200):
            if not self.pages[-1].is_question:
                return self
            self.answer()
        raise AssertionError(self.pages[-1].text)


def knowing(page):
    """Picks the option "yes", which is right in the items of `write_items`."""
    return {name: a for name, each in page.choices.items() for a in each if each[a][-5:] == ". yes"}
