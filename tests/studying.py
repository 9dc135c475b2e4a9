"""A study in a thread of the test's process, and participants who take it over HTTP."""

import asyncio
import csv
import json
import random
import re
import threading
from contextlib import contextmanager
from html.parser import HTMLParser
from pathlib import Path

import httpx
import uvicorn
from support import quick_cli

from arena.options import StudyOptions, gather_options
from arena.study.design import plan_study
from arena.study.session import open_preview, open_study
from arena.study.site import study_app
from arena.web.server import Guard, listening
from tasks.instructions import instructions

FIVE = ["revision", "wagering", "deferral", "source-monitoring", "consistency"]
SEVEN = [*FIVE, "self-review", "calibration"]
RIGHT_AT_CHECKS = {instructions(task).check.right for task in SEVEN}


def planned(tasks, out="run", *, each=None, amend=False, **options):
    own = {name: options.pop(name) for name in StudyOptions.model_fields if name in options}
    options = gather_options(
        None, tasks=tasks, out=out, study={"per_participant": each, **own}, **options
    )
    return plan_study(options, amend=amend)


@contextmanager
def study(tasks, out="run", **options):
    """Gives its address. It saves the seconds that the command takes to start."""
    plan, servers, ready = planned(tasks, out, **options), [], threading.Event()

    async def serve(socket):
        try:
            async with open_study(plan) as running:
                with open_preview(plan) as preview:
                    app = Guard(study_app(running, preview), "127.0.0.1", ())
                    config = uvicorn.Config(app, log_level="error", ws="none")
                    servers.append(uvicorn.Server(config))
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


def summaries(folder="run"):
    rows = json.loads(quick_cli("participants", folder, "--json").stdout)
    return {row["participant"]: row for row in rows}


def files_with(text, folder="run"):
    return [path.name for path in Path(folder).iterdir() if text.encode() in path.read_bytes()]


class Page(HTMLParser):
    def __init__(self, response):
        super().__init__()
        assert response.status_code == 200, response.text
        self.html, self.text, self.tags = response.text, "", set()
        self.hidden, self.choices, self.typed, self.links = {}, {}, {}, []
        self.url = self.action = response.url
        self.heading = re.search(r"<h1>(.*?)</h1>", self.html, re.S)[1].strip()
        self._name = None
        self.feed(self.html.partition("<body>")[2])

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        given = dict(attributes)
        if tag == "form":
            self.action = self.url.join(given.get("action", str(self.url)))
        elif tag == "a":
            self.links.append(given["href"])
        elif given.get("type") == "hidden":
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
    def is_a_form(self):
        return "_page" in self.hidden

    @property
    def is_question(self):
        return self.heading.startswith(("Question ", "Extra question "))


def at_random(page, draws):
    chosen = {n: draws.choice([c for c in each if c]) for n, each in page.choices.items()}
    typed = {
        name: draws.randrange(101) if "pattern" in attributes else "Step 1: I recall it."
        for name, attributes in page.typed.items()
    }
    return page.hidden | chosen | typed


def passing(page):
    """The right values at a comprehension or an attention check."""
    if asked := re.search(r"the word “(\w+)”, and type the number (\d+)", page.text):
        return {"choice": asked[1], "number": asked[2]}
    right = RIGHT_AT_CHECKS.intersection(page.choices.get("choice", ()))
    return {"choice": right.pop()} if right else {}


class Person:
    """Answers at random, unless `policy(page)` gives some of a question's values."""

    def __init__(self, url, name, policy=lambda page: {}, *, at_checks=passing, **client):
        self.url, self.name, self.policy, self.at_checks = url, name, policy, at_checks
        client = {"verify": False, "timeout": 60, **client}
        self.client = httpx.Client(follow_redirects=True, trust_env=False, **client)
        self.client.headers["Connection"] = "close"
        self.pages, self._draws = [], random.Random(name)

    def get(self, **query):
        self.pages.append(Page(self.client.get(self.url, params=query)))
        return self.pages[-1]

    def post(self, on=None, /, **values):
        """Send the form of that page, or else of the last one."""
        self.pages.append(Page(self.client.post((on or self.pages[-1]).action, data=values)))
        return self.pages[-1]

    def consent(self, **query):
        self.post(_action="consent", **self.get(**query or {"participant": self.name}).hidden)
        return self

    def join(self, **query):
        """Up to their first question."""
        self.consent(**query)
        while self.pages[-1].is_a_form and not self.pages[-1].is_question:
            self.answer()
        return self

    def values(self, page):
        return at_random(page, self._draws) | (self.policy if page.is_question else self.at_checks)(
            page
        )

    def answer(self, times=1):
        for _ in range(times):
            self.post(**self.values(self.pages[-1]))
        return self

    def finish(self):
        for _ in range(400):
            if not self.pages[-1].is_a_form:
                return self
            self.answer()
        raise AssertionError(self.pages[-1].text)

    def withdraw(self):
        self.get(participant=self.name, _withdraw="")
        return self.post(_action="withdraw")

    @property
    def questions(self):
        return [page for page in self.pages if page.is_question]


def knowing(page):
    """Picks the option "yes", which is right in the items of `write_items`."""
    return {name: a for name, each in page.choices.items() for a in each if each[a][-5:] == ". yes"}
