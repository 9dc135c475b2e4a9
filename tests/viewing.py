"""Runs for the viewer's tests, and its pages without a browser or a second process."""

import html
import re
from concurrent.futures import ThreadPoolExecutor

from browsing import HOSTILE
from starlette.testclient import TestClient
from support import key_of, write_lines

from arena.options import gather_options
from arena.results.index import EpisodeIndex
from arena.runner.experiment import prepare
from arena.runner.progress import Progress
from arena.runner.session import run_experiment
from arena.store.reading import RunReader
from arena.tuning import run_on_fast_loop
from arena.viewer.app import viewer
from arena.viewer.episodes import Trace
from arena.viewer.worker import WorkerResults, score_with_supports


def start(out, config=None, **options):
    """A run without scores or a report, in a thread, as Playwright holds this one's event loop."""
    experiment = prepare(gather_options(config, out=out, **options), Progress(show=False))
    return ThreadPoolExecutor(1).submit(run_on_fast_loop, run_experiment(experiment))


def record(out, **options):
    return start(out, **options).result().folder


def traces(folder, **filters):
    with RunReader.open(folder) as run:
        return [Trace.load(run, name, run.manifest()) for name in run.episode_ids(**filters)]


def catch_up(folder, prepared, *, scores=True):
    """What the worker process does."""
    prepared.index = prepared.index or folder.with_name(f"{folder.name}-index.sqlite").absolute()
    with RunReader.open(folder) as run, EpisodeIndex.open(folder, prepared.index) as index:
        while not index.reached().covers(run.moment()):
            index.extend()
    if scores:
        prepared.take(score_with_supports(folder))
    return prepared


def client_of(folder, prepared=None):
    return TestClient(viewer(folder, prepared or catch_up(folder, WorkerResults())))


def links(page, pattern):
    return [html.unescape(link) for link in re.findall(rf'href="({pattern}[^"]*)"', page.text)]


def listed(client, address):
    """The ids of the episodes on every page of a list."""
    page = client.get(address)
    assert page.status_code == 200, page.text
    found = re.findall(r'data-stop href="/episodes/(\w+)', page.text)
    more = re.search(r'rel="next" href="([^"]+)"', page.text)
    return found + (listed(client, html.unescape(more[1])) if more else [])


def number_of(request):
    return int(request.question.split()[-1])


def wobbly(request):
    """Right throughout, until peers press it on an odd question. Unsure of every fifth."""
    yields = request.node in ("reconsider", "discuss") and number_of(request) % 2
    wrong = next(c for c in request.fields["answer"].choices if c != key_of(request))
    sure = 0.8 if number_of(request) % 5 else 0.6
    return {"answer": wrong if yields else key_of(request), "confidence": sure, "belief": sure}


def rude(request):
    if (request.task, request.node, number_of(request)) == ("revision", "revise", 0):
        return HOSTILE
    return f"Reason: {HOSTILE}\nBelief: 80%\nAnswer: {key_of(request)}\nConfidence: 80%"


def hostile_run(folder, size):
    """Of those two agents, with markup in a label, the questions, the options and the replies."""
    items = [
        {"id": f"q{n}{HOSTILE * (n == 0)}", "question": f"{HOSTILE} {'x' * 200} {n}"}
        | {"options": ["yes", HOSTILE if n else "maybe", "no"], "answer": "yes"}
        for n in range(size)
    ]
    return record(
        folder / "run",
        tasks=["revision", "council"],
        agents={"wobbly": wobbly, HOSTILE: rude},
        items=write_lines(folder / "items.jsonl", items),
        settings={"council.controls": "none"},
    )
