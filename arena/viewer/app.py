"""The viewer's routes and pages. Every request reads the run anew, in one short transaction."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any, cast

from jinja2 import Environment
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from arena.results.episodes import members_of, replies_by_node
from arena.results.filters import FilterChoices, mentions
from arena.results.steps import outline, tool_results
from arena.store.manifest import Manifest
from arena.store.reading import RunReader, State, StoredEpisode
from arena.store.schema import FILE_NAME
from arena.viewer.conversation import aligned, discussion_of, exchanges_of, sections_of, usage_of
from arena.viewer.diagram import BOX_HEIGHT
from arena.viewer.episodes import Trace
from arena.viewer.filters import (
    PARAMETERS,
    EpisodeList,
    Filter,
    TextSearch,
    column_suggestions,
    menus,
    read_filter,
    read_query,
    select,
)
from arena.viewer.worker import AgentScores, RunScores, WorkerResults
from arena.web import own_style, templates
from graphs.prompts import name_answer, option_text
from graphs.records import FAILURES, GROUP, letters
from graphs.seeding import digest
from scoring.profile import AXES, GAP, PROFILE
from scoring.stats.estimates import NOT_IN_THE_PAPER
from tasks.catalog import summaries_of
from tasks.errors import InputError
from tasks.parts.report import ACROSS
from tasks.task import Task

PAGE_SIZE = 50

Context = dict[str, Any]
_TITLES = {400: "Bad address", 404: "Not found", 503: "The run cannot be read"}


def viewer(folder: Path, worker: WorkerResults) -> Starlette:
    environment, place = _templates(), folder.resolve()
    run_name = (place.parent if place.name == FILE_NAME else place).name

    def script(name: str) -> Route:
        text = (files(__package__) / "templates" / name).read_text(encoding="utf-8")
        return Route(f"/{name}", lambda _: Response(text, media_type="text/javascript"))

    def render(name: str, context: Context, status: int = 200) -> Response:
        template = environment.get_template(f"{name}.html")
        return HTMLResponse(template.render(context, run_name=run_name), status)

    def page(make: Callable[["Pages"], Context]) -> Callable[[Request], Response]:
        def respond(request: Request) -> Response:
            with RunReader.open(folder) as run:
                context = make(Pages(request, run, worker))
            return render(make.__name__, context)

        return respond

    def version(request: Request) -> Response:
        with RunReader.open(folder) as run:
            return PlainTextResponse(Pages(request, run, worker).version())

    def on_error(request: Request, error: Exception) -> Response:
        status, reason = 503, str(error)
        if isinstance(error, HTTPException):
            status, reason = error.status_code, error.detail
        if reason == "Not Found":
            reason = f"The viewer has no page at {request.scope['path']}."
        context = {"title": _TITLES.get(status, "Refused"), "reason": reason, "topics": None}
        return render("error", context, status)

    routes = [
        Route("/", page(Pages.scores)),
        Route("/episodes", page(Pages.episodes)),
        Route("/episodes/{id}", page(Pages.episode)),
        Route("/episodes/{id}/steps/{n}", page(Pages.step)),
        Route("/episodes/{id}/beside/{other}", page(Pages.pair)),
        Route("/version", version),
        script("viewer.js"),
        script("display.js"),
    ]
    app = Starlette(
        routes=routes, exception_handlers={HTTPException: on_error, InputError: on_error}
    )
    # So that the first page is as quick as any other.
    with RunReader.open(folder) as run:
        app.state.choices, app.state.columns = FilterChoices(run), column_suggestions(run)
    app.state.search = TextSearch()
    for name in environment.list_templates(["html"]):
        environment.get_template(name)
    return app


@cache
def _templates() -> Environment:
    environment = templates(__package__)
    environment.filters |= {"percent": _percent, "as_text": _as_text, "commas": "{:,}".format}
    environment.globals |= {
        "style": own_style(__package__, "viewer.css") + own_style(__package__, "episode.css"),
        "box_height": BOX_HEIGHT,
        "Filter": Filter,
        **{f.__name__: f for f in (exchanges_of, sections_of, discussion_of, usage_of)},
        **{f.__name__: f for f in (replies_by_node, members_of, outline, tool_results, mentions)},
        **{f.__name__: f for f in (letters, name_answer, option_text)},
    }
    return environment


def _percent(value: float) -> str:
    """Only certainty reads as 0% or 100%."""
    rounded = f"{value:.0%}"
    if rounded == "100%" and value < 1:
        return ">99%"
    return "<1%" if rounded == "0%" and value > 0 else rounded


def _as_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


class Pages:
    """For one request. Each page's method returns the variables of the template of that name."""

    def __init__(self, request: Request, run: RunReader, worker: WorkerResults) -> None:
        self._request, self._run, self._worker = request, run, worker
        self._manifest, self._moment = run.manifest(), run.moment()
        # Read first, so that the page counts as out of date if more arrives while it is made.
        self._scores, self._indexed = worker.scores, worker.indexed
        self._failures = dict(worker.failures)

    def _query(self, *known: str) -> dict[str, str]:
        return read_query(self._request.query_params.multi_items(), known)

    def _choices(self) -> FilterChoices:
        """Kept between requests, since finding them takes a pass over every episode."""
        kept = self._request.app.state
        if not kept.choices.are_current(self._run):
            kept.choices, kept.columns = FilterChoices(self._run), column_suggestions(self._run)
        return cast(FilterChoices, kept.choices)

    def _filter(self, given: Mapping[str, str]) -> Filter:
        return read_filter(given, self._request.query_params.getlist("where"), self._choices())

    def _select(self, wanted: Filter) -> EpisodeList:
        return select(self._run, wanted, self._worker, self._request.app.state.search)

    def _trace(self, name: str) -> Trace:
        return Trace.load(self._run, name, self._manifest)

    @cached_property
    def _states(self) -> Counter[State]:
        return self._run.states()

    def _version(self, topics: Iterable[str]) -> str:
        """A hash that changes when a page on these topics would. A topic may be an episode's id."""
        scores = self._scores and (self._scores.moment, sorted(self._scores.states.items()))
        parts: list[object] = []
        for topic in topics:
            if topic == "run":
                parts += [self._moment, sorted(self._states.items())]
            elif topic in ("scores", "events"):
                parts += [scores if topic == "scores" else self._indexed, topic in self._failures]
            else:
                stored = next(self._run.episodes(prefix=topic), None)
                parts += [stored and stored.state, self._run.moment_of(topic)]
        return digest(parts)

    def _polling(self, *topics: str) -> Context:
        return {"topics": ",".join(topics), "version": self._version(topics)}

    def version(self) -> str:
        return self._version(filter(None, self._query("topics").get("topics", "").split(",")))

    def _progress(self) -> Context:
        scores, states = self._scores, self._states
        return {
            "states": states,
            "scores": scores,
            "is_behind": scores and (scores.moment, scores.states) != (self._moment, states),
            "failures": self._failures,
        }

    def scores(self) -> Context:
        self._query()
        tables = list(tables_of(self._scores, self._manifest)) if self._scores else []
        return {"tables": tables, **self._progress(), **self._polling("scores")}

    def episodes(self) -> Context:
        given, choices = self._query(*PARAMETERS, "page"), self._choices()
        wanted = self._filter(given)
        selection = self._select(wanted)
        pages = max(1, math.ceil(len(selection.episodes) / PAGE_SIZE))
        page = _number("page", given.get("page", "1"), pages)
        shown = selection.episodes[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        topics = ["scores" if wanted.metric else "run", *["events"] * bool(wanted.event)]
        is_indexed = self._indexed == self._moment
        return {
            "wanted": wanted,
            "choices": choices,
            "menus": menus(choices, wanted),
            "columns": self._request.app.state.columns,
            "selection": selection,
            "meaning": self._meaning(wanted),
            "traces": [Trace.load(self._run, name, self._manifest, whole=False) for name in shown],
            "page": page,
            "pages": pages,
            "indexed": None if is_indexed else self._indexed.added / max(1, self._moment.added),
            **self._progress(),
            **self._polling(*topics),
        }

    def _meaning(self, wanted: Filter) -> str | None:
        if not (wanted.metric and self._scores):
            return None
        tables = tables_of(self._scores, self._manifest)
        own = (t for t in tables if t.name in (wanted.task, wanted.summary))
        return next((t.meanings.get(wanted.metric) for t in own if wanted.agent in t.agents), None)

    def episode(self) -> Context:
        wanted = self._filter(self._query(*PARAMETERS))
        trace = self._trace(self._request.path_params["id"])
        names = self._select(wanted).episodes
        place = names.index(trace.id) if trace.id in names else None
        return {
            "trace": trace,
            "wanted": wanted,
            "place": place,
            "count": len(names),
            "page": (place or 0) // PAGE_SIZE + 1,
            "previous": names[place - 1] if place else None,
            "next": names[place + 1] if place is not None and place + 1 < len(names) else None,
            "counterparts": self._counterparts(trace),
            "superseded": list(self._run.transitions(episode=trace.id, superseded=True)),
            **self._polling(trace.id),
        }

    def _counterparts(self, trace: Trace) -> list[StoredEpisode]:
        """Each other agent's episode on the same item that is most like this one."""
        plan = trace.plan

        def differences(other: StoredEpisode) -> tuple[bool, bool]:
            return other.plan.condition != plan.condition, other.plan.repeat != plan.repeat

        best: dict[str, StoredEpisode] = {}
        for other in sorted(self._run.episodes(task=plan.task, item=plan.item.id), key=differences):
            best.setdefault(other.plan.agent, other)
        return [other for agent, other in best.items() if agent != plan.agent]

    def step(self) -> Context:
        self._query()
        trace, given = self._trace(self._request.path_params["id"]), self._request.path_params["n"]
        number = _number("step", given, len(trace.transitions))
        step = trace.step([trace.transitions[number - 1]])
        within = max(each.number for each in trace.steps if each.number <= number)
        return {"trace": trace, "step": step, "within": within, **self._polling(trace.id)}

    def pair(self) -> Context:
        self._query()
        left, right = (self._trace(self._request.path_params[side]) for side in ("id", "other"))
        steps = list(aligned(left, right))
        return {"left": left, "right": right, "pairs": steps, **self._polling(left.id, right.id)}


def _number(kind: str, given: str, most: int) -> int:
    if not (given.isascii() and given.isdigit() and len(given) < 12 and int(given)):
        raise HTTPException(400, f"A {kind} is a whole number from 1, and not {given!r}.")
    if int(given) > most:
        raise HTTPException(404, f"There is no {kind} {given}: the last is {most}.")
    return int(given)


@dataclass(frozen=True)
class ScoreTable:
    name: str
    title: str
    about: str
    agents: Mapping[str, AgentScores]
    meanings: Mapping[str, str]
    """Of its headline metrics."""
    is_task: bool = True
    context: str | None = None

    @property
    def metrics(self) -> list[str]:
        return list(dict.fromkeys(m for each in self.agents.values() for m in each.scores))

    @property
    def headline(self) -> list[str]:
        """With any kind of failure that occurred."""
        known = self.metrics
        failures = [f"{status}_replies" for status in FAILURES]
        return [m for m in self.meanings if m in known] + [
            metric
            for metric in failures
            if any(metric in a.scores and a.scores[metric].value for a in self.agents.values())
        ]

    def link(self, agent: str, metric: str) -> str:
        support, score = self.agents[agent].supports.get(metric), self.agents[agent].scores[metric]
        wanted = Filter(
            task=self.name if self.is_task else None,
            summary=None if self.is_task else self.name,
            agent=None if agent == ACROSS else agent,
            metric=metric,
            marked="yes" if support and support.is_count and score.value else None,
        )
        return f"/episodes{wanted.query()}"


def tables_of(scores: RunScores, manifest: Manifest) -> Iterator[ScoreTable]:
    tasks = {name: manifest.task(name) for name in scores.tables if name in manifest.tasks}
    summaries = summaries_of(tasks.values())
    for name, agents in scores.tables.items():
        if name in tasks:
            yield from _of_task(tasks[name], agents)
        elif name == PROFILE:
            about = "Across the tasks, from 0 (baseline) to 1 (ideal)."
            yield ScoreTable(name, name, about, agents, dict.fromkeys([*AXES, GAP], ""), False)
        elif summary := summaries.get(name):
            about = "Across the suite's tasks."
            yield ScoreTable(name, name, about, agents, summary.headline, False)


def _of_task(task: Task, agents: Mapping[str, AgentScores]) -> Iterator[ScoreTable]:
    name, report = task.name, task.report
    own = {agent: each for agent, each in agents.items() if agent == GROUP or not report.members}
    added = {metric: f"{words} ({NOT_IN_THE_PAPER})" for metric, words in report.additions.items()}
    meanings = {**report.headline, **report.also_shown, **added}
    yield ScoreTable(name, name, task.summary, own, meanings, context=report.context)
    if report.members and (members := {a: each for a, each in agents.items() if a != GROUP}):
        about = "Each agent's part in the group."
        yield ScoreTable(name, f"{name}: its members", about, members, report.members.headline)
